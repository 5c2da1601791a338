"""Tables as CSV or xlsx, in which text stays text."""

import io
import json
from collections.abc import Callable

import numpy as np
import pandas as pd

from depthcal.files import cells, limits
from depthcal.records.commands import as_flag
from depthcal.records.errors import InputError, worded


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    def flatten(cell: object) -> object:
        return (
            json.dumps(np.asarray(cell).tolist(), ensure_ascii=False)
            if isinstance(cell, list | np.ndarray)
            else cell
        )

    return table.apply(lambda column: column.map(flatten) if column.dtype == object else column)


def to_csv(table: pd.DataFrame, separator: str = ",", guard: Callable[[str], str] = cells.guarded) -> bytes:
    """Return a table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def defuse(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        return guard(worded(cell, as_flag))

    safe = _flat(table).apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(defuse))
    return (
        safe.rename(columns=defuse).to_csv(sep=separator, index=False, lineterminator="\r\n").encode("utf-8")
    )


def to_xlsx(table: pd.DataFrame) -> bytes:
    """Return a table as one worksheet, in which no text is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) >= limits.SHEET_ROWS:
        raise InputError(f"{len(table):,} rows do not fit a worksheet. Write them as parquet or csv.")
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
