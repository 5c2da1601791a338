"""File formats to rows of text cells, within the limits."""

import csv
import gzip
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from depthcal import limits, parquet
from depthcal.errors import InputError

Rows = Iterator[tuple[int, list[str]]]  # each with the number that an editor shows for it
csv.field_size_limit(limits.CELL_CHARACTERS)
_SURROGATE = re.compile("[\ud800-\udfff]")


def damaged(path: Path, kind: str, cause: object) -> InputError:
    return InputError(f"{path.name} cannot be read as {kind}: {str(cause)[:200]}. Mend it, or save it again.")


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzip."""
    try:
        limits.check(path, "bytes", path.stat().st_size, limits.FILE_BYTES)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as file:  # measure first, keeping nothing
            size = 0
            while chunk := file.read(1 << 22):
                size += len(chunk)
                limits.check(path, "bytes unpacked", size, limits.FILE_BYTES)
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise damaged(path, "gzip", error) from error


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
    return depth


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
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
    if isinstance(value, list | dict):
        return json.dumps(value, default=cell_text)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def csv_rows(text: str, path: Path, delimiter: str) -> Rows:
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


def json_values(text: str, path: Path) -> list[Any]:
    """One JSON value, or several as in JSON Lines, between any comments. Numbers stay as text."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    space = re.compile(r"(?:[\s\ufeff,]+|(?://|#).*)*+")
    values: list[Any] = []
    at = 0
    try:
        while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
            limits.check(path, "rows", len(values), limits.ROWS)
    except json.JSONDecodeError as error:
        raise damaged(path, "JSON", f"{error.msg} in line {error.lineno}") from error
    except RecursionError as error:
        raise limits.exceeded(path, "levels of JSON nesting", limits.JSON_DEPTH) from error
    limits.check(path, "levels of JSON nesting", _depth(values) - 1, limits.JSON_DEPTH)
    return values


def _records(values: list[Any]) -> list[Any]:
    """The records of a list, of JSON Lines, of a wrapping object or of an object of columns."""
    if len(values) != 1 or not isinstance(top := values[0], list | dict):
        return values
    if isinstance(top, list):
        return top
    if isinstance(top.get("columns"), list) and isinstance(top.get("data"), list):
        return [top["columns"], *top["data"]]
    wrapped = [v for v in top.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(wrapped) == 1:
        return wrapped[0]
    columns = list(top.values())
    if all(isinstance(column, list) for column in columns):
        return [list(top), *map(list, zip(*columns, strict=False))]
    if columns and all(isinstance(column, dict) for column in columns):
        if all(key.isdigit() for key in columns[0]):
            return [{name: column.get(key) for name, column in top.items()} for key in columns[0]]
        return [{"id": key} | record for key, record in top.items()]
    return values


def json_rows(values: list[Any], path: Path) -> Rows:
    records = _records(values)
    if records and all(isinstance(record, list) for record in records):
        yield from ((n, [cell_text(cell) for cell in row]) for n, row in enumerate(records, 1))
        return
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise damaged(path, "a table", f"record {number} is not an object")
    names = list(dict.fromkeys(name for record in records for name in record))
    yield 0, [cell_text(name) for name in names]
    for number, record in enumerate(records, 1):
        yield number, [cell_text(record.get(name)) for name in names]


def parquet_rows(data: bytes, path: Path) -> Rows:
    try:
        yield 0, pq.read_schema(pa.BufferReader(data)).names
        number = 0
        parts = parquet.row_groups(data, path, limits.FILE_BYTES)
        for batch in (batch for part in parts for batch in part.to_batches(4096)):
            # Through text, a 32-bit 0.7 stays 0.7.
            columns = [c.cast(pa.string()).cast(pa.float64()) if c.type == pa.float32() else c for c in batch]
            for cells in zip(*(column.to_pylist() for column in columns), strict=True):
                number += 1
                yield number, [cell_text(cell) for cell in cells]
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise damaged(path, "Parquet", error) from error


def _shown(cell: Any) -> str:
    """A spreadsheet cell as it is shown, where its format changes what it says."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in cell.number_format:
            return f"{(Decimal(repr(value)) * 100).normalize():f}%"
        if re.fullmatch("00+", cell.number_format):
            return cell_text(value).zfill(len(cell.number_format))
    return cell_text(value)


def sheets(data: bytes, path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """The rows of each visible sheet of a workbook."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check(path, "bytes unpacked", unpacked, limits.FILE_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            found: dict[str, list[tuple[int, list[str]]]] = {}
            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                if sheet.sheet_state != "visible":
                    continue
                sheet.reset_dimensions()  # some writers get them wrong
                rows = found[sheet.title] = []
                for number, cells in enumerate(sheet.iter_rows(), 1):
                    limits.check(path, "rows in a sheet", number, limits.SHEET_ROWS)
                    limits.check(path, "columns", len(cells), limits.COLUMNS)
                    if cells:
                        rows.append((number, [_shown(cell) for cell in cells]))
            return found
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or cell code
        raise damaged(path, "an xlsx workbook", error) from error
