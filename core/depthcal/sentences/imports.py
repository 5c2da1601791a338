"""What an import understood."""

import pandas as pd

from depthcal.importers.imported import Predictions, item_as_read
from depthcal.sentences.words import counted


def summary(found: Predictions) -> str:
    """How much a source holds."""
    items = found.measurements
    return (
        f"{found.benchmark}: {counted(len(items), 'item')} in "
        f"{counted(len(set(items.language)), 'language')} and {counted(len(items.layer_numbers), 'layer')}; "
        f"{found.skipped:,} cannot be used."
    )


def first_items(found: Predictions, count: int = 5) -> pd.DataFrame:
    """The first few items at their last layer, as they were read."""
    return pd.DataFrame(
        item_as_read(found.measurements, at) for at in range(min(count, len(found.measurements)))
    )
