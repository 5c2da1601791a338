"""Methods that use the final layer alone. The layers must beat these to be worth anything."""

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import log_odds, pick, sigmoid, softmax
from depthcal.calibration.fitting.logistic import fit_binary, fit_isotonic, fit_temperature
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    Prediction,
    Selector,
    as_choices,
    of_layer,
    rescored,
)
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

SUBJECT_PENALTY = 0.5


class Final(CalibrationMethod[None]):
    """The final layer's probabilities p_L, unchanged."""

    id = "final"
    title = "Final layer"
    summary = "The model's own answer and confidence."
    can_memorise = False
    in_paper = True

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        self.params = {ANY: None}

    @override
    def apply_to(self, data: Trajectories, params: None) -> Prediction:
        return of_layer(data, -1)


class BaseRate(CalibrationMethod[float]):
    """The control that every useful confidence must beat."""

    id = "base-rate"
    title = "Base rate"
    summary = "Always states the language's accuracy. Its ECE is near 0, and it is useless."
    can_memorise = False

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        self.fit_each(data, lambda part: float(part.correct[:, -1].mean()))

    @override
    def apply_to(self, data: Trajectories, params: float) -> Prediction:
        return rescored(data, np.full(len(data), params))


def final_temperature(data: Trajectories) -> float:
    """Return the temperature fitted to the final layer of these items."""
    logprobs, _, target = as_choices(data, [-1])
    return fit_temperature(logprobs[:, 0], target)


class Temperature(CalibrationMethod[float]):
    """Logits divided by T. A confidence c that is not over options becomes sigmoid(logit(c) / T)."""

    id = "temperature"
    title = "Temperature"
    summary = "Softens or sharpens the final layer by one factor for all languages."
    can_memorise = False

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        self.params = {ANY: final_temperature(data)}

    @override
    def apply_to(self, data: Trajectories, params: float) -> Prediction:
        logprobs, chosen, _ = as_choices(data, [-1])
        return rescored(data, pick(softmax(logprobs[:, 0] / params), chosen))


class TemperaturePerLanguage(Temperature):
    """The reference against which savings are stated."""

    id = "temperature-per-language"
    title = "Temperature per language"
    summary = "Softens or sharpens the final layer by one factor for each language."

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        self.fit_each(data, final_temperature)


class PlattPerLanguage(CalibrationMethod[list[float]]):
    """Platt scaling of the final confidence c: sigmoid(a * logit(c) + b)."""

    id = "platt-per-language"
    title = "Platt per language"
    summary = "Fits a slope and an offset on the log-odds of the final confidence, per language."
    can_memorise = False

    @staticmethod
    def _features(data: Trajectories) -> NDArray:
        return np.column_stack([log_odds(data.confidence[:, -1]), np.ones(len(data))])

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        def fit_one(part: Trajectories) -> list[float]:
            # The slight penalty only keeps the fit finite when all are right or all wrong.
            return fit_binary(self._features(part), part.correct[:, -1], 0.01, np.zeros(2)).tolist()

        self.fit_each(data, fit_one)

    @override
    def apply_to(self, data: Trajectories, params: list[float]) -> Prediction:
        return rescored(data, sigmoid(self._features(data) @ params))


class PlattPerSubject(CalibrationMethod[JsonObject]):
    """The fair baseline for layers that only re-score an answer.

    Such layers can tell what kind of question was asked, and some kinds are answered far better than
    others. A gain from that is no gain from looking inside, so this baseline is given the subject.
    """

    id = "platt-per-subject"
    title = "Platt per subject"
    summary = "Platt per language, with an offset for each kind of question."
    needs_subject = True

    @classmethod
    @override
    def applies_to(cls, data: Trajectories) -> bool:
        return data.same_answer and data.layers > 1 and len(set(data.subject)) > 1

    @staticmethod
    def _features(data: Trajectories, subjects: list[str]) -> NDArray:
        kinds = data.subject[:, None] == np.array(subjects, dtype=object)
        return np.column_stack([log_odds(data.confidence[:, -1]), np.ones(len(data)), kinds])

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        def fit_one(part: Trajectories) -> JsonObject:
            subjects = sorted(set(part.subject))
            penalty = np.array([0.01, 0.01, *[SUBJECT_PENALTY] * len(subjects)])
            weights = fit_binary(self._features(part, subjects), part.correct[:, -1], penalty, 0 * penalty)
            return {"subjects": subjects, "weights": weights.tolist()}

        self.fit_each(data, fit_one)

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        return rescored(data, sigmoid(self._features(data, params["subjects"]) @ params["weights"]))


class Isotonic(CalibrationMethod[list[list[float]]]):
    """Isotonic regression on the final confidence. The parameters are the knots of the map."""

    id = "isotonic"
    title = "Isotonic"
    summary = "Fits one rising map from the final confidence to accuracy."

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        self.params = {ANY: fit_isotonic(data.confidence[:, -1], data.correct[:, -1])}

    @override
    def apply_to(self, data: Trajectories, params: list[list[float]]) -> Prediction:
        return rescored(data, np.interp(data.confidence[:, -1], params[0], params[1]))
