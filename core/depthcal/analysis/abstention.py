"""When to answer and when to abstain: risk against coverage, and certified thresholds.

Certification is Learn-then-Test (arXiv 2110.01052), per language. Half of the questions choose and
fit the method and fix ten thresholds. The other half tests each threshold with the exact binomial.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import CrossFit, Lab, cross_fit, fit, splits
from depthcal.errors import InputError
from depthcal.methods import METHODS, Method, UnavailableError
from depthcal.methods.base import of_layer
from depthcal.records import Settings
from depthcal.trajectories import Trajectories

THRESHOLDS = 10
LEVEL = 0.05 / THRESHOLDS
AS_IT_IS, CALIBRATED = "usable as it is", "usable after calibration"
UNUSABLE, TOO_LITTLE = "not usable", "too little data"


def risk_coverage(fits: CrossFit, methods: list[str], points: int = 60) -> pd.DataFrame:
    """The error rate among the most confident answers. These are estimates, with no guarantee."""
    frames = []
    for method in methods:
        confidence, correct = fits.outcomes(method)
        for code, rows in fits.data.slices.items():
            order = np.argsort(-confidence[rows], kind="stable")
            ranked, wrong = confidence[rows][order], np.cumsum(~correct[rows][order])
            wanted = np.ceil(np.linspace(0.05, 1, points) * len(order)).astype(int) - 1
            # A threshold takes all or none of a tie.
            ends = np.unique(np.searchsorted(-ranked, -ranked[wanted], side="right"))
            curve = {
                "threshold": ranked[ends - 1],
                "coverage": ends / len(order),
                "risk": wrong[ends - 1] / ends,
            }
            frames.append(pd.DataFrame({"language": code, "method": method} | curve))
    return pd.concat(frames, ignore_index=True)


@dataclass(frozen=True, slots=True)
class Trial:
    """Ten thresholds, and how many test items each accepts and gets wrong."""

    thresholds: NDArray
    accepted: NDArray
    wrong: NDArray
    n: int

    @staticmethod
    def run(fitted: NDArray, confidence: NDArray, correct: NDArray) -> "Trial":
        """The thresholds accept all, 90%, ... 10% of the fitting data's confidences."""
        deciles = np.quantile(fitted, np.arange(THRESHOLDS) / THRESHOLDS, method="lower")
        # Just below, so that rounding in a later pass of the model cannot flip a tie.
        thresholds = np.maximum(deciles - 1e-9, 0) * (np.arange(THRESHOLDS) > 0)
        taken = confidence >= thresholds[:, None]
        return Trial(thresholds, taken.sum(axis=1), (taken & ~correct).sum(axis=1), len(correct))

    def certified(self, target: float) -> int | None:
        """The passing threshold that accepts the most."""
        passing = (self.accepted > 0) & (bdtr(self.wrong, self.accepted, target) <= LEVEL)
        return int(passing.argmax()) if passing.any() else None

    def items_needed(self, target: float) -> int | None:
        """Test items with which a threshold would pass at the error rate seen; None if hopeless."""
        tried = self.accepted > 0
        accepted, wrong = self.accepted[tried], self.wrong[tried]
        factors = np.geomspace(1.1, 1000, 150)[:, None]
        more = np.ceil(accepted * factors).astype(int)
        passing = (bdtr(np.ceil(wrong * more / accepted), more, target) <= LEVEL) & (
            wrong < target * accepted
        )
        if passing.any():
            return math.ceil(self.n * factors[passing.any(axis=1).argmax(), 0])
        # No threshold looks good enough. That settles it once the top tenth could have passed.
        enough = THRESHOLDS * math.ceil(math.log(LEVEL) / math.log1p(-target))
        clearly_worse = tried.any() and (bdtrc(wrong - 1, accepted, target) <= 0.05).all()
        return None if self.n >= enough or clearly_worse else enough


@dataclass(frozen=True, slots=True)
class Frozen:
    """A calibrator fitted on half of the questions, and its trials on the other half."""

    method: Method
    raw: dict[str, Trial]
    calibrated: dict[str, Trial]
    gains_in: list[str]
    untested: list[str]  # languages that one of the halves lacks

    def _row(self, code: str, target: float) -> dict[str, Any]:
        trial, raw = self.calibrated[code], self.raw[code]
        at, raw_at = trial.certified(target), raw.certified(target)
        row: dict[str, Any] = {"language": code, "n": trial.n}
        if raw_at is not None:
            row |= {"raw_threshold": raw.thresholds[raw_at], "raw_coverage": raw.accepted[raw_at] / raw.n}
        if at is not None:
            row |= {
                "threshold": trial.thresholds[at],
                "coverage": trial.accepted[at] / trial.n,
                "risk": trial.wrong[at] / trial.accepted[at],
            }
        if at is not None and (raw_at is None or code in self.gains_in):
            return row | {"status": CALIBRATED}
        if raw_at is not None:
            return row | {"status": AS_IT_IS}
        needed = min(filter(None, (trial.items_needed(target), raw.items_needed(target))), default=None)
        return row | ({"status": TOO_LITTLE, "labels_needed": 2 * needed} if needed else {"status": UNUSABLE})

    def table(self, target: float) -> pd.DataFrame:
        """Per language: a status, and the thresholds certified at 95% for this error rate."""
        if not 0 < target < 1:
            raise InputError("The target error rate must lie between 0 and 1, such as 0.2.")
        rows = [self._row(code, target) for code in self.calibrated]
        rows += [{"language": code, "n": 0, "status": TOO_LITTLE} for code in self.untested]
        columns = "language status n threshold coverage risk raw_threshold raw_coverage labels_needed"
        return pd.DataFrame(rows, columns=columns.split()).astype({"labels_needed": "Int64"})


def _recommend(train: Trajectories, settings: Settings, lab: Lab | None) -> str:
    if len(np.unique(train.question)) < 2:
        return "final"
    quick = [name for name, method in METHODS.items() if not method.slow]
    return Comparison(
        cross_fit(train, replace(settings, folds=max(settings.folds, 2)), lab, quick)
    ).recommended


def freeze(data: Trajectories, settings: Settings, lab: Lab | None = None, name: str | None = None) -> Frozen:
    """Fit the named method, or the one that the fitting half alone recommends."""
    if name is not None and name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    [held_out] = splits(data, replace(settings, folds=1))
    train, test = data.take(~held_out), data.take(held_out)
    name = name or _recommend(train, settings, lab)
    try:
        method = fit(name, train, settings, lab)
        seen, unseen = method.apply(train), method.apply(test)
    except UnavailableError as error:
        raise InputError(f"The method {name} cannot be fitted on this run. {error}") from error
    fits = CrossFit(settings, test, {"final": of_layer(test, -1), name: unseen})
    tested = [code for code in test.languages if code in train.slices]

    def trials(fitted: NDArray, confidence: NDArray, correct: NDArray) -> dict[str, Trial]:
        return {
            code: Trial.run(
                fitted[train.slices[code]], confidence[test.slices[code]], correct[test.slices[code]]
            )
            for code in tested
        }

    return Frozen(
        method,
        raw=trials(train.confidence[:, -1], *fits.outcomes("final")),
        calibrated=trials(seen.confidence, *fits.outcomes(name)),
        gains_in=Comparison(fits).gains_in(name, "final"),
        untested=[code for code in data.languages if code not in tested],
    )
