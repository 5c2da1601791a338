"""Summaries of an import."""

import pandas as pd

from depthcal.display.sentences.words import counted
from depthcal.ingest.importers.imported import Imported, Predictions, item_as_read
from depthcal.records.runs import IMPORTED


def summary(predictions: Predictions) -> str:
    """Say how many items, languages and layers a source holds, and how much is unusable."""
    items, title = predictions.measurements, predictions.benchmark
    if predictions.model != IMPORTED:
        title = f"{predictions.model} on {title}"
    return (
        f"{title}: {counted(len(items), 'item')} in "
        f"{counted(len(set(items.language)), 'language')} and {counted(len(items.layer_numbers), 'layer')}; "
        f"{predictions.skipped:,} cannot be used."
    )


def outcome(result: Imported) -> str:
    """Say what an import added, what it kept, and what is in conflict."""
    if result.added is None:
        items = f"{counted(result.imported, 'row')} read"
    else:
        known = result.imported - result.added
        items = f"{result.added:,} imported" + (f", {known:,} already there" if known else "")
    message = f"Run {result.run}: {items}, {result.skipped:,} skipped."
    added, kept, conflicts = result.grades.added, result.grades.kept, result.grades.conflicts
    if added or kept or conflicts or result.added is None:
        message += f" Grades: {added:,} added, {kept:,} kept, {len(conflicts):,} in conflict."
    if conflicts:
        named = ", ".join(f"{item} ({language})" for language, item in conflicts[:10])
        message += (
            f" The store's own grade stands for {named}{' and others' if len(conflicts) > 10 else ''}. To "
            "change one, export the answers again, edit its row and import that file."
        )
    return message


def first_items(predictions: Predictions, count: int = 5) -> pd.DataFrame:
    """Return the first few items at their last layer, as they were read."""
    return pd.DataFrame(
        item_as_read(predictions.measurements, row, predictions.classes)
        for row in range(min(count, len(predictions.measurements)))
    )
