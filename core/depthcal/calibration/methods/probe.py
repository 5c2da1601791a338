"""A probe that predicts from a middle layer whether the final answer is right (after arXiv 2605.31220)."""

import warnings

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import sigmoid, thinned
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    Prediction,
    Selector,
    UnavailableError,
    head_inputs,
    need_side_files,
    rescored,
)
from depthcal.records.errors import setting
from depthcal.records.folds import question_ranks
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

DEPTHS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # relative depths of the layers that are tried
STRENGTHS = (1e-4, 1e-3, 1e-2)  # scikit-learn's C
FEWEST_QUESTIONS = 12
MOST_ITEMS = 20_000


def _train(states: NDArray, right: NDArray, strength: float) -> tuple[NDArray, float]:
    """Return the weights and the offset of a logistic regression on standardised states."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    if right.all() or not right.any():
        return np.zeros(states.shape[1]), float(np.log((right.sum() + 1) / ((~right).sum() + 1)))
    scaler = StandardScaler().fit(states)
    with warnings.catch_warnings(action="ignore"):  # the weakest penalty may not converge
        model = LogisticRegression(C=strength, tol=1e-3).fit(scaler.transform(states), right)
    weights = model.coef_[0] / scaler.scale_
    return weights, float(model.intercept_[0] - weights @ scaler.mean_)


class Probe(CalibrationMethod[JsonObject]):
    """One probe for all languages. A quarter of the fitting questions choose its layer and its penalty."""

    id = "probe"
    title = "Probe"
    summary = "Keeps the final answer, and predicts whether it is right from a middle layer's state."
    uses_layers = slow = reads_states = True

    @override
    def check(self, data: Trajectories) -> None:
        need_side_files(data)
        super().check(data)

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        if data.n_questions < FEWEST_QUESTIONS:
            raise UnavailableError(f"It needs more questions to train on. Raise {setting('limit')}.")
        data = data.take(thinned(len(data), MOST_ITEMS))
        right, validation = data.correct[:, -1], question_ranks(data, self.fitting.seed + 1) % 4 == 0
        losses = {}
        for layer in sorted({min(int(depth * data.layers), max(data.layers - 2, 0)) for depth in DEPTHS}):
            states = head_inputs(data, layer)
            for strength in STRENGTHS:
                weights, offset = _train(states[~validation], right[~validation], strength)
                errors = sigmoid(states[validation] @ weights + offset) - right[validation]
                losses[layer, strength] = (errors**2).mean()
        layer, strength = min(losses, key=losses.__getitem__)
        weights, offset = _train(head_inputs(data, layer), right, strength)
        self.params = {ANY: {"layer": layer, "C": strength, "weights": weights.tolist(), "offset": offset}}

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        return rescored(
            data, sigmoid(head_inputs(data, params["layer"]) @ params["weights"] + params["offset"])
        )
