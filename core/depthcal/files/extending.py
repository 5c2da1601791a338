"""A user's table with columns added, as the bytes of a new file. None of its own cells is lost."""

import io
import json
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from depthcal.files import cells, table_writing
from depthcal.files.formats import cell_text
from depthcal.files.headers import TableFinder
from depthcal.files.json_rows import json_records
from depthcal.files.text import read_bytes, read_text, unfenced
from depthcal.records.errors import InputError, setting

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
_NEGATIVE_NUMBER = re.compile(r"-\d*[.,]?\d+(?:[eE][+-]?\d+)?")
_EXACT_UP_TO = 1e15  # a spreadsheet rounds longer whole numbers


def check_name(out: Path) -> None:
    """Refuse a file whose name does not say how to write it."""
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"{out.name} names no format. End {setting('out')} in one of: {', '.join(SUFFIXES)}."
        )


def making_room(names: Sequence[object], added: Sequence[str]) -> list[object]:
    """Return a table's column names, with `original_` before those that an added column takes."""
    taken = {str(name).strip().casefold() for name in (*names, *added)}

    def free(name: str) -> str:
        return free(f"original_{name}") if name.strip().casefold() in taken else name

    return [free(str(name)) if str(name).strip().casefold() in added else name for name in names]


def _with_numbers(column: pd.Series) -> pd.Series:
    """Return a column as numbers, if each would be written back as it is. So 007 and 1.10 stay text."""
    numbers = {text: cells.number(text) for text in column.unique() if text}
    if not numbers or not all(
        abs(n) < _EXACT_UP_TO and text in (cell_text(n), repr(n)) for text, n in numbers.items()
    ):
        return column
    return column.map(numbers).astype(
        "Float64" if any("." in text or "e" in text for text in numbers) else "Int64"
    )


def _guarded(text: str) -> str:
    return text if _NEGATIVE_NUMBER.fullmatch(text) else cells.guarded(text)


def _json_lines(records: Sequence[dict[object, object]], added: pd.DataFrame) -> bytes:
    names = list(dict.fromkeys(name for record in records for name in record))
    renamed = dict(zip(names, making_room(names, list(added)), strict=True))
    lines = (
        json.dumps({renamed[name]: value for name, value in record.items()} | more, ensure_ascii=False) + "\n"
        for record, more in zip(records, _records(added), strict=True)
    )
    return "".join(lines).encode(errors="backslashreplace")


def _records(table: pd.DataFrame) -> list[dict[object, object]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _parquet(table: pa.Table, added: pd.DataFrame) -> bytes:
    table = table.rename_columns(making_room(table.column_names, list(added))).replace_schema_metadata()
    for name in added:
        table = table.append_column(name, pa.array(added[name]))
    pq.write_table(table, file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def extended(finder: TableFinder, added: pd.DataFrame, suffix: str) -> bytes:
    """Return the table that a finder finds, with columns added, in the format that one of `SUFFIXES` names.

    `added` is indexed by row number. Parquet and JSON keep their types if they are written as they came.
    """
    header, body = finder.header_and_body()
    positions = (added.index - 1).tolist()  # Parquet and JSON have no title rows
    if (finder.format, suffix) == ("parquet", ".parquet"):
        return _parquet(pq.read_table(pa.BufferReader(read_bytes(finder.path))).take(positions), added)
    if (finder.format, suffix) == ("json", ".jsonl"):
        text = unfenced(read_text(finder.path, finder.options.encoding)[0])
        if isinstance((records := json_records(text, finder.path, numbers_as_text=False))[0], dict):
            return _json_lines([records[position] for position in positions], added)
    rows = dict(body)
    own = pd.DataFrame([rows[number] for number in added.index], added.index, dtype="str").fillna("")
    own = own.reindex(columns=range(max(len(header), own.shape[1])), fill_value="")
    names = [*header, *[""] * (own.shape[1] - len(header))]
    own = own if suffix in (".csv", ".tsv") else own.apply(_with_numbers)
    if suffix in (".parquet", ".jsonl"):  # their columns are known by name alone
        names = [name if name not in names[:at] else f"{name}_{at + 1}" for at, name in enumerate(names)]
        own = own.set_axis(names, axis=1)
        if suffix == ".jsonl":
            return _json_lines(_records(own), added)
        return _parquet(pa.Table.from_pandas(own, preserve_index=False), added)
    table = pd.concat([own.set_axis(making_room(names, list(added)), axis=1), added], axis=1)
    if suffix == ".xlsx":
        return table_writing.to_xlsx(table)
    return table_writing.to_csv(table, "\t" if suffix == ".tsv" else ",", _guarded)
