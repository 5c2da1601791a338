"""What an import understood."""

import pandas as pd

from depthcal.display.sentences.words import counted
from depthcal.ingest.importers.imported import Imported, Predictions, item_as_read


def summary(found: Predictions) -> str:
    """How much a source holds."""
    items = found.measurements
    return (
        f"{found.benchmark}: {counted(len(items), 'item')} in "
        f"{counted(len(set(items.language)), 'language')} and {counted(len(items.layer_numbers), 'layer')}; "
        f"{found.skipped:,} cannot be used."
    )


def outcome(done: Imported) -> str:
    """Say what an import added, what it kept, and what is in conflict."""
    if done.added is None:
        items = f"{counted(done.imported, 'row')} read"
    else:
        known = done.imported - done.added
        items = f"{done.added:,} imported" + (f", {known:,} already there" if known else "")
    said = f"Run {done.run}: {items}, {done.skipped:,} skipped."
    added, kept, conflicts = done.grades.added, done.grades.kept, done.grades.conflicts
    if added or kept or conflicts or done.added is None:
        said += f" Grades: {added:,} added, {kept:,} kept, {len(conflicts):,} in conflict."
    if conflicts:
        named = ", ".join(f"{item} ({language})" for language, item in conflicts[:10])
        said += (
            f" The store's own grade stands for {named}{' and others' if len(conflicts) > 10 else ''}. To "
            "change one, export the answers again, edit its row and import that file."
        )
    return said


def first_items(found: Predictions, count: int = 5) -> pd.DataFrame:
    """The first few items at their last layer, as they were read."""
    return pd.DataFrame(
        item_as_read(found.measurements, at) for at in range(min(count, len(found.measurements)))
    )
