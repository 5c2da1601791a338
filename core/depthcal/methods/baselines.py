"""Methods that use the final layer alone. The layers must beat these to be worth anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from depthcal.methods.base import (
    ANY,
    Method,
    Prediction,
    Selector,
    as_choices,
    from_options,
    keeps_answer,
    log_odds,
    need_options,
    of_layer,
    pick,
    rescored,
    softmax,
)
from depthcal.methods.fitting import fit_binary, fit_isotonic, fit_temperature
from depthcal.trajectories import Trajectories


class Final(Method):
    id = "final"
    title = "Final layer"
    summary = "The model's own answer and confidence."
    in_paper = True

    def fit(self, data: Trajectories, select: Selector) -> None:
        self.params = {ANY: None}

    def apply_to(self, data: Trajectories, params: None) -> Prediction:
        return of_layer(data, -1)


class BaseRate(Method):
    id = "base-rate"
    title = "Base rate"
    summary = "Always states the language's accuracy. Its ECE is near 0, and it is useless."

    def fit(self, data: Trajectories, select: Selector) -> None:
        self.fit_each(data, lambda part: float(part.correct[:, -1].mean()))

    def apply_to(self, data: Trajectories, params: float) -> Prediction:
        return rescored(data, np.full(len(data), params))


def _temperature(data: Trajectories) -> float:
    logprobs, _, target = as_choices(data, [-1])
    return fit_temperature(logprobs[:, 0], target)


class Temperature(Method):
    id = "temperature"
    title = "Temperature"
    summary = "Softens or sharpens the final layer by one factor for all languages."

    def fit(self, data: Trajectories, select: Selector) -> None:
        self.params = {ANY: _temperature(data)}

    def apply_to(self, data: Trajectories, params: float) -> Prediction:
        logprobs, chosen, _ = as_choices(data, [-1])
        return rescored(data, pick(softmax(logprobs[:, 0] / params), chosen))


class TemperaturePerLanguage(Temperature):
    id = "temperature-per-language"
    title = "Temperature per language"
    summary = "Softens or sharpens the final layer by one factor for each language."

    def fit(self, data: Trajectories, select: Selector) -> None:
        self.fit_each(data, _temperature)


class PlattPerLanguage(Method):
    id = "platt-per-language"
    title = "Platt per language"
    summary = "Fits a slope and an offset on the log-odds of the final confidence, per language."

    @staticmethod
    def _features(data: Trajectories) -> NDArray:
        return np.column_stack([log_odds(data.confidence[:, -1]), np.ones(len(data))])

    def fit(self, data: Trajectories, select: Selector) -> None:
        def fit_one(part: Trajectories) -> list[float]:
            # The slight penalty only keeps the fit finite when all are right or all wrong.
            return fit_binary(self._features(part), part.correct[:, -1], 0.01, np.zeros(2)).tolist()

        self.fit_each(data, fit_one)

    def apply_to(self, data: Trajectories, params: list[float]) -> Prediction:
        return rescored(data, expit(self._features(data) @ params))


class Isotonic(Method):
    id = "isotonic"
    title = "Isotonic"
    summary = "Fits one rising map from the final confidence to accuracy."

    def fit(self, data: Trajectories, select: Selector) -> None:
        self.params = {ANY: fit_isotonic(data.confidence[:, -1], data.correct[:, -1])}

    def apply_to(self, data: Trajectories, params: list[list[float]]) -> Prediction:
        return rescored(data, np.interp(data.confidence[:, -1], params[0], params[1]))


def letter_bias(logprobs: NDArray) -> NDArray:
    """Each letter's mean log-probability, over the items that have that letter."""
    exists = np.isfinite(logprobs)
    counts = exists.sum(axis=0)
    means = np.where(exists, logprobs, 0).sum(axis=0, dtype=float) / np.maximum(counts, 1)
    typical = means.sum(axis=-1, keepdims=True) / (counts > 0).sum(axis=-1, keepdims=True)
    return np.where(counts > 0, means - typical, 0)


def without_bias(logprobs: NDArray, bias: Any) -> NDArray:
    """A letter that the fitting data never had is taken to be unbiased."""
    bias, fitted = np.asarray(bias), np.zeros(logprobs.shape[1:])
    shared = min(bias.shape[-1], logprobs.shape[-1])
    fitted[..., :shared] = bias[..., :shared]
    return logprobs - fitted


class Debiased(Method):
    id = "debiased"
    title = "Debiased letters"
    summary = "Removes the final layer's liking for certain letters, then fits a temperature."

    def check(self, data: Trajectories) -> None:
        need_options(data)

    def fit(self, data: Trajectories, select: Selector) -> None:
        def fit_one(part: Trajectories) -> dict[str, Any]:
            logprobs = part.option_logprobs[:, -1]
            bias = letter_bias(logprobs)
            return {"bias": bias.tolist(), "temperature": fit_temperature(logprobs - bias, part.gold)}

        self.fit_each(data, fit_one)

    def apply_to(self, data: Trajectories, params: dict[str, Any]) -> Prediction:
        scores = without_bias(data.option_logprobs[:, -1], params["bias"]) / params["temperature"]
        return from_options(data, softmax(scores), keep=keeps_answer(data, self.settings))
