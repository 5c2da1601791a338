"""Multiple choice: the answer and its confidence, among the options or in the whole vocabulary."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from depthcal.lenses.items import trajectories
from depthcal.records.measurements import Choices
from depthcal.records.runs import Recording
from depthcal.records.trajectories import Inside, Trajectories
from depthcal.records.views import Readout


def among_options(scores: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The softmax of (items, layers, options) scores: its answer, its confidence and its logarithms."""
    answer = scores.argmax(axis=-1).astype(np.int16)  # a tie goes to the first option
    logprobs = scores - np.take_along_axis(scores, answer[..., None], axis=-1)
    total = np.zeros(answer.shape)
    for option in range(scores.shape[-1]):  # one at a time, so that no float64 copy of all is made
        total += np.exp(logprobs[..., option], dtype=float)
    logprobs -= np.log(total, dtype=np.float32)[..., None]
    return answer, 1 / total, logprobs


def is_right(answer: NDArray, gold: NDArray) -> NDArray:
    """(items, layers). Where there is no gold, no answer is right."""
    return (answer == gold[:, None]) & (gold[:, None] >= 0)


def _as_typed(confidence: NDArray) -> NDArray:
    """An imported 0.7 that was saved as a 32-bit logarithm must not leave its bin."""
    rounded = confidence.round(4)
    return np.where((abs(confidence - rounded) < 2e-7) & (rounded < 1), rounded, confidence)


def _inside(found: Choices, recording: Recording) -> Inside | None:
    if found.side_files is None:
        return None
    if recording.state_form == "head":
        return Inside(found.side_files)
    layers = len(found.layer_numbers)
    first_normed = 0 if recording.tail == "normed" else layers - 1
    return Inside(found.side_files, range(first_normed, layers), recording.facts.norm_centres)


def read(found: Choices, readout: Readout, recording: Recording) -> Trajectories:
    """The trajectories of multiple-choice measurements."""
    answer, confidence, logprobs = among_options(found.logprobs)
    mass = None
    if found.top_prob is None:  # an import, which knows nothing of the rest of the vocabulary
        confidence = _as_typed(confidence)
    else:
        mass = (np.exp(found.logprobs.max(axis=-1)) / confidence).astype(np.float32)
    if readout == "vocabulary":
        assert found.top_label is not None and found.top_prob is not None
        answer, confidence = found.top_label, np.minimum(found.top_prob, 1, dtype=float)
    return replace(
        trajectories(found, confidence, is_right(answer, found.gold)),
        readout=readout,
        linear=recording.facts.linear_head,
        inside=_inside(found, recording),
        gold=found.gold,
        n_options=found.n_options,
        answer=answer,
        entropy=found.entropy,
        mass=mass,
        logprobs=logprobs,
    )
