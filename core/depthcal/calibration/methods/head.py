"""The paper's method 6: a new linear head, trained on the best layer's hidden states."""

import warnings

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import softmax, thinned
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    Prediction,
    Selector,
    UnavailableError,
    from_options,
    head_inputs,
    keeps_answer,
    need_side_files,
)
from depthcal.records.errors import setting
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.questions import LETTERS
from depthcal.records.trajectories import Trajectories

STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1)  # scikit-learn's C, chosen by inner cross-validation
INNER_FOLDS = 3
MOST_ITEMS = 20_000  # beyond this, more items cost memory and change little
_NEVER = -30.0  # the score of a letter that was never right in the fitting data


def _train(data: Trajectories, layer: int) -> JsonObject:
    """Fit a linear classifier from a layer's states to the gold letter, and return its parameters."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, GroupKFold
    from sklearn.preprocessing import StandardScaler

    data = data.take(thinned(len(data), MOST_ITEMS))
    states = head_inputs(data, layer)
    letters = np.unique(data.gold)
    if len(letters) < 2 or len(np.unique(data.question)) < 4 * INNER_FOLDS:
        raise UnavailableError(f"It needs more questions to train on. Raise {setting('limit')}.")

    def likelihood(model: LogisticRegression, features: NDArray, gold: NDArray) -> float:
        right = (model.predict_proba(features) * (model.classes_ == gold[:, None])).sum(axis=1)
        return float(np.log(right + 1e-9).mean())

    scaler = StandardScaler().fit(states)
    search = GridSearchCV(
        LogisticRegression(max_iter=200), {"C": STRENGTHS}, scoring=likelihood, cv=GroupKFold(INNER_FOLDS)
    )
    with warnings.catch_warnings(action="ignore"):  # the weakest penalty may not converge
        model = search.fit(scaler.transform(states), data.gold, groups=data.question).best_estimator_
    # With two classes scikit-learn scores only the second.
    scored = letters[-len(model.coef_) :]
    weights, offsets = (np.zeros((letters.max() + 1, states.shape[1])), np.full(letters.max() + 1, _NEVER))
    offsets[letters] = 0
    weights[scored] = model.coef_ / scaler.scale_
    offsets[scored] = model.intercept_ - weights[scored] @ scaler.mean_
    return {"layer": layer, "C": model.C, "weights": weights.tolist(), "offsets": offsets.tolist()}


class Head(CalibrationMethod[JsonObject]):
    """softmax(W h_b), with W trained by cross-entropy on standardised states."""

    id = "head"
    title = "Trained head"
    summary = "Trains a new linear classifier on the best layer's hidden states."
    uses_layers = in_paper = slow = reads_states = learns_options = True

    @override
    def check(self, data: Trajectories) -> None:
        need_side_files(data)
        super().check(data)

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        self.params = {
            code: _train(data if code == ANY else data.only([code]), choice.best)
            for code, choice in select(self.fitting).items()
        }

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        scores = np.full((len(data), len(LETTERS)), _NEVER)
        trained = head_inputs(data, params["layer"]) @ np.array(params["weights"]).T + params["offsets"]
        scores[:, : trained.shape[1]] = trained
        scores[np.arange(len(LETTERS)) >= data.n_options[:, None]] = -np.inf
        return from_options(data, softmax(scores), keep=keeps_answer(data, self.fitting))
