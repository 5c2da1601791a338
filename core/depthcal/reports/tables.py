"""Tables as CSV, xlsx or Parquet, in which text stays text."""

import io
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from depthcal import limits
from depthcal.errors import InputError

if TYPE_CHECKING:
    from depthcal.reports.study import Study

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    def flatten(cell: object) -> object:
        return (
            json.dumps(np.asarray(cell).tolist(), ensure_ascii=False)
            if isinstance(cell, list | np.ndarray)
            else cell
        )

    return table.apply(lambda column: column.map(flatten) if column.dtype == object else column)


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def defuse(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = _flat(table).apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(defuse))
    return safe.rename(columns=defuse).to_csv(index=False, lineterminator="\r\n").encode("utf-8")


def to_xlsx(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) >= limits.SHEET_ROWS:
        raise InputError(f"{len(table):,} rows do not fit a worksheet. Use --format parquet or csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("depthcal")

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        written.data_type = "s"
        return written

    for row in [table.columns, *_flat(table).astype(object).itertuples(index=False)]:
        sheet.append([cell(value) for value in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def export(studies: Sequence["Study"], name: str | None, kind: str) -> bytes:
    """Several runs' table in one file, with each run's provenance.

    Parquet holds that in its metadata, and the others in a last column, on each run's first row.
    """
    name = name or ("answers" if all(study.info.short_answer for study in studies) else "predictions")
    frames = []
    for study in studies:
        frame = study.table(name).copy()
        frame.insert(0, "run", study.info.run)
        if kind != "parquet":
            if name == "answers":  # it comes back graded, and a spreadsheet would round bare ids
                frame["run"], frame["item"] = "run-" + frame["run"], "#" + frame["item"]
            frame["provenance"] = [json.dumps(study.provenance)] + [None] * (len(frame) - 1)
        frames.append(frame)
    table = pd.concat(frames, ignore_index=True)
    if kind != "parquet":
        return to_csv(table) if kind == "csv" else to_xlsx(table)
    about = {"depthcal": json.dumps([study.provenance for study in studies])}
    pq.write_table(
        pa.Table.from_pandas(table).replace_schema_metadata(about), file := io.BytesIO(), compression="zstd"
    )
    return file.getvalue()
