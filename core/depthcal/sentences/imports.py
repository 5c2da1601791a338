"""What an import understood."""

import numpy as np
import pandas as pd

from depthcal.importers.imported import Predictions
from depthcal.records.measurements import Choices
from depthcal.records.questions import option_label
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
    items, rows = found.measurements, []
    for at in range(min(count, len(items))):
        row = {"language": items.language[at], "Id": items.item[at]}
        if isinstance(items, Choices):
            probabilities = np.exp(items.logprobs[at, -1, : items.n_options[at]])
            row |= {
                "Right": option_label(items.gold[at]),
                "Understood as": " · ".join(f"{p:.1%}" for p in probabilities),
            }
        else:
            row["Understood as"] = (
                f"{items.confidence[at, -1]:.1%}, {'right' if items.correct[at, -1] else 'wrong'}"
            )
        rows.append(row)
    return pd.DataFrame(rows)
