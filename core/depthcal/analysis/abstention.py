"""When to answer and when to abstain: risk against coverage, and certified thresholds.

Certification is Learn-then-Test (arXiv 2110.01052), per language. Half of the questions choose and
fit the method and fix ten thresholds. The other half tests each threshold with the exact binomial.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from depthcal.analysis import verdict
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import CrossFit, Training, applicable, cross_fit
from depthcal.analysis.fit_context import FitContext
from depthcal.calibration.methods import METHODS, CalibrationMethod, Prediction, UnavailableError
from depthcal.calibration.methods.base import of_layer
from depthcal.calibration.methods.registry import every_method
from depthcal.records.errors import InputError, setting
from depthcal.records.settings import Fitting
from depthcal.records.trajectories import Trajectories

THRESHOLDS = 10
LEVEL = 0.05 / THRESHOLDS
_PROMISING = 0.1  # a threshold that passes at this level would likely pass at LEVEL with more labels
_FLAT = 0.005  # confidences that span less are as good as a constant


class Status(StrEnum):
    """Whether a language's answers can be trusted above some threshold."""

    AS_IT_IS = "usable as it is"
    CALIBRATED = "usable after calibration"
    UNUSABLE = "not usable"
    TOO_LITTLE = "too little data"


def risk_coverage(fits: CrossFit, methods: list[str], points: int = 60) -> pd.DataFrame:
    """Return the error rate among the most confident answers, by coverage. These carry no guarantee."""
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
    level: float = LEVEL

    @staticmethod
    def run(train_confidence: NDArray, confidence: NDArray, correct: NDArray) -> "Trial":
        """Test thresholds that accept 100%, 90%, ... 10% of `train_confidence` on the test outcomes."""
        deciles = np.quantile(train_confidence, np.arange(THRESHOLDS) / THRESHOLDS, method="lower")
        # Just below, so that rounding in a later pass of the model cannot flip a tie.
        thresholds = np.maximum(deciles - 1e-9, 0) * (np.arange(THRESHOLDS) > 0)
        taken = confidence >= thresholds[:, None]
        return Trial(thresholds, taken.sum(axis=1), (taken & ~correct).sum(axis=1), len(correct))

    def certified(self, target: float) -> int | None:
        """Return the index of the passing threshold that accepts the most items, or None."""
        passing = (self.accepted > 0) & (bdtr(self.wrong, self.accepted, target) <= self.level)
        return int(passing.argmax()) if passing.any() else None

    def is_hopeless(self, target: float) -> bool:
        """Return whether more labels would not help: there are enough, and no threshold meets the target."""
        accepted, wrong = self.accepted[self.accepted > 0], self.wrong[self.accepted > 0]
        if (wrong < target * accepted).any():
            return False
        # With this many items, the top tenth would pass if it had no errors.
        enough = THRESHOLDS * math.ceil(math.log(self.level) / math.log1p(-target))
        return self.n >= enough or bool(len(accepted) and (bdtrc(wrong - 1, accepted, target) <= 0.05).all())

    def items_needed(self, target: float) -> int | None:
        """Return the number of test items with which a threshold would pass at the observed error rate.

        Return None unless that rate is clearly below the target: just below it, the count is mostly noise.
        """
        promising = (self.accepted > 0) & (bdtr(self.wrong, self.accepted, target) <= _PROMISING)
        accepted, wrong = self.accepted[promising], self.wrong[promising]
        for factor in np.geomspace(1.1, 10, 50):
            more = np.ceil(accepted * factor).astype(int)
            if (bdtr(np.ceil(wrong * more / accepted), more, target) <= self.level).any():
                return math.ceil(self.n * factor)
        return None


@dataclass(frozen=True, slots=True)
class Certificate:
    """What is certified for one language. The threshold is always on the method's confidence."""

    language: str
    status: Status
    n: int = 0
    threshold: float | None = None
    coverage: float | None = None
    risk: float | None = None
    labels_needed: int | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    """One language's trials, with and without the method. They serve for any target."""

    language: str
    calibrated: Trial
    raw: Trial  # it only decides the status, so that the guarantee rests on ten tests and not on twenty
    gains: bool  # whether the method clearly lowers the answer loss

    def among(self, calibrators: int) -> "Evidence":
        """Return the evidence for one of so many calibrators, among which these same items chose."""
        return replace(self, calibrated=replace(self.calibrated, level=LEVEL / calibrators))

    def certify(self, target: float) -> Certificate:
        """Return the status at this target error rate, with the method's threshold."""
        code, trial, raw_passes = self.language, self.calibrated, self.raw.certified(target) is not None
        if (chosen := trial.certified(target)) is None:
            if trial.is_hopeless(target) and (raw_passes or self.raw.is_hopeless(target)):
                return Certificate(code, Status.UNUSABLE, trial.n)
            needed = trial.items_needed(target)
            return Certificate(code, Status.TOO_LITTLE, trial.n, labels_needed=needed and 2 * needed)
        return Certificate(
            code,
            Status.AS_IT_IS if raw_passes and not self.gains else Status.CALIBRATED,
            trial.n,
            threshold=float(trial.thresholds[chosen]),
            coverage=trial.accepted[chosen] / trial.n,
            risk=trial.wrong[chosen] / trial.accepted[chosen],
        )


