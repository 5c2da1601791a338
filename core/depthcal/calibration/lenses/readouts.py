"""Multiple choice: the answer and its confidence, among the options or in the whole vocabulary."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import first_largest
from depthcal.calibration.lenses.items import trajectories
from depthcal.records.measurements import Choices
from depthcal.records.results import SMALLEST
from depthcal.records.runs import Recording
from depthcal.records.settings import Readout
from depthcal.records.trajectories import Activations, Trajectories

_ITEMS_IN_CACHE = 512  # items copied into Fortran order at a time, so that they fit the CPU cache


def among_options(scores: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Apply a softmax to (items, layers, options) scores.

    Return the (items, layers) answers and confidences, and the log-probabilities of all options.
    """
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
    """Return whether each (items, layers) answer is right. An item without a gold answer is wrong."""
    return (answer == gold[:, None]) & (gold[:, None] >= 0)


def _restore_decimals(confidence: NDArray) -> NDArray:
    """Undo float32 rounding in place, so that an imported 0.7, saved as a logarithm, stays in its bin."""
    for layer in confidence.T:
        rounded = layer.round(4)
        np.copyto(layer, rounded, where=(abs(layer - rounded) < 2e-7) & (rounded < 1))
    return confidence


def _activations(choices: Choices, recording: Recording) -> Activations | None:
    """Return access to the run's hidden states and attention, or None if it has no side files."""
    if choices.side_files is None:
        return None
    if recording.state_form == "head":
        return Activations(choices.side_files)
    layers = len(choices.layer_numbers)
    first_normed = 0 if recording.recorded_lens == "normed" else layers - 1
    return Activations(choices.side_files, range(first_normed, layers), recording.model_info.norm_centres)


def _mean_over_orders(first: NDArray, rotated: NDArray) -> tuple[NDArray, NDArray]:
    """Return the log of the mean probabilities over option orders, and whether the orders' answers differ."""
    from scipy.special import log_softmax, logsumexp

    scores = np.concatenate([first[None], rotated], dtype=float)
    asked = ~np.isnan(scores[..., :1])
    scores = np.where(asked, scores, first)
    logprobs = np.where(asked, log_softmax(scores, axis=-1), -np.inf)
    answers = scores.argmax(axis=-1)
    return logsumexp(logprobs, axis=0) - np.log(asked.sum(axis=0)), (answers != answers[0]).any(axis=0)


def known_entropy(entropy: NDArray | None) -> NDArray | None:
    """Return the entropy, or None if it is all NaN, as when a server lists only its top tokens."""
    return None if entropy is None or np.isnan(entropy).all() else entropy


def read(choices: Choices, readout: Readout, recording: Recording) -> Trajectories:
    """Return the trajectories of multiple-choice measurements."""
    scores, order_matters, mass, unlisted = choices.logprobs, None, None, None
    if choices.rotated is not None:
        scores, order_matters = _mean_over_orders(scores, choices.rotated)
    answer, confidence, logprobs = among_options(scores)
    if choices.top_prob is None:  # an import, which knows nothing of the rest of the vocabulary
        confidence = _restore_decimals(confidence)
    elif not recording.by_text:
        first_order = confidence if choices.rotated is None else among_options(choices.logprobs)[1]
        mass = (np.exp(choices.logprobs.max(axis=-1)) / first_order).astype(np.float32)
        unlisted = (choices.logprobs[:, -1] == np.float32(np.log(SMALLEST))).any(axis=-1)
    if readout == "vocabulary":
        assert choices.top_label is not None and choices.top_prob is not None
        answer, confidence = choices.top_label, np.minimum(choices.top_prob, 1, dtype=float)
    return replace(
        trajectories(choices, confidence, is_right(answer, choices.gold)),
        readout=readout,
        linear=recording.model_info.linear_head and not recording.by_text and choices.rotated is None,
        activations=_activations(choices, recording),
        gold=choices.gold,
        n_options=choices.n_options,
        answer=answer,
        entropy=known_entropy(choices.entropy),
        order_matters=order_matters,
        unlisted=unlisted,
        mass=mass,
        logprobs=logprobs.astype(np.float32, copy=False),
    )
