"""The attention lens: a layer's answer is read from the options that its heads attend to."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting import heads
from depthcal.calibration.fitting.arrays import about_mean, padding, thinned
from depthcal.calibration.fitting.letters import letter_bias, without_bias
from depthcal.calibration.fitting.logistic import fit_logit
from depthcal.calibration.lenses.base import REPEAT_THE_RUN, FittedLens, Parameters, lacks_side_files
from depthcal.calibration.lenses.centred import item_weights
from depthcal.records.errors import InputError, setting
from depthcal.records.overriding import override
from depthcal.records.results import PLACES
from depthcal.records.runs import RunInfo
from depthcal.records.trajectories import Trajectories

PENALTY = 100.0  # on standardised features
MOST_ITEMS = 10_000
_ANY = "*"


def _features(data: Trajectories, layer: int) -> NDArray:
    """Return one layer's (items, options, features) attention to the options."""
    assert data.activations is not None
    return heads.by_option(data.activations.attention(data.row, [layer]), data.n_options)


def _centred_answer(data: Trajectories, weights: NDArray) -> NDArray:
    """Return the last layer's (items,) answers after its letter bias is removed."""
    final = about_mean(data.option_logprobs[:, -1])
    scores = [
        without_bias(final[rows], letter_bias(final[rows], weights[rows])) for rows in data.slices.values()
    ]
    return np.concatenate(scores).argmax(axis=1)


def _centred_features(data: Trajectories, layer: int, weights: NDArray) -> tuple[NDArray, dict[str, NDArray]]:
    """Return a layer's features without each language's position bias, and those biases by language."""
    features, biases = _features(data, layer), {}
    for code, rows in data.slices.items():
        biases[code] = heads.position_bias(features[rows], data.n_options[rows], weights[rows])
        features[rows] = heads.without_position_bias(features[rows], data.n_options[rows], biases[code])
    return features, biases


class Attention(FittedLens):
    """A conditional logit that predicts the last layer's debiased answer from a layer's attention."""

    id = "attention"
    summary = "Each layer's answer is read from the options that its attention heads look at."
    slow = True

    @override
    def lacks(self, info: RunInfo) -> str | None:
        if reason := super().lacks(info) or lacks_side_files(info, "the model's attention"):
            return reason
        if info.state_form == "head":
            return f"An earlier depthcal measured it, and recorded no attention. {REPEAT_THE_RUN}"
        if not info.model_info.heads:
            return "This model's attention could not be recorded. The other lenses do not need it."
        return None

    @override
    def check(self, data: Trajectories) -> None:
        super().check(data)
        if not data.has_attention:
            raise InputError(
                "The attention lens reads the attention to the options, and this run's was not kept. Repeat "
                f"its `depthcal run` with {setting('states', 'all')}."
            )

    @override
    def fit(self, data: Trajectories, labelled: Sequence[str]) -> Parameters:
        data = data.take(thinned(len(data), MOST_ITEMS))
        weights = item_weights(data, labelled)
        target, pad = _centred_answer(data, weights), padding(data.n_options, data.option_logprobs.shape[-1])
        slopes, biases = [], []
        for layer in range(data.layers - 1):
            features, bias = _centred_features(data, layer, weights)
            spread = np.sqrt((features**2).mean(axis=(0, 1))) + 1e-3
            slopes.append(fit_logit(features / spread, target, PENALTY, np.zeros(len(spread)), pad) / spread)
            biases.append(bias | {_ANY: np.mean(list(bias.values()), axis=0)})
        # Only the score that a position's bias adds is kept: (layers, options) per language.
        offsets = {
            f"bias {code}": np.array([bias[code] @ slope for bias, slope in zip(biases, slopes, strict=True)])
            for code in biases[0]
        }
        return offsets | {"slopes": np.array(slopes)}

    @override
    def scores(self, data: Trajectories, parameters: Parameters) -> NDArray:
        bias = parameters.get(f"bias {data.languages[0]}", parameters[f"bias {_ANY}"])
        early = np.stack(
            [_features(data, layer) @ slope for layer, slope in enumerate(parameters["slopes"])], 1
        )
        scores = np.pad(without_bias(early, bias), [(0, 0), (0, 1), (0, 0)])
        return (scores + padding(data.n_options, scores.shape[-1])[:, None]).astype(np.float32)

    def head_answers(self, data: Trajectories) -> NDArray:
        """Return the (items, layers, heads) option that each head attends to most, without position bias.

        Attention is recorded at several places of an option. Each head is read at the place where it
        agrees most with the last layer.
        """
        self.check(data)
        weights = item_weights(data, data.languages)
        final, pad = _centred_answer(data, weights), padding(data.n_options, data.option_logprobs.shape[-1])
        answers = []
        for layer in range(data.layers):
            features, _ = _centred_features(data, layer, weights)
            chosen = (features + pad[..., None]).argmax(axis=1).reshape(len(data), -1, len(PLACES))
            place = (chosen == final[:, None, None]).mean(axis=0).argmax(axis=1)
            answers.append(chosen[:, np.arange(len(place)), place].astype(np.uint8))
        return np.stack(answers, axis=1)
