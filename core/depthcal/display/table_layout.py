"""A table laid out as cells of text, for a template to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from depthcal.display.columns import MISSING, Column
from depthcal.records.hashing import JsonObject


@dataclass(frozen=True, slots=True)
class Cell:
    """A value as it is printed."""

    text: str
    interval: str
    numeric: bool
    is_best: bool


@dataclass(frozen=True, slots=True)
class TableRow:
    """A row of cells. If it has a `reason`, that is shown in place of all cells but the first."""

    cells: list[Cell]
    reason: str | None
    marked: bool
    starts_block: bool


def _competes(row: JsonObject) -> bool:
    """Return whether a row can be marked as best. Group means and the base rate cannot."""
    return not row.get("group") and row.get("method") != "base-rate"


def _best(column: Column, rivals: Sequence[JsonObject]) -> str | None:
    """Return the best value as printed, or None if the column has no best or all values print alike."""
    values = [row[column.key] for row in rivals if column.show(row.get(column.key)) != MISSING]
    if column.best is None or not values or column.show(min(values)) == column.show(max(values)):
        return None
    return column.show(min(values) if column.best == "low" else max(values))


def rows_of(
    table: pd.DataFrame,
    columns: Sequence[Column],
    *,
    marked: str = "",
    bold: bool = False,
    rivals_by: str = "",
) -> list[TableRow]:
    """Lay a table out.

    Args:
        table: A row with a reason in `unavailable` shows that in place of its figures.
        columns: What to show.
        marked: The column that is true for the rows to tint.
        bold: Whether to mark each column's best value.
        rivals_by: The column whose equal values make a block, within which the best is found.
    """
    records = table.to_dict("records")
    rows, previous_block = [], None
    for record in records:
        block = (record.get("group"), record.get(rivals_by))
        competes = bold and _competes(record)
        rivals = (
            [row for row in records if _competes(row) and row.get(rivals_by) == block[1]] if competes else []
        )
        cells = []
        for column in columns:
            text = column.show(record.get(column.key))
            cells.append(Cell(text, column.interval(record), column.numeric, text == _best(column, rivals)))
        reason = record.get("unavailable")
        reason = reason if isinstance(reason, str) else None
        rows.append(
            TableRow(
                cells, reason, bool(record.get(marked)), starts_block=previous_block not in (None, block)
            )
        )
        previous_block = block
    return rows
