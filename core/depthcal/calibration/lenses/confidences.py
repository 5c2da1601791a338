"""Short answers and imported confidences: how sure each layer is of one answer, and whether that is right."""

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


def confidence_of(found: ShortAnswers, kind: Confidence) -> NDArray:
    """(items, layers), or (items, 1) for one that only the last layer has. NaN where there is none.

    `scaled-mean` is given before its factor.
    """
    if kind == "verbalized":
        return found.verbalized[:, None]
    if kind == "self-consistency":
        return found.consistency[:, None]
    if kind == "p-true":
        return found.p_true.astype(float)
    if kind == "sequence":
        return np.exp(found.logprob)
    mean = np.exp(found.logprob / found.length[:, None])
    return mean / 2 if kind == "scaled-mean-default" else mean  # sigmoid(0)


def verdicts(found: ShortAnswers, match: Match) -> NDArray:
    """Whether each answer is right: by the user's own grade, or else by the rule."""
    return np.where(np.isnan(found.grade), found.right_by[match], found.grade == 1)


def _scaled(data: Trajectories) -> Trajectories:
    """Fit the factor of `scaled-mean` on about 100 items, which then leave the run."""
    ids = sorted(set(data.item), key=fingerprint)
    held = np.isin(data.item, ids[: min(-(-SCALE_ITEMS * len(ids) // len(data)), len(ids) // 2)])
    mean, correct = data.confidence[held, -1], data.correct[held, -1]
    factor = min(1.0, mean @ correct / (mean @ mean)) if mean.any() else 0.5
    return replace(data, confidence=data.confidence * factor).take(~held)


def of_short_answers(found: ShortAnswers, view: View, recording: Recording) -> Trajectories:
    """The items that have the view's confidence. A reply without a number is missing, never 0 or 0.5."""
    confidence = confidence_of(found, view.confidence)
    known = ~np.isnan(confidence[:, -1])
    if not known.any():
        raise InputError(
            f"This run has no {view.confidence}: {_HOW_TO_GET.get(view.confidence, _NO_LOGPROBS)}."
        )
    depth = confidence.shape[1]
    right = verdicts(found, view.match or recording.match)
    data = replace(
        trajectories(found, confidence, np.repeat(right[:, None], depth, axis=1)),
        same_answer=True,
        linear=view.confidence == "p-true" and recording.model_info.linear_head,
        entropy=known_entropy(found.entropy[:, -depth:]),
    ).take(known)
    return _scaled(data) if view.confidence == "scaled-mean" else data


def of_stated(found: StatedConfidences) -> Trajectories:
    """Imported confidences, as they were given."""
    same_answer = bool((found.correct == found.correct[:, -1:]).all())
    return replace(trajectories(found, found.confidence, found.correct), same_answer=same_answer)
