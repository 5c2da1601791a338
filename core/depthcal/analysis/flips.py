"""Questions that a middle layer had right and the last has wrong, and the reverse."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis.layers import able_layers
from depthcal.records.trajectories import Trajectories


def rows_of(data: Trajectories, layer: int) -> tuple[NDArray, NDArray]:
    """The items that the last layer lost, and those that it won. The most confident come first."""
    order = np.argsort(-data.confidence[:, layer] * data.confidence[:, -1], kind="stable")
    middle, final = data.correct[order, layer], data.correct[order, -1]
    return order[middle & ~final], order[~middle & final]


def _lost_by_luck(data: Trajectories) -> NDArray:
    """(layers,) how many of the last layer's wrong answers a layer would have right if it knew nothing more.

    Where it names another option than a wrong last layer, it hits the right one by one in the rest.
    Without options, it is taken to be right as often there as anywhere.
    """
    wrong = ~data.correct[:, -1]
    if not data.has_options:
        return wrong.sum() * data.correct.mean(axis=0)
    final = data.answer[wrong, -1:]
    differs = (data.answer[wrong] != final) & (data.answer[wrong] >= 0)
    return (differs / (data.n_options[wrong, None] - (final >= 0))).sum(axis=0)


def counts(data: Trajectories, wrong_without_bias: NDArray | None = None) -> pd.DataFrame:
    """A row for each layer before the last that beats chance. The flips of one that guesses are all luck.

    `wrong_without_bias` says where the last layer is wrong once its own letter bias is off. `still_lost`
    counts the lost answers that stay lost then.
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
