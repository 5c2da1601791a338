"""The paper's methods 1 to 5. Each is a weighted mix of the best or good layers and the last.

In the formulas, p is a layer's probabilities and h its hidden state; b is the best layer and L the last.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration import metrics
from depthcal.calibration.fitting.arrays import softmax
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    NotApplicableError,
    Prediction,
    Selector,
    UnavailableError,
    as_choices,
    from_options,
    keeps_answer,
    kept_confidence,
    need_one_answer,
    of_layer,
    over_options,
    rescored,
)
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Mix, MixKind, Trajectories


def _canonical_mix(kind: MixKind, terms: Sequence[tuple[int, float]]) -> Mix:
    """Return the mix with repeated layers merged and zero weights dropped, so equal mixes compare equal."""
    totals: dict[int, float] = {}
    for layer, weight in sorted(terms):
        totals[layer] = round(totals.get(layer, 0) + weight, 12)
    totals = {layer: weight for layer, weight in totals.items() if weight} or {terms[0][0]: 0.0}
    return Mix(kind, tuple(totals), tuple(totals.values()))


def _weighted(mix: Mix, values: NDArray) -> NDArray:
    """Return the (items, options) weighted sum of (items, mixed layers, options) values."""
    return np.einsum("ilo,l->io", values, mix.weights, order="F")


def needs_head(data: Trajectories, mix: Mix) -> bool:
    """Return whether the mix must be computed from hidden states, with the model's head.

    A linear head turns a mix of states into the same mix of the stored log-probabilities, so those are
    enough, except under the vocabulary read-out.
    """
    if mix.weights == (1,) or not data.has_options:
        return False
    nonlinear = mix.kind == "hidden" and not data.linear
    return nonlinear or data.readout == "vocabulary"


class MixMethod(CalibrationMethod[JsonObject]):
    """A method that is a weighted mix of layers, optionally with a tuned strength."""

    uses_layers = in_paper = True
    kind: ClassVar[MixKind] = "prob"
    grid: ClassVar[tuple[float, ...]] = (0.0,)  # the strengths that are tried on validation data

    @classmethod
    @override
    def is_thread_safe(cls, data: Trajectories) -> bool:
        return not needs_head(data, Mix(cls.kind, (0, 1), (0.5, 0.5)))

    @abstractmethod
    def terms(self, best: int, good: Sequence[int], last: int, strength: float) -> list[tuple[int, float]]:
        """Return the (layer, weight) pairs of the mix."""

    def mix(self, data: Trajectories, params: JsonObject) -> Mix:
        """Return the mix that these parameters describe."""
        return _canonical_mix(
            self.kind, self.terms(params["best"], params["good"], data.layers - 1, params["strength"])
        )

    @override
    def check(self, data: Trajectories) -> None:
        super().check(data)
        need_one_answer(data)
        if self.kind == "hidden" and not data.has_options and not data.linear:
            raise NotApplicableError("Without options, a mix of hidden states is defined for P(True) alone.")

    def _from_logprobs(self, data: Trajectories, mix: Mix, *, keep: bool) -> Prediction:
        """Predict from the stored log-probabilities, for a mix that does not need the head."""
        if mix.weights == (1,):
            if keep:
                return rescored(data, kept_confidence(data, list(mix.layers))[:, 0])
            return of_layer(data, mix.layers[0])
        logprobs = as_choices(data, mix.layers)[0]
        if mix.kind == "prob":
            probabilities = _weighted(mix, np.exp(logprobs, dtype=float))
        else:
            with np.errstate(invalid="ignore"):  # the -inf of an option that does not exist is put back
                scores = _weighted(mix, logprobs)
            np.copyto(scores, -np.inf, where=np.isinf(logprobs[:, 0]))
            probabilities = softmax(scores)
        if data.has_options:
            return from_options(data, probabilities, keep=keep)
        return rescored(data, probabilities[:, 0])

    def predict(self, data: Trajectories, mixes: Sequence[Mix]) -> list[Prediction]:
        """Return a prediction of one language's items for each mix."""
        keep = keeps_answer(data, self.fitting)
        from_head = {}
        if slow := [mix for mix in mixes if needs_head(data, mix)]:
            if self.mixer is None:
                raise UnavailableError("It needs the hidden states and the model's head.")
            for mix, result in zip(slow, self.mixer(data, slow), strict=True):
                if over_options(data):
                    from_head[mix] = from_options(data, softmax(result["label_logprobs"]), keep=keep)
                elif keep:
                    from_head[mix] = from_options(data, np.exp(result["label_logprobs"]), keep=True)
                else:
                    from_head[mix] = Prediction(result["top_prob"].astype(float), result["top_label"])
        return [from_head.get(mix) or self._from_logprobs(data, mix, keep=keep) for mix in mixes]

    def _grid(self, data: Trajectories, params: JsonObject) -> list[Mix]:
        """Return the mix at each strength of the grid."""
        return [self.mix(data, params | {"strength": strength}) for strength in self.grid]

    def compute_grid(self, data: Trajectories, params: JsonObject) -> None:
        """Have the mixer compute these layers at every strength, in one pass over the states."""
        for _, part in data.by_language():
            self.predict(part, self._grid(part, params))

    def _grid_losses(self, data: Trajectories, params: JsonObject) -> list[float]:
        """Return the loss at each strength of the grid."""
        loss = metrics.ece if self.fitting.rule == "paper" else metrics.answer_loss
        grid = self._grid(data, params)
        distinct = list(dict.fromkeys(grid))
        predictions = zip(distinct, self.predict(data, distinct), strict=True)
        losses = {mix: loss(predicted.confidence, predicted.correct(data)) for mix, predicted in predictions}
        return [losses[mix] for mix in grid]

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        parts = dict(data.by_language())
        for code, choice in select(self.fitting).items():
            params = {"best": choice.best, "good": list(choice.good), "strength": self.grid[0]}
            if len(self.grid) > 1:
                scope = parts.values() if code == ANY else [parts[code]]
                losses = np.mean([self._grid_losses(part, params) for part in scope], axis=0)
                params["strength"] = self.grid[int(losses.argmin())]
            self.params[code] = params

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        return self.predict(data, [self.mix(data, params)])[0]


