"""A layer's answer, read from where its heads look."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from depthcal.calibration.fitting import heads
from depthcal.calibration.fitting.arrays import about_mean, padding, thinned
from depthcal.calibration.fitting.letters import letter_bias, without_bias
from depthcal.calibration.fitting.logistic import fit_logit
from depthcal.calibration.lenses.base import MEASURE_IN_FULL, FittedLens, Parameters, lacks_side_files
from depthcal.calibration.lenses.centred import item_weights
from depthcal.records.errors import InputError, setting
from depthcal.records.results import PLACES
from depthcal.records.runs import RunInfo
from depthcal.records.trajectories import Trajectories

PENALTY = 100.0  # on standardised features
MOST_ITEMS = 10_000
_ANY = "*"


def _features(data: Trajectories, layer: int) -> NDArray:
    assert data.activations is not None
    return heads.by_option(data.activations.files.attention(data.row, [layer]), data.n_options)


def _centred_answer(data: Trajectories, weights: NDArray) -> NDArray:
    """The last layer's answer once its letter bias is taken off."""
    final = about_mean(data.option_logprobs[:, -1])
    scores = [without_bias(final[at], letter_bias(final[at], weights[at])) for at in data.slices.values()]
    return np.concatenate(scores).argmax(axis=1)


def _centred_features(data: Trajectories, layer: int, weights: NDArray) -> tuple[NDArray, dict[str, NDArray]]:
    """A layer's features without each language's position bias, and those biases."""
    features, biases = _features(data, layer), {}
    for code, at in data.slices.items():
        biases[code] = heads.position_bias(features[at], data.n_options[at], weights[at])
        features[at] = heads.without_position_bias(features[at], data.n_options[at], biases[code])
    return features, biases


class Attention(FittedLens):
    """A conditional logit from a layer's attention to the options to the last layer's centred answer."""

    id = "attention"
    summary = "Each layer's answer is read from the options that its attention heads look at."
    slow = True

    @override
    def lacks(self, info: RunInfo) -> str | None:
        if lacking := super().lacks(info) or lacks_side_files(info, "the model's attention"):
            return lacking
        if info.state_form == "head":
            return f"An earlier depthcal measured it, and recorded no attention. {MEASURE_IN_FULL}"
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
        # Only the score that a position's bias adds is kept: (layers, options) a language.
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
        """(items, layers, heads): the option that each single head looks at most, beyond its habit.

        Of an option's places, a head is read at the one where it agrees most with the last layer.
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
