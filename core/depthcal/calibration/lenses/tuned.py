"""A tuned lens (arXiv 2303.08112) for the answer position alone. It needs the states, and no model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import about_mean, padding, thinned
from depthcal.calibration.lenses.base import FittedLens, Parameters, lacks_side_files
from depthcal.records.errors import InputError, setting
from depthcal.records.overriding import override
from depthcal.records.runs import RunInfo
from depthcal.records.trajectories import Trajectories

PENALTY = 0.3  # times the width, on standardised states
MOST_ITEMS = 20_000
_WIDEST_SCORE = 30  # an option that is all but ruled out must not dominate the fit


def _states(data: Trajectories, layer: int) -> NDArray:
    """Return one layer's (items, width) hidden states."""
    assert data.activations is not None
    return data.activations.head_inputs(data.row, layer)


class Tuned(FittedLens):
    """A ridge regression from each layer's state to the last layer's option log-probabilities."""

    id = "tuned"
    summary = "Each layer's state is read by a linear map that was fitted to predict the last layer."
    slow = True

    @override
    def lacks(self, info: RunInfo) -> str | None:
        return super().lacks(info) or lacks_side_files(info, "hidden states")

    @override
    def check(self, data: Trajectories) -> None:
        super().check(data)
        if not data.has_states:
            raise InputError(
                "The tuned lens reads hidden states, and this run's were not kept. Repeat its `depthcal run` "
                f"with {setting('states', 'all')}."
            )

    @override
    def fit(self, data: Trajectories, labelled: Sequence[str]) -> Parameters:
        from sklearn.linear_model import Ridge
        from sklearn.preprocessing import StandardScaler

        data = data.take(thinned(len(data), MOST_ITEMS))
        final = about_mean(data.option_logprobs[:, -1])
        target = np.where(np.isfinite(final), final, 0).clip(-_WIDEST_SCORE, _WIDEST_SCORE)
        weights, offsets = [], []
        for layer in range(data.layers - 1):
            states = _states(data, layer)
            scaler = StandardScaler().fit(states)
            ridge = Ridge(alpha=PENALTY * states.shape[1]).fit(scaler.transform(states), target)
            weights.append(ridge.coef_ / scaler.scale_)
            offsets.append(ridge.intercept_ - weights[-1] @ scaler.mean_)
        return {"weights": np.array(weights), "offsets": np.array(offsets)}

    @override
    def scores(self, data: Trajectories, parameters: Parameters) -> NDArray:
        scores: NDArray = np.zeros(data.option_logprobs.shape, dtype=np.float32)
        known = min(scores.shape[-1], parameters["offsets"].shape[-1])
        for layer, (weights, offsets) in enumerate(
            zip(parameters["weights"], parameters["offsets"], strict=True)
        ):
            scores[:, layer, :known] = (_states(data, layer) @ weights.T + offsets)[:, :known]
        return scores + padding(data.n_options, scores.shape[-1])[:, None].astype(np.float32)
