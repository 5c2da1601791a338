"""The centred lens removes each layer's letter bias, as in batch calibration (arXiv 2309.17249)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import about_mean
from depthcal.calibration.fitting.letters import balancing_weights, letter_bias, without_bias
from depthcal.calibration.lenses.base import FEWEST_QUESTIONS, FittedLens, Parameters
from depthcal.records.errors import InputError
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

_ANY = "*"


def item_weights(data: Trajectories, labelled: Sequence[str]) -> NDArray:
    """Return (items,) weights under which every gold letter counts equally.

    Without them, centring would remove real signal from a file whose answer is mostly A. This is the
    only use of labels in any lens. Languages outside `labelled` get equal weights.
    """
    weights = [
        balancing_weights(part.gold, part.n_options) if code in labelled else np.ones(len(part))
        for code, part in data.by_language()
    ]
    return np.concatenate(weights)


class Centred(FittedLens):
    """A lens that subtracts each letter's mean log-probability, per language and layer."""

    id = "centred"
    summary = "Each layer's liking for certain letters is taken off, so that what it knows shows."

    @override
    def check(self, data: Trajectories) -> None:
        super().check(data)
        if len(np.unique(data.gold)) < 2:
            raise InputError(
                "The centred lens cannot tell a liking for a letter from knowledge when one letter is always "
                "right. Shuffle the options, and measure again."
            )

    @override
    def fit(self, data: Trajectories, labelled: Sequence[str]) -> Parameters:
        scores, weights = about_mean(data.option_logprobs), item_weights(data, labelled)
        biases = {code: letter_bias(scores[rows], weights[rows]) for code, rows in data.slices.items()}
        sizes = {code: rows.stop - rows.start for code, rows in data.slices.items()}
        overall = np.average(list(biases.values()), axis=0, weights=list(sizes.values()))
        # A language with very few items falls back on the mean over all languages.
        reliable = {code: bias for code, bias in biases.items() if sizes[code] >= FEWEST_QUESTIONS / 2}
        return reliable | {_ANY: overall}

    @override
    def scores(self, data: Trajectories, parameters: Parameters) -> NDArray:
        bias = parameters.get(data.languages[0], parameters[_ANY])
        return without_bias(data.option_logprobs, bias).astype(np.float32)
