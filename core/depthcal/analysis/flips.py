"""Questions that a middle layer had right and the last has wrong, and the reverse."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis.layers import able_layers
from depthcal.records.trajectories import Trajectories


def rows_of(data: Trajectories, layer: int) -> tuple[NDArray, NDArray]:
    """Return the rows that the last layer lost against `layer`, and those it won, most confident first."""
    rows = np.flatnonzero(data.correct[:, layer] != data.correct[:, -1])
    order = rows[np.argsort(-data.confidence[rows, layer] * data.confidence[rows, -1], kind="stable")]
    is_won = data.correct[order, -1]
    return order[~is_won], order[is_won]


def _lost_by_luck(data: Trajectories) -> NDArray:
    """Return how many of the last layer's wrong answers each layer would get right by luck, as (layers,).

    A layer that picks another option than the wrong final one is assumed to pick at random among the
    rest. Without options, it is assumed to be right on these items as often as on all.
    """
    wrong = ~data.correct[:, -1]
    if not data.has_options:
        return wrong.sum() * data.correct.mean(axis=0)
    final = data.answer[wrong, -1:]
    differs = (data.answer[wrong] != final) & (data.answer[wrong] >= 0)
    return (differs / (data.n_options[wrong, None] - (final >= 0))).sum(axis=0)


def counts(data: Trajectories, wrong_without_bias: NDArray | None = None) -> pd.DataFrame:
    """Return a row of counts for each earlier layer that beats chance. A guessing layer's flips are luck.

    `wrong_without_bias` is an (items,) mask of where the last layer is wrong once its letter bias is
    removed. `still_lost` counts the lost answers among those items.
    """
    final = data.correct[:, -1:]
    lost = data.correct & ~final
    table = pd.DataFrame(
        {
            "layer": data.layer_numbers,
            "n": len(data),
            "lost": lost.sum(axis=0),
            "lost_by_luck": _lost_by_luck(data),
            "still_lost": np.nan if wrong_without_bias is None else lost[wrong_without_bias].sum(axis=0),
            "won": (~data.correct & final).sum(axis=0),
        }
    )
    return table[able_layers(data)].query(f"layer != {data.layer_numbers[-1]}").reset_index(drop=True)