class BestLayer(MixMethod):
    """The best layer's probabilities, p_b."""

    id = "best-layer"
    title = "Best layer"
    summary = "Reads the layer with the lowest validation ECE."

    @override
    def check(self, data: Trajectories) -> None:
        CalibrationMethod.check(self, data)

    @override
    def terms(self, best: int, good: Sequence[int], last: int, strength: float) -> list[tuple[int, float]]:
        return [(best, 1.0)]


class BestLastProb(MixMethod):
    """The mean of two layers' probabilities, (p_b + p_L) / 2."""

    id = "best-last-prob"
    title = "Best + last, probabilities"
    summary = "Averages the probabilities of the best layer and the last."

    @override
    def terms(self, best: int, good: Sequence[int], last: int, strength: float) -> list[tuple[int, float]]:
        return [(best, 0.5), (last, 0.5)]


class BestLastHidden(BestLastProb):
    """The head applied to (h_b + h_L) / 2."""

    id = "best-last-hidden"
    title = "Best + last, states"
    summary = "Averages the hidden states of the best layer and the last."
    kind = "hidden"


class GoodLayersProb(MixMethod):
    """The mean of p_l over the good layers and the last."""

    id = "good-layers-prob"
    title = "Good layers, probabilities"
    summary = "Averages the probabilities of the last layer and all that have a lower ECE."

    @override
    def terms(self, best: int, good: Sequence[int], last: int, strength: float) -> list[tuple[int, float]]:
        layers = sorted({*good, last})
        return [(layer, 1 / len(layers)) for layer in layers]


class GoodLayersHidden(GoodLayersProb):
    """The head applied to the mean of h_l over the good layers and the last."""

    id = "good-layers-hidden"
    title = "Good layers, states"
    summary = "Averages the hidden states of the last layer and all that have a lower ECE."
    kind = "hidden"


class Contrastive(MixMethod):
    """Contrastive decoding: softmax(log p_b - alpha log p_L)."""

    id = "contrastive"
    title = "Contrastive"
    summary = "The best layer's log-probabilities minus alpha times the last layer's."
    kind = "log"
    grid = tuple(step / 10 for step in range(10))

    @override
    def terms(self, best: int, good: Sequence[int], last: int, strength: float) -> list[tuple[int, float]]:
        return [(best, 1.0), (last, -strength)]


class Steering(MixMethod):
    """The head applied to h_L + beta (h_b - h_L)."""

    id = "steering"
    title = "Steering"
    summary = "Moves the last hidden state a share beta of the way to the best layer's."
    kind = "hidden"
    grid = tuple(step / 10 for step in range(11))

    @override
    def terms(self, best: int, good: Sequence[int], last: int, strength: float) -> list[tuple[int, float]]:
        return [(best, strength), (last, 1 - strength)]
