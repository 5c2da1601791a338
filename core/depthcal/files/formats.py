"""CSV, Parquet and xlsx as rows of text cells, within the limits."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from depthcal.files import limits, parquet
from depthcal.files.text import damaged
from depthcal.records.errors import InputError

if TYPE_CHECKING:
    from openpyxl.cell import ReadOnlyCell

Row = tuple[int, list[str]]  # the row number that an editor shows, and the cells
Rows = Iterator[Row]
csv.field_size_limit(limits.CELL_CHARACTERS)
_SURROGATE = re.compile("[\ud800-\udfff]")


def _as_python(value: object) -> object:
    """Convert NumPy and torch arrays and numbers to plain Python values."""
    return value.tolist() if hasattr(value, "tolist") else value


def _with_text_leaves(value: object) -> object:
    """Convert every key and scalar in a nested value to text."""
    value = _as_python(value)
    if isinstance(value, dict):
        return {cell_text(key): _with_text_leaves(entry) for key, entry in value.items()}
    return (
        [_with_text_leaves(entry) for entry in value] if isinstance(value, list | tuple) else cell_text(value)
    )


def cell_text(value: object) -> str:
    """Return a value from any file format as the text that its author would have typed."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    value = _as_python(value)
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | tuple | dict):
        return json.dumps(_with_text_leaves(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def csv_rows(text: str, path: Path, delimiter: str) -> Rows:
    """Yield the rows of delimited text."""
    # Tab-separated files are often written with no quoting at all, and then a quote is text.
    unquoted = delimiter == "\t" and re.search(r'(?:^|\t)"[^"\t\n]*"[^"\t\r\n]', text, re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.exceeded(path, "characters in a cell", limits.CELL_CHARACTERS) from error
        raise damaged(path, "CSV", f"a quote that opens in line {line} is not closed properly") from error


def parquet_rows(data: bytes, path: Path) -> Rows:
    """Yield the header and then the rows of a Parquet file."""
    try:
        yield 0, pq.read_schema(pa.BufferReader(data)).names
        number = 0
        parts = parquet.row_groups(data, path, limits.FILE_BYTES)
        for batch in (batch for part in parts for batch in part.to_batches(4096)):
            # Cast via text, so that a float32 0.7 stays 0.7.
            columns = [c.cast(pa.string()).cast(pa.float64()) if c.type == pa.float32() else c for c in batch]
            for cells in zip(*(column.to_pylist() for column in columns), strict=True):
                number += 1
                yield number, [cell_text(cell) for cell in cells]
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise damaged(path, "Parquet", error) from error


def _displayed_text(cell: "ReadOnlyCell") -> str:
    """Return a spreadsheet cell's text, applying a percent or zero-padded number format."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in cell.number_format:
            return f"{(Decimal(repr(value)) * 100).normalize():f}%"
        if re.fullmatch("00+", cell.number_format):
            return cell_text(value).zfill(len(cell.number_format))
    return cell_text(value)


def _not_a_workbook_error(path: Path, names: list[str]) -> InputError:
    """Return the error for a zip file that is not an xlsx workbook."""
    if "content.xml" in names or "[Content_Types].xml" in names:
        return InputError(
            f"{path.name} is a document that depthcal cannot read. Save its table as xlsx or CSV."
        )
    return InputError(f"{path.name} is a zip archive. Unpack it, and give the files that it holds.")


def sheets(data: bytes, path: Path) -> dict[str, list[Row]]:
    """Return the rows of each visible sheet of a workbook, by sheet name."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            names = archive.namelist()
        limits.check(path, "bytes unpacked", unpacked, limits.FILE_BYTES)
        if not any(name.startswith("xl/") for name in names):
            raise _not_a_workbook_error(path, names)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            rows_by_sheet: dict[str, list[Row]] = {}
            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                if sheet.sheet_state != "visible":
                    continue
                sheet.reset_dimensions()  # some writers get them wrong
                rows = rows_by_sheet[sheet.title] = []
                for number, cells in enumerate(sheet.iter_rows(), 1):
                    limits.check(path, "rows in a sheet", number, limits.SHEET_ROWS)
                    limits.check(path, "columns", len(cells), limits.COLUMNS)
                    if cells:
                        rows.append((number, [_displayed_text(cell) for cell in cells]))
            return rows_by_sheet
    except InputError:
        raise
    except zipfile.BadZipFile as error:
        raise damaged(path, "a zip archive", error) from error
    except Exception as error:  # a damaged workbook fails in the XML or the cell code
        raise damaged(path, "an xlsx workbook", error) from error
