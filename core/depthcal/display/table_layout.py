"""A table laid out as cells of text, for a template to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from depthcal.calibration.methods.selection import ACCURACY_SLACK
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


def _knows_enough(row: JsonObject, column: Column, final: JsonObject) -> bool:
    """Return whether a row is ever right, and about as often as the `final` layer's row, if there is one.

    One that knows less can have the lowest ECE and Brier score just by being unsure.
    """
    accuracy = row.get(column.accuracy_key, 1)
    return accuracy > 0 and accuracy >= final.get(column.accuracy_key, 0) - ACCURACY_SLACK


def _is_best(row: JsonObject, column: Column, rivals: Sequence[JsonObject]) -> bool:
    """Return whether a row has the column's best value as printed. None has, if all print alike."""
    final = next((rival for rival in rivals if rival.get("method") == "final"), {})
    if column.best is None or not rivals or not _knows_enough(row, column, final):
        return False
    values = [
        rival[column.key]
        for rival in rivals
        if column.show(rival.get(column.key)) != MISSING and _knows_enough(rival, column, final)
    ]
    if not values or column.show(min(values)) == column.show(max(values)):
        return False
    return column.show(row.get(column.key)) == column.show((min if column.best == "low" else max)(values))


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
            cells.append(
                Cell(text, column.interval(record), column.numeric, _is_best(record, column, rivals))
            )
        reason = record.get("unavailable")
        reason = reason if isinstance(reason, str) else None
        rows.append(
            TableRow(
                cells, reason, bool(record.get(marked)), starts_block=previous_block not in (None, block)
            )
        )
        previous_block = block
    return rows