def certify(evidence: Mapping[str, Evidence | None], target: float) -> list[Certificate]:
    """Return a certificate for each language."""
    if not 0 < target < 1:
        raise InputError(f"{setting('target')} is an error rate, and must lie between 0 and 1, such as 0.2.")
    return [
        trials.certify(target) if trials else Certificate(code, Status.TOO_LITTLE)
        for code, trials in evidence.items()
    ]


@dataclass(frozen=True, slots=True)
class HalfFit:
    """A method that was fitted on half of the questions, with its predictions for both halves."""

    method: CalibrationMethod
    train: Trajectories
    train_confidence: NDArray  # the method's confidences on the fitting half
    test: CrossFit  # the predictions of the method and of the final layer on the other half

    @property
    def constants(self) -> dict[str, float]:
        """The one confidence of each language in which the method gives all answers about the same."""
        stated = {code: self.train_confidence[rows] for code, rows in self.train.slices.items()}
        return {
            code: float(own.mean()) for code, own in stated.items() if len(own) > 1 and np.ptp(own) < _FLAT
        }

    def evidence(self, scored: Trajectories) -> dict[str, Evidence | None]:
        """Return evidence for each language of `scored`, from the test half. None if a half lacks it."""
        test, name = self.test.only(scored), self.method.id
        test = test.only(test.data.take(test.data.without_repeats))  # a repeat is no new trial
        gains_in = Comparison(test).gains_in(name, "final") if len(test.data) else []

        def trial(code: str, fitted: NDArray, method: str) -> Trial:
            confidence, correct = (array[test.data.slices[code]] for array in test.outcomes(method))
            return Trial.run(fitted[self.train.slices[code]], confidence, correct)

        def evidence_in(code: str) -> Evidence | None:
            if code not in test.data.slices or code not in self.train.slices:
                return None
            raw = trial(code, self.train.confidence[:, -1], "final")
            return Evidence(code, trial(code, self.train_confidence, name), raw, gains=code in gains_in)

        return {code: evidence_in(code) for code in scored.languages}


def _recommend(train: Trajectories, fitting: Fitting, context: FitContext | None) -> str:
    """Return the method that cross-fitting on the fitting half recommends."""
    if train.n_questions < 2:
        return "final"
    names = [name for name in applicable(train) if not METHODS[name].needs_subject]
    fits = cross_fit(train, replace(fitting, folds=max(fitting.folds, 2)), context, names)
    return verdict.recommended(Comparison(fits))


def _fit(
    name: str, train: Trajectories, test: Trajectories, fitting: Fitting, context: FitContext | None
) -> tuple[CalibrationMethod, NDArray, Prediction]:
    """Return the fitted method, its confidences on `train` and its prediction for `test`. Cache slow ones."""
    cache = context.results if context and METHODS[name].slow else None
    key = (
        context.key("half", train, fitting, test.fingerprint, name, METHODS[name].version) if context else ""
    )
    if cache and (cached := cache.get([key]).get(key)):
        method = METHODS[name](fitting)
        method.params = json.loads(cached["params"].tobytes())
        return method, cached["seen"], Prediction(cached["confidence"], cached["answer"])
    method = Training(train, fitting, context).fit(name)
    train_confidence, test_prediction = method.apply(train).confidence, method.apply(test)
    if cache:
        params = np.frombuffer(json.dumps(method.params).encode(), dtype=np.uint8)
        cache.put(
            {
                key: {
                    "params": params,
                    "seen": train_confidence,
                    "confidence": test_prediction.confidence,
                    "answer": test_prediction.answer,
                }
            }
        )
    return method, train_confidence, test_prediction


def fit_half(
    train: Trajectories,
    test: Trajectories,
    fitting: Fitting,
    context: FitContext | None = None,
    name: str | None = None,
) -> HalfFit:
    """Fit the named method, or the one that the fitting half alone recommends."""
    if name is not None and name not in every_method():
        raise InputError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    name = name or _recommend(train, fitting, context)
    try:
        method, train_confidence, test_prediction = _fit(name, train, test, fitting, context)
    except UnavailableError as error:
        raise type(error)(f"The method {name} cannot be fitted on this run. {error.message}") from error
    return HalfFit(
        method,
        train,
        train_confidence,
        CrossFit(fitting, test, {"final": of_layer(test, -1), name: test_prediction}),
    )
