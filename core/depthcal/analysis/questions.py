"""Single questions: those on which the layers disagree, those behind a bin, and one's path."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal import metrics
from depthcal.metrics.bins import Binning
from depthcal.records import LETTERS
from depthcal.store import Store
from depthcal.trajectories import Trajectories


def letters(indices: NDArray) -> NDArray:
    """Option letters for indices, and "" for -1."""
    return np.array([*LETTERS, ""], dtype=object)[indices]


def listing(data: Trajectories, rows: NDArray, layer: int = -1) -> pd.DataFrame:
    """These items at a layer and at the last. `position` finds each in `data` again."""
    return pd.DataFrame(
        {
            "position": rows,
            "language": np.array(data.codes, dtype=object)[data.language[rows]],
            "item": data.item[rows],
            "subject": data.subject[rows],
            "gold": letters(data.gold[rows]),
            "answer": letters(data.answer[rows, layer]),
            "confidence": data.confidence[rows, layer],
            "correct": data.correct[rows, layer],
            "final_answer": letters(data.answer[rows, -1]),
            "final_confidence": data.confidence[rows, -1],
        }
    )


def flips(data: Trajectories, layer: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Items that the layer had right and the last had wrong, and the reverse.

    The most confident come first: by the product of the two layers' confidences.
    """
    order = np.argsort(-data.confidence[:, layer] * data.confidence[:, -1], kind="stable")
    middle, final = data.correct[order, layer], data.correct[order, -1]
    return listing(data, order[middle & ~final], layer), listing(data, order[~middle & final], layer)


def behind(
    data: Trajectories, layer: int, bin_: int | None = None, *, n_bins: int = 10, binning: Binning = "width"
) -> pd.DataFrame:
    """The items of one bin, or all; the most confident wrong answers first."""
    confidence = data.confidence[:, layer]
    order = np.lexsort((-confidence, data.correct[:, layer]))
    if bin_ is not None:
        order = order[metrics.bin_index(confidence, n_bins, binning)[order] == bin_]
    return listing(data, order, layer)


def with_text(store: Store, run: str, items: pd.DataFrame) -> pd.DataFrame:
    """Add each item's question, or its id where the run holds no text."""
    texts = store.texts(run, items["item"].unique().tolist()).to_pandas()
    texts = texts.rename(columns={"answer": "model_answer"})
    merged = items.astype({"language": "str", "item": "str"}).merge(
        texts, on=["language", "item"], how="left"
    )
    merged["question"] = merged["question"].astype(object).where(merged["question"].notna(), merged["item"])
    return merged


def position_of(data: Trajectories, language: str, item: str) -> int | None:
    rows = data.slices.get(language, slice(0, 0))
    found = np.flatnonzero(data.item[rows] == item)
    return rows.start + int(found[0]) if len(found) else None


def path(data: Trajectories, position: int, stored: dict[str, Any]) -> pd.DataFrame:
    """One row per layer and option. Under the vocabulary read-out, probabilities sum to less than 1."""
    count = int(data.n_options[position])
    probabilities = np.exp(data.option_logprobs[position, :, :count], dtype=float)
    if data.view.readout == "vocabulary" and data.mass is not None:
        probabilities *= data.mass[position, :, None]
    tops = [layer[0] for layer in stored.get("top_tokens") or [[""]] * data.layers]
    return pd.DataFrame(
        {
            "layer": np.repeat(data.layer_numbers, count),
            "option": list(LETTERS[:count]) * data.layers,
            "text": list(stored.get("options") or [""] * count) * data.layers,
            "probability": probabilities.ravel(),
            "is_gold": np.tile(np.arange(count) == data.gold[position], data.layers),
            "top_token": np.repeat(tops, count),
        }
    )


def gold_paths(data: Trajectories, rows: NDArray) -> pd.DataFrame:
    """The right option's probability among the options, per item and layer."""
    return pd.DataFrame(
        {
            "language": np.repeat(np.array(data.codes)[data.language[rows]], data.layers),
            "layer": np.tile(data.layer_numbers, len(rows)),
            "probability": np.exp(data.option_logprobs[rows, :, data.gold[rows]], dtype=float).ravel(),
        }
    )
