"""The final layer without its letter bias: the control for what other layers add."""

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import pick, softmax
from depthcal.calibration.fitting.letters import balancing_weights, is_unbalanced, letter_bias, without_bias
from depthcal.calibration.fitting.logistic import fit_temperature
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    Prediction,
    Selector,
    from_options,
    keeps_answer,
    need_options,
)
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

_SHARES = (0, 0.25, 0.5, 0.75, 1)


def fair_weights(data: Trajectories) -> NDArray | None:
    """Return (items,) weights that balance the gold letters, or None if they are balanced already."""
    return balancing_weights(data.gold, data.n_options) if is_unbalanced(data.gold, data.n_options) else None


def useful_share(logprobs: NDArray, bias: NDArray, gold: NDArray) -> float:
    """Return the share of the bias to remove. A bias towards a letter that is often right is useful."""

    def log_loss(share: float) -> float:
        scores = logprobs - share * bias
        return -np.log(pick(softmax(scores / fit_temperature(scores, gold)), gold) + 1e-12).mean()

    return min(_SHARES, key=log_loss)


class Debiased(CalibrationMethod[JsonObject]):
    """A method that subtracts each letter's mean log-probability in the language, then fits a temperature."""

    id = "debiased"
    title = "Debiased letters"
    summary = "Removes the final layer's liking for certain letters, then fits a temperature."
    learns_options = True
    version = 2

    @override
    def check(self, data: Trajectories) -> None:
        need_options(data)

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        def fit_one(part: Trajectories) -> JsonObject:
            logprobs, weights = part.option_logprobs[:, -1], fair_weights(part)
            bias = letter_bias(logprobs, weights)
            if weights is not None:
                bias *= useful_share(logprobs, bias, part.gold)
            temperature = fit_temperature(logprobs - bias, part.gold)
            return {"bias": bias.tolist(), "temperature": temperature, "balanced": weights is None}

        self.fit_each(data, fit_one)

    @override
    def adapt(self, unlabelled: Trajectories) -> None:
        if self.params[ANY]["balanced"]:  # otherwise an unweighted mean would remove real signal
            for code, part in unlabelled.by_language():
                self.params[code] = self.params[ANY] | {
                    "bias": letter_bias(part.option_logprobs[:, -1]).tolist()
                }

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        scores = without_bias(data.option_logprobs[:, -1], params["bias"]) / params["temperature"]
        return from_options(data, softmax(scores), keep=keeps_answer(data, self.fitting))
