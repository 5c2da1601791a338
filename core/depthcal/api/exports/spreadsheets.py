"""Tables as CSV, xlsx or Parquet, in which text stays text."""

import io
import json
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from depthcal.api.exports.settings import Export, TableName
from depthcal.api.provenance import provenance
from depthcal.api.run import Run
from depthcal.files import limits
from depthcal.records.commands import as_flag
from depthcal.records.errors import InputError, setting, worded
from depthcal.records.settings import Fitting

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
        if not isinstance(cell, str):
            return cell
        return f"'{cell}" if _FORMULA.match(cell) else worded(cell, as_flag)

    safe = _flat(table).apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(defuse))
    return safe.rename(columns=defuse).to_csv(index=False, lineterminator="\r\n").encode("utf-8")


def to_xlsx(table: pd.DataFrame) -> bytes:
    """One worksheet, in which no text is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) >= limits.SHEET_ROWS:
        raise InputError(
            f"{len(table):,} rows do not fit a worksheet. Use {setting('format', 'parquet')} or csv."
        )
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


def _table(run: Run, name: TableName, fitting: Fitting) -> pd.DataFrame:
    if name == "metrics":
        return run.metrics("all")
    if name == "flips":
        return run.flips()
    if name == "methods":
        return run.methods(fitting).table(as_flag)
    return run.questions.answers().copy() if name == "answers" else run.predictions()


def export(runs: Sequence[Run], settings: Export) -> bytes:
    """Several runs' table in one file, with each run's provenance.

    Parquet holds that in its metadata, and the others in a last column, on each run's first row.
    """
    name, kind, fitting = settings.table or "predictions", settings.format, settings.fitting
    provenances = [provenance(run.viewed, fitting) for run in runs]
    frames = []
    for run, about in zip(runs, provenances, strict=True):
        frame = _table(run, name, fitting)
        frame.insert(0, "run", run.id)
        if name == "answers":  # by this column, an import tells which verdicts a person changed
            frame["correct_as_exported"] = frame["correct"]
        if kind != "parquet":
            if name == "answers":  # it comes back graded, and a spreadsheet would round bare ids
                frame["run"], frame["item"] = "run-" + frame["run"], "#" + frame["item"]
            frame["provenance"] = [None if row else json.dumps(about) for row in range(len(frame))]
        frames.append(frame)
    table = pd.concat(frames, ignore_index=True)
    if kind != "parquet":
        return to_csv(table) if kind == "csv" else to_xlsx(table)
    described = pa.Table.from_pandas(table).replace_schema_metadata({"depthcal": json.dumps(provenances)})
    pq.write_table(described, file := io.BytesIO(), compression="zstd")
    return file.getvalue()
