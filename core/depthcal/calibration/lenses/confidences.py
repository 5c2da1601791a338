"""Trajectories of short answers and of imported confidences, which have no options."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.lenses.items import trajectories
from depthcal.calibration.lenses.readouts import known_entropy
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint
from depthcal.records.measurements import ShortAnswers, StatedConfidences
from depthcal.records.runs import Recording
from depthcal.records.settings import Confidence, Match, View
from depthcal.records.trajectories import Trajectories

SCALE_ITEMS = 100
_HOW_TO_GET = {
    "verbalized": f"no reply held a number. Choose another {setting('confidence')}",
    "self-consistency": f"it needs samples. Measure it again with {setting('samples', 10)}",
}
_NO_LOGPROBS = f"its server gave no log-probabilities for it. Use {setting('confidence', 'verbalized')}"


def confidence_of(measurements: ShortAnswers, kind: Confidence) -> NDArray:
    """Return the (items, layers) confidences of one kind, with NaN where an item has none.

    A kind that only the last layer has is (items, 1). `scaled-mean` is returned before scaling.
    """
    if kind == "verbalized":
        return measurements.verbalized[:, None]
    if kind == "self-consistency":
        return measurements.consistency[:, None]
    if kind == "p-true":
        return measurements.p_true.astype(float)
    if kind == "sequence":
        return np.exp(measurements.logprob)
    mean = np.exp(measurements.logprob / measurements.length[:, None])
    return mean / 2 if kind == "scaled-mean-default" else mean  # sigmoid(0)


def verdicts(measurements: ShortAnswers, match: Match) -> NDArray:
    """Return whether each answer is right: by the user's grade if there is one, or else by `match`."""
    return np.where(np.isnan(measurements.grade), measurements.right_under(match), measurements.grade == 1)


def _with_fitted_scale(data: Trajectories) -> Trajectories:
    """Fit the factor of `scaled-mean` on about 100 items, and return the other items scaled by it."""
    ids = sorted(set(data.item), key=fingerprint)
    n_questions = min(math.ceil(SCALE_ITEMS * len(ids) / len(data)), len(ids) // 2)
    for_fitting = np.isin(data.item, ids[:n_questions])
    mean, correct = data.confidence[for_fitting, -1], data.correct[for_fitting, -1]
    factor = min(1.0, mean @ correct / (mean @ mean)) if mean.any() else 0.5
    return replace(data, confidence=data.confidence * factor).take(~for_fitting)


def of_short_answers(measurements: ShortAnswers, view: View, recording: Recording) -> Trajectories:
    """Return the trajectories of the items that have the view's kind of confidence.

    A reply without a number is left out, and never counted as 0 or 0.5.
    """
    confidence = confidence_of(measurements, view.confidence)
    known = ~np.isnan(confidence[:, -1])
    if not known.any():
        raise InputError(
            f"This run has no {view.confidence}: {_HOW_TO_GET.get(view.confidence, _NO_LOGPROBS)}."
        )
    depth = confidence.shape[1]
    right = verdicts(measurements, view.match or recording.match)
    data = replace(
        trajectories(measurements, confidence, np.repeat(right[:, None], depth, axis=1)),
        same_answer=True,
        linear=view.confidence == "p-true" and recording.model_info.linear_head,
        entropy=known_entropy(measurements.entropy[:, -depth:]),
    ).take(known)
    return _with_fitted_scale(data) if view.confidence == "scaled-mean" else data


def of_stated(measurements: StatedConfidences) -> Trajectories:
    """Return the trajectories of imported confidences, unchanged."""
    same_answer = bool((measurements.correct == measurements.correct[:, -1:]).all())
    return replace(
        trajectories(measurements, measurements.confidence, measurements.correct), same_answer=same_answer
    )
