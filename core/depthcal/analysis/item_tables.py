"""Tables of single items: listings, the items in a bin, and one item's path through the layers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from depthcal.calibration import metrics
from depthcal.records.questions import Question, option_label
from depthcal.records.results import Generated, LayerReadings
from depthcal.records.settings import Bins
from depthcal.records.texts import Texts
from depthcal.records.trajectories import Trajectories


def labels(indices: NDArray, classes: Sequence[str] = ()) -> NDArray:
    """Return the classes or else the letters of these option indices, with None for -1."""
    names = classes or [option_label(index) for index in range(int(indices.max(initial=0)) + 1)]
    return np.array([*names, None], dtype=object)[indices]


def _answers(
    data: Trajectories, texts: Texts, rows: NDArray, layers: Sequence[int]
) -> tuple[NDArray, NDArray]:
    """Return the (rows,) gold answers and the model's (rows, layers) answers, as labels or as text."""
    chosen = data.answer[rows[:, None], list(layers)]
    if texts.predicted is not None:
        answers, predicted = np.full(chosen.shape, None, dtype=object), texts.predicted[rows]
        if (is_given := ~pd.isna(predicted)).any():
            answers[is_given] = np.stack(predicted[is_given].tolist())[:, layers]
        return texts.gold[rows], answers
    if not data.has_options:
        return texts.gold[rows], np.broadcast_to(texts.answer[rows, None], chosen.shape)
    gold, answers = labels(data.gold[rows]), labels(chosen)
    for at, options in enumerate(() if texts.option_texts is None else texts.option_texts[rows]):
        if options is not None:
            gold[at], answers[at] = options[data.gold[rows[at]]], options[chosen[at]]
    return gold, answers


def option_probabilities(data: Trajectories) -> NDArray:
    """Return (items, layers, options) probabilities. Under the vocabulary read-out they sum to under 1."""
    probabilities = np.exp(data.option_logprobs, dtype=float)
    if data.readout == "vocabulary" and data.mass is not None:
        probabilities *= data.mass[..., None]
    return probabilities


def predictions(data: Trajectories, texts: Texts) -> pd.DataFrame:
    """Return one row per item and layer, with the columns of the SQL view."""
    count, each_layer = len(data) * data.layers, np.repeat(np.arange(len(data)), data.layers)

    def per_item(values: NDArray) -> pa.Array:
        return pa.array(values, pa.string()).take(each_layer)

    option_probs = pa.nulls(count, pa.list_(pa.float64()))
    if data.has_options:
        offsets = np.concatenate([[0], data.n_options[each_layer].cumsum()])
        values = option_probabilities(data)[np.isfinite(data.option_logprobs)]
        option_probs = pa.LargeListArray.from_arrays(offsets, values)
    gold, answers = _answers(data, texts, np.arange(len(data)), range(data.layers))
    columns = {
        "language": per_item(data.language_codes),
        "item": per_item(data.item),
        "layer": np.tile(data.layer_numbers, len(data)),
        "prompt": pa.array(texts.prompt, pa.large_string()).take(each_layer),
        "answer": pa.array(answers.ravel(), pa.string()),
        "gold": per_item(gold),
        "correct": data.correct.ravel(),
        "confidence": data.confidence.ravel(),
        "option_probs": option_probs,
        "entropy": pa.nulls(count, pa.float32()) if data.entropy is None else data.entropy.ravel(),
        "subject": per_item(data.subject),
    }
    return pa.table(columns).to_pandas()


def listing(data: Trajectories, texts: Texts, rows: NDArray, layer: int = -1) -> pd.DataFrame:
    """Return these items' answers at `layer` and at the last. A question without text is shown by its id."""
    gold, answers = _answers(data, texts, rows, [layer, -1])
    question = texts.question[rows]
    return pd.DataFrame(
        {
            "language": data.language_codes[rows],
            "item": data.item[rows],
            "subject": data.subject[rows],
            "question": np.where(pd.isna(question), data.item[rows], question),
            "gold": gold,
            "answer": answers[:, 0],
            "confidence": data.confidence[rows, layer],
            "correct": data.correct[rows, layer],
            "final_answer": answers[:, 1],
            "final_confidence": data.confidence[rows, -1],
        }
    )


def behind(data: Trajectories, layer: int, language: str | None, bin_: int | None, bins: Bins) -> NDArray:
    """Return the rows in a language and bin (None means all), the most confident wrong answers first."""
    rows = data.slices.get(language, slice(0, 0)) if language else slice(0, len(data))
    confidence, correct = data.confidence[rows, layer], data.correct[rows, layer]
    order = np.lexsort((-confidence, correct))
    if bin_ is not None and len(order):
        order = order[metrics.bin_index(confidence, bins.count, bins.binning)[order] == bin_]
    return rows.start + order


def path(
    item: Trajectories, question: Question, reading: LayerReadings | None, classes: Sequence[str] = ()
) -> pd.DataFrame:
    """Return one item's probabilities, a row per layer and option."""
    count = int(item.n_options[0])
    top_tokens = [layer[0] for layer in reading.top_tokens] if reading else [""] * item.layers
    return pd.DataFrame(
        {
            "layer": np.repeat(item.layer_numbers, count),
            "option": labels(np.arange(count), classes).tolist() * item.layers,
            "text": list(question.options) * item.layers,
            "probability": option_probabilities(item)[0, :, :count].ravel(),
            "is_gold": np.tile(np.arange(count) == item.gold[0], item.layers),
            "top_token": np.repeat(top_tokens, count),
        }
    )


def token_grid(result: Generated) -> pd.DataFrame:
    """Return one short answer's probabilities, a row per layer and token."""
    layers, count = result.token_logprobs.shape
    return pd.DataFrame(
        {
            "layer": np.repeat(np.arange(1, layers + 1), count),
            "position": np.tile(np.arange(count), layers),
            "token": result.answer_tokens * layers,
            "probability": np.exp(result.token_logprobs, dtype=float).ravel(),
        }
    )


def gold_paths(data: Trajectories, rows: NDArray) -> pd.DataFrame:
    """Return the gold option's probability among the options, a row per item and layer."""
    return pd.DataFrame(
        {
            "language": np.repeat(data.language_codes[rows], data.layers),
            "layer": np.tile(data.layer_numbers, len(rows)),
            "probability": np.exp(data.option_logprobs[rows, :, data.gold[rows]], dtype=float).ravel(),
        }
    )
