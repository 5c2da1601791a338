"""Multiple choice: the answer and its confidence, among the options or in the whole vocabulary."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp

from depthcal.calibration.fitting.arrays import first_largest
from depthcal.calibration.lenses.items import trajectories
from depthcal.records.measurements import Choices
from depthcal.records.results import SMALLEST
from depthcal.records.runs import Recording
from depthcal.records.settings import Readout
from depthcal.records.trajectories import Activations, Trajectories

_ITEMS_IN_CACHE = 512  # so many are put into Fortran order at a time


def among_options(scores: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The softmax of (items, layers, options) scores: its answer, its confidence and its logarithms."""
    logprobs = np.empty(scores.shape, scores.dtype, order="F")
    for start in range(0, len(scores), _ITEMS_IN_CACHE):
        logprobs[start : start + _ITEMS_IN_CACHE] = scores[start : start + _ITEMS_IN_CACHE]
    largest, answer = first_largest(logprobs)  # a tie goes to the first option
    logprobs -= largest[..., None]
    total = np.zeros_like(largest, dtype=float)
    for option in range(scores.shape[-1]):  # one at a time, so that no float64 copy of all is made
        total += np.exp(logprobs[..., option], dtype=float)
    logprobs -= np.log(total, dtype=np.float32)[..., None]
    return answer, 1 / total, logprobs


def is_right(answer: NDArray, gold: NDArray) -> NDArray:
    """(items, layers). Where there is no gold, no answer is right."""
    return (answer == gold[:, None]) & (gold[:, None] >= 0)


def _as_typed(confidence: NDArray) -> NDArray:
    """An imported 0.7 that was saved as a 32-bit logarithm must not leave its bin."""
    for layer in confidence.T:
        rounded = layer.round(4)
        np.copyto(layer, rounded, where=(abs(layer - rounded) < 2e-7) & (rounded < 1))
    return confidence


def _inside(found: Choices, recording: Recording) -> Activations | None:
    if found.side_files is None:
        return None
    if recording.state_form == "head":
        return Activations(found.side_files)
    layers = len(found.layer_numbers)
    first_normed = 0 if recording.recorded_lens == "normed" else layers - 1
    return Activations(found.side_files, range(first_normed, layers), recording.model_info.norm_centres)


def _over_orders(first: NDArray, rotated: NDArray) -> tuple[NDArray, NDArray]:
    """The logarithms of the mean probabilities over the orders, and whether the orders' answers differ."""
    every = np.concatenate([first[None], rotated], dtype=float)
    asked = ~np.isnan(every[..., :1])
    every = np.where(asked, every, first)
    each = np.where(asked, log_softmax(every, axis=-1), -np.inf)
    answers = every.argmax(axis=-1)
    return logsumexp(each, axis=0) - np.log(asked.sum(axis=0)), (answers != answers[0]).any(axis=0)


def known_entropy(entropy: NDArray | None) -> NDArray | None:
    """A server's few top tokens give none."""
    return None if entropy is None or np.isnan(entropy).all() else entropy


def read(found: Choices, readout: Readout, recording: Recording) -> Trajectories:
    """The trajectories of multiple-choice measurements."""
    scores, order_matters, mass, unlisted = found.logprobs, None, None, None
    if found.rotated is not None:
        scores, order_matters = _over_orders(scores, found.rotated)
    answer, confidence, logprobs = among_options(scores)
    if found.top_prob is None:  # an import, which knows nothing of the rest of the vocabulary
        confidence = _as_typed(confidence)
    elif not recording.by_text:
        own = confidence if found.rotated is None else among_options(found.logprobs)[1]
        mass = (np.exp(found.logprobs.max(axis=-1)) / own).astype(np.float32)
        unlisted = (found.logprobs[:, -1] == np.float32(np.log(SMALLEST))).any(axis=-1)
    if readout == "vocabulary":
        assert found.top_label is not None and found.top_prob is not None
        answer, confidence = found.top_label, np.minimum(found.top_prob, 1, dtype=float)
    return replace(
        trajectories(found, confidence, is_right(answer, found.gold)),
        readout=readout,
        linear=recording.model_info.linear_head and not recording.by_text and found.rotated is None,
        activations=_inside(found, recording),
        gold=found.gold,
        n_options=found.n_options,
        answer=answer,
        entropy=known_entropy(found.entropy),
        order_matters=order_matters,
        unlisted=unlisted,
        mass=mass,
        logprobs=logprobs.astype(np.float32, copy=False),
    )
