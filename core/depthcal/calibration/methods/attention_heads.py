"""Score each option from the attention that the answer position pays to it (after arXiv 2410.02343).

A conditional logit weighs `stack`'s score of an option beside every head's log-attention to four places
of it. Few of the thousands of features matter, so each is scaled by how well it points at the right option
on its own, and the ridge penalty then holds the others near zero.
"""

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting import heads
from depthcal.calibration.fitting.arrays import about_mean, padding, pick, softmax, thinned
from depthcal.calibration.fitting.letters import without_bias
from depthcal.calibration.fitting.logistic import fit_temperature, fit_wide_logit
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    Prediction,
    Selector,
    UnavailableError,
    from_options,
    keeps_answer,
    need_side_files,
)
from depthcal.calibration.methods.debiased import fair_weights
from depthcal.calibration.methods.stack import Stack
from depthcal.records.errors import setting
from depthcal.records.folds import question_ranks
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

PENALTIES = (1e6, 1e4, 3e3, 1e3)  # chosen by inner cross-validation; the first all but ignores the heads
STACK_PENALTY = 1.0
INNER_FOLDS = 3
FEWEST_QUESTIONS = 12
MOST_ITEMS = 6_000  # about 400 MB of features for a model of 8 billion parameters
_ITEMS_AT_ONCE = 1_000


def _require_attention(data: Trajectories) -> None:
    if not data.has_attention:
        raise UnavailableError(
            "It needs the attention to the options, and this run has none. Repeat its `depthcal run` "
            f"command with {setting('states', 'all')}."
        )


def _attention(data: Trajectories) -> NDArray:
    """Return the (items, options, features) attention of all layers and heads."""
    _require_attention(data)
    assert data.activations is not None
    return heads.by_option(data.activations.attention(data.row, range(data.layers)), data.n_options)


def _regularisation_path(
    features: NDArray, gold: NDArray, pad: NDArray, penalties: tuple[float, ...]
) -> list[NDArray]:
    """Return the weights under each penalty. Feature 0 is `stack`'s score; the rest are standardised."""
    skill = np.abs(pick(features.swapaxes(1, 2), gold).mean(axis=0))[1:]
    scale = np.concatenate([[1], skill / (np.sqrt((skill**2).mean()) + 1e-9)]).astype(np.float32)
    scaled, weights, path = features * scale, None, []
    for penalty in penalties:
        per_feature = np.concatenate([[STACK_PENALTY], np.full(len(skill), penalty)])
        weights = fit_wide_logit(scaled, gold, per_feature, pad, start=weights)
        path.append(weights * scale)
    return path


def _fit_weights(features: NDArray, gold: NDArray, pad: NDArray, fold: NDArray) -> tuple[NDArray, float]:
    """Return the weights and their penalty. Inner folds choose the penalty and the weights' temperature."""
    held_out = np.zeros((len(PENALTIES), *pad.shape))
    for test in (fold == number for number in np.unique(fold)):
        path = _regularisation_path(features[~test], gold[~test], pad[~test], PENALTIES)
        held_out[:, test] = np.moveaxis(features[test] @ np.array(path, np.float32).T, -1, 0) + pad[test]
    temperatures = [fit_temperature(scores, gold) for scores in held_out]
    losses = [
        -np.log(pick(softmax(scores / temperature), gold) + 1e-12).mean()
        for scores, temperature in zip(held_out, temperatures, strict=True)
    ]
    best = int(np.argmin(losses))
    return _regularisation_path(features, gold, pad, PENALTIES[: best + 1])[-1] / temperatures[
        best
    ], PENALTIES[best]


class AttentionHeads(CalibrationMethod[JsonObject]):
    """A conditional logit on attention and `stack`'s score.

    The weights are shared, under `ANY`. Each language has its own `stack` and position bias.
    """

    id = "attention-heads"
    title = "Attention heads"
    summary = "Scores each option from the attention that every head pays to it, beside the stack's score."
    learns_options = True
    uses_layers = slow = True

    @override
    def check(self, data: Trajectories) -> None:
        need_side_files(data)
        super().check(data)

    @override
    def require_side_files(self, data: Trajectories) -> None:
        _require_attention(data)

    def _stack_scores(self, data: Trajectories, params: JsonObject) -> NDArray:
        """Return `stack`'s centred (items, options) scores, with 0 for options that do not exist."""
        scores = about_mean(Stack(self.fitting).option_scores(data, params))
        return np.where(np.isfinite(scores), scores, 0).astype(np.float32)

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        if data.n_questions < FEWEST_QUESTIONS:
            raise UnavailableError(f"It needs more questions to train on. Raise {setting('limit')}.")
        stack = Stack(self.fitting)
        stack.fit(data, select)
        data = data.take(thinned(len(data), MOST_ITEMS))

        parts, biases = [], {}
        for code, part in data.by_language():
            attention = _attention(part)
            biases[code] = heads.position_bias(attention, part.n_options, fair_weights(part))
            centred = heads.without_position_bias(attention, part.n_options, biases[code])
            parts.append(np.dstack([self._stack_scores(part, stack.params[code]), centred]))
        features = np.concatenate(parts)
        spread = np.sqrt((features**2).mean(axis=(0, 1))) + 1e-3
        spread[0] = 1
        features /= spread

        fold = question_ranks(data, self.fitting.seed + 1) % INNER_FOLDS
        weights, penalty = _fit_weights(features, data.gold, padding(data.n_options, features.shape[1]), fold)
        weights /= spread
        biases[ANY] = np.mean(list(biases.values()), axis=0)
        self.params = {
            code: {"stack": stack.params[code], "bias": (bias @ weights[1:]).tolist()}
            for code, bias in biases.items()
        }
        self.params[ANY] |= {"penalty": penalty, "stack weight": weights[0], "weights": weights[1:].tolist()}

    def _attention_scores(self, data: Trajectories) -> NDArray:
        """Return (items, options) scores, before the language's position bias is removed."""
        weights = np.array(self.params[ANY]["weights"], dtype=np.float32)
        starts = range(0, len(data), _ITEMS_AT_ONCE)
        return np.concatenate(
            [_attention(data.take(slice(start, start + _ITEMS_AT_ONCE))) @ weights for start in starts]
        )

    @override
    def adapt(self, unlabelled: Trajectories) -> None:
        stack = Stack(self.fitting)
        stack.params = {ANY: self.params[ANY]["stack"]}
        stack.adapt(unlabelled)
        for code, part in unlabelled.by_language():
            bias = heads.position_bias(self._attention_scores(part)[..., None], part.n_options)[:, 0]
            self.params[code] = {"stack": stack.params[code], "bias": bias.tolist()}

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        scores = without_bias(self._attention_scores(data), params["bias"])
        scores += self.params[ANY]["stack weight"] * self._stack_scores(data, params["stack"])
        scores += padding(data.n_options, scores.shape[1])
        return from_options(data, softmax(scores), keep=keeps_answer(data, self.fitting))
