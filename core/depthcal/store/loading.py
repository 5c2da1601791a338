"""Stored rows to `Trajectories`, under a chosen read-out, confidence and scoring rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from depthcal import languages
from depthcal.errors import InputError
from depthcal.records import LETTERS, Confidence, Readout, RunInfo, View, fingerprint
from depthcal.store import rows
from depthcal.store.states import StateFiles
from depthcal.store.store import Store
from depthcal.trajectories import StateSource, Trajectories

_COLUMNS = (
    "language, item, subject, gold, logprobs, entropy, confidence, correct, token_logprobs, p_true, "
    "verbalized, consistency, exact, prem, unicode, graded, state_file, state_row"
)
SCALE_ITEMS = 100
_LONE_COLUMN = {"verbalized": "verbalized", "self-consistency": "consistency"}


class _StoredStates:
    def __init__(self, files: StateFiles, table: pa.Table) -> None:
        self._files = files
        self._name = table["state_file"].fill_null("").to_numpy()
        self._row = table["state_row"].fill_null(0).to_numpy()

    def complete(self, rows: NDArray) -> bool:
        return all(name and self._files.is_whole(name) for name in set(self._name[rows]))

    def read(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        names = self._name[rows]
        order = np.argsort(names, kind="stable")
        _, starts = np.unique(names[order], return_index=True)
        parts = [
            self._files.read(names[part[0]], layers)[self._row[rows[part]]]
            for part in np.split(order, starts[1:])
        ]
        return np.concatenate(parts)[np.argsort(order)]


def _choices(table: pa.Table, info: RunInfo, view: View) -> dict[str, Any]:
    raw, n_options = rows.per_layer_and_option(table["logprobs"], info.layers)
    answer = raw.argmax(axis=-1).astype(np.int8)  # a tie goes to the first option
    peak = np.take_along_axis(raw, answer[..., None], axis=-1)
    logprobs = raw - peak
    total = np.zeros(answer.shape)
    for option in range(raw.shape[-1]):
        total += np.exp(logprobs[..., option], dtype=float)
    logprobs -= np.log(total, dtype=np.float32)[..., None]
    confidence = 1 / total
    if info.imported:  # a 0.7 that was saved as a 32-bit logarithm must not leave its bin
        rounded = confidence.round(4)
        confidence = np.where((abs(confidence - rounded) < 2e-7) & (rounded < 1), rounded, confidence)
    if view.readout == "vocabulary":
        answer = np.asarray(rows.per_layer(table["top_label"], info.layers))
        top = rows.per_layer_and_option(table["top_probs"], info.layers)[0][..., 0]
        confidence = np.minimum(top, 1, dtype=float)
    gold = pc.index_in(table["gold"], pa.array(LETTERS)).to_numpy().astype(np.int8)
    return {
        "gold": gold,
        "n_options": n_options,
        "answer": answer,
        "confidence": confidence,
        "correct": answer == gold[:, None],
        "logprobs": logprobs,
        "mass": None if info.imported else (np.exp(peak[..., 0]) * total).astype(np.float32),
    }


def _short_confidence(table: pa.Table, info: RunInfo, view: View) -> NDArray:
    if column := _LONE_COLUMN.get(view.confidence):
        return table[column].to_numpy()[:, None]
    if view.confidence == "p-true":
        return np.asarray(rows.per_layer(table["p_true"], info.layers), dtype=float)
    mean = np.asarray(rows.per_layer(table["confidence"], info.layers))
    if view.confidence == "sequence":
        return mean ** pc.list_value_length(pc.list_element(table["token_logprobs"], 0)).to_numpy()[:, None]
    return mean / 2 if view.confidence == "scaled-mean-default" else mean  # sigmoid(0)


def _scaled(data: Trajectories) -> Trajectories:
    """Fit the factor of `scaled-mean` on about 100 items, which then leave the run."""
    ids = sorted(set(data.item), key=fingerprint)
    held = np.isin(data.item, ids[: min(-(-SCALE_ITEMS * len(ids) // len(data)), len(ids) // 2)])
    mean, correct = data.confidence[held, -1], data.correct[held, -1]
    factor = min(1.0, mean @ correct / (mean @ mean)) if mean.any() else 0.5
    return replace(data, confidence=data.confidence * factor).take(~held)


def _lone(table: pa.Table, info: RunInfo, view: View) -> dict[str, Any]:
    if info.short_answer:
        confidence = _short_confidence(table, info, view)
        automatic = table[view.rule] if view.rule else pc.list_element(table["correct"], 0)
        verdict = pc.coalesce(table["graded"], automatic).to_numpy()
        correct = np.repeat(verdict[:, None], confidence.shape[1], axis=1)
    else:
        confidence = np.asarray(rows.per_layer(table["confidence"], info.layers))
        correct = np.asarray(rows.per_layer(table["correct"], info.layers))
    return {
        "gold": np.full(len(table), -1, dtype=np.int8),
        "n_options": np.zeros(len(table), dtype=np.int32),
        "answer": np.full(confidence.shape, -1, dtype=np.int8),
        "confidence": confidence,
        "correct": correct,
        "same_answer": bool((correct == correct[:, -1:]).all()),
    }


def from_rows(table: pa.Table, info: RunInfo, view: View, states: StateSource | None = None) -> Trajectories:
    """`table` must be sorted by language, English first."""
    codes = languages.in_order(pc.unique(table["language"]).to_pylist())
    arrays = (_lone if table["logprobs"].null_count else _choices)(table, info, view)
    depth = arrays["confidence"].shape[1]  # a stated confidence belongs to the last layer alone
    entropy = rows.per_layer(table["entropy"], info.layers)
    ids = pc.unique(table["item"]).sort()
    return Trajectories(
        info=info,
        view=view,
        codes=tuple(codes),
        layer_numbers=tuple(info.layer_numbers[-depth:]),
        states=states,
        row=np.arange(len(table)),
        language=pc.index_in(table["language"], pa.array(codes)).to_numpy(),
        item=table["item"].to_numpy(),
        question=pc.index_in(table["item"], ids).to_numpy(),
        subject=table["subject"].to_numpy(),
        entropy=None if entropy is None else entropy[:, -depth:],
        **arrays,
    )


def _check_view(info: RunInfo, view: View) -> None:
    for value, kind in ((view.readout, Readout), (view.confidence, Confidence)):
        if value not in get_args(kind):
            raise InputError(f"{value!r} is not one of: {', '.join(get_args(kind))}.")
    if view.readout == "vocabulary" and (info.imported or info.short_answer):
        raise InputError(
            "The vocabulary read-out needs a multiple-choice run that depthcal measured. "
            "Use --readout options."
        )
    if not info.short_answer and (view.rule or view.confidence != View().confidence):
        raise InputError("--confidence and --match apply to short-answer runs only. Leave them out.")


def load(store: Store, info: RunInfo, view: View | None = None) -> Trajectories:
    view = view or View()
    _check_view(info, view)
    columns = _COLUMNS + (", top_label, top_probs" if view.readout == "vocabulary" else "")
    stated = _LONE_COLUMN.get(view.confidence)  # an unparsed reply is missing, never 0 or 0.5
    where = "run = ?" + (f" AND {stated} IS NOT NULL" if stated else "")
    order = "language != 'en', language, item"
    table = store.query(f"SELECT {columns} FROM items WHERE {where} ORDER BY {order}", [info.run])
    if not table:
        advice = {
            "verbalized": "no reply held a number. Choose another --confidence",
            "consistency": "it needs samples. Run it again with --samples 10",
        }.get(stated or "", "all of its prompts were skipped. Measure shorter questions")
        raise InputError(f"The run {info.run} has no {view.confidence if stated else 'results'}: {advice}.")
    data = from_rows(table, info, view, _StoredStates(store.states(info.run), table))
    return _scaled(data) if view.confidence == "scaled-mean" else data
