"""Pool each language's good layers, keep the final answer, and recalibrate.

In the manner of LACE (arXiv 2510.03136).
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import pick, softmax
from depthcal.calibration.fitting.logistic import fit_isotonic, fit_temperature
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    Prediction,
    Selector,
    as_choices,
    need_one_answer,
    rescored,
)
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

ISOTONIC_FROM = 1000  # items; with fewer, an isotonic map overfits and a temperature is used


def _pooled(data: Trajectories, layers: list[int]) -> tuple[NDArray, NDArray, NDArray]:
    """Return the (items, choices) log of these layers' mean probability, the final choice and the target."""
    logprobs, chosen, target = as_choices(data, layers)
    if len(layers) == 1:
        return logprobs[:, 0].astype(float), chosen, target
    largest = np.nan_to_num(logprobs.max(axis=1), neginf=0).astype(float)
    with np.errstate(divide="ignore"):  # an option that does not exist keeps its -inf
        return largest + np.log(np.exp(logprobs - largest[:, None]).mean(axis=1)), chosen, target


class LayerEnsemble(CalibrationMethod[JsonObject]):
    """The mean probability over the good layers and the last, under a temperature or an isotonic map."""

    id = "layer-ensemble"
    title = "Layer ensemble"
    summary = "Pools each language's good layers, keeps the final answer, and recalibrates."
    uses_layers = True

    @override
    def check(self, data: Trajectories) -> None:
        super().check(data)
        need_one_answer(data)

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        parts = dict(data.by_language()) | {ANY: data}
        for code, choice in select(replace(self.fitting, scope="language", answer="keep")).items():
            if code == ANY and not self.meets_other_languages:
                continue
            part, layers = parts[code], [*choice.good, data.layers - 1]
            pooled, chosen, target = _pooled(part, layers)
            self.params[code] = {"layers": layers} | (
                {"map": fit_isotonic(np.exp(pick(pooled, chosen)), part.correct[:, -1])}
                if len(part) >= ISOTONIC_FROM
                else {"temperature": fit_temperature(pooled, target)}
            )

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        pooled, chosen, _ = _pooled(data, params["layers"])
        if "map" in params:
            return rescored(data, np.interp(np.exp(pick(pooled, chosen)), *params["map"]))
        return rescored(data, pick(softmax(pooled / params["temperature"]), chosen))
