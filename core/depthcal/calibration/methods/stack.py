"""`stack`: a small regularised model of the whole trajectory.

A conditional logit scores each option from the late layers' debiased log-probabilities. A second,
binary model then says how likely the chosen answer is to be right. Each is fitted on all languages
together, and then per language, shrunk towards the shared weights.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthcal.calibration.fitting.arrays import first_largest, log_odds, pick, sigmoid, softmax, thinned
from depthcal.calibration.fitting.letters import letter_bias, without_bias
from depthcal.calibration.fitting.logistic import fit_binary, fit_logit
from depthcal.calibration.methods.base import (
    ANY,
    CalibrationMethod,
    Prediction,
    Selector,
    keeps_answer,
    need_one_answer,
    of_layer,
)
from depthcal.calibration.methods.debiased import fair_weights
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

MOST_LAYERS = 12
MOST_ITEMS = 30_000  # per fit; a few dozen weights gain nothing from more
SHARED_PENALTY = 10.0
# A language may easily change the overall scale, less easily the letter biases, and hardly the layer weights.
SCALE_PENALTY, LETTER_PENALTY, LAYER_PENALTY = 2.0, 40.0, 300.0
SECOND_PENALTY = 30.0
Features = tuple[NDArray, NDArray]  # (items, options, layers), and the padding


def late_layers(count: int) -> list[int]:
    """Return up to MOST_LAYERS layers, spread over the model's second half, or all of a shallow model."""
    first = max(0, min(count // 2, count - MOST_LAYERS))
    return np.unique(np.linspace(first, count - 1, MOST_LAYERS).round().astype(int)).tolist()


def _bias(data: Trajectories, weights: NDArray | None = None) -> list[list[float]]:
    """Return the (layers, options) letter bias of the late layers."""
    return letter_bias(data.option_logprobs[:, late_layers(data.layers)], weights).tolist()


def _centred(data: Trajectories, bias: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return (items, options, layers) debiased log-probabilities, centred per item, and the padding."""
    scores = without_bias(data.option_logprobs[:, late_layers(data.layers)], bias).swapaxes(1, 2)
    missing = np.isinf(scores[..., 0])
    scores[missing] = 0
    scores -= scores.sum(axis=1, keepdims=True) / (~missing).sum(axis=1)[:, None, None]
    scores[missing] = 0
    return scores, np.where(missing, -np.inf, 0)


def _option_features(data: Trajectories, params: JsonObject) -> tuple[NDArray, NDArray]:
    """Return the centred log-probabilities divided by each layer's spread, and the padding."""
    centred, pad = _centred(data, params["bias"])
    centred /= params["spread"]
    return centred, pad


def _favourites(features: NDArray, pad: NDArray) -> NDArray:
    """Return the option that each layer scores highest, as (items, layers)."""
    return first_largest((features + pad[..., None]).swapaxes(1, 2))[1]


def _scores(features: NDArray, pad: NDArray, params: JsonObject) -> NDArray:
    """Return the first model's (items, options) scores."""
    weighed = np.einsum("iol,l->io", features, params["weights"], order="F")
    return without_bias(weighed, params["letters"]) + pad


def _skill(parts: dict[str, Trajectories], centred: dict[str, Features]) -> NDArray:
    """Return each layer's lead over chance as a share of the best lead, squared: from near 0 to 1."""
    leads = []
    for code, part in parts.items():
        right = _favourites(*centred[code]) == part.gold[:, None]
        leads.append(right - 1 / part.n_options[:, None])
    lead = np.concatenate(leads).mean(axis=0).clip(0.02)
    return (lead / lead.max()) ** 2


def _thinned(*arrays: NDArray) -> list[NDArray]:
    return [array[thinned(len(array), MOST_ITEMS)] for array in arrays]


def _fit_language(shared: NDArray, features: NDArray, pad: NDArray, gold: NDArray) -> dict[str, list[float]]:
    """Return one language's layer weights and letter biases, shrunk towards the shared model."""
    count, options, layers = features.shape
    extended = np.empty((count, options, 1 + layers + options), order="F")
    extended[..., 0] = np.einsum("iol,l->io", features, shared)
    extended[..., 1 : 1 + layers] = features
    extended[..., 1 + layers :] = -np.eye(options)
    penalty = np.repeat([SCALE_PENALTY, LAYER_PENALTY, LETTER_PENALTY], [1, layers, options])
    fitted = fit_logit(extended, gold, penalty, np.eye(len(penalty))[0], pad)
    scale, change, biases = np.split(fitted, [1, 1 + layers])
    return {"weights": (scale * shared + change).tolist(), "letters": biases.tolist()}


class Stack(CalibrationMethod[JsonObject]):
    """Two models: one scores options from the late layers, and one predicts if its answer is right."""

    id = "stack"
    title = "Stack"
    summary = "A small regularised model that weighs the late layers' debiased scores."
    uses_layers = learns_options = True
    version = 3

    @override
    def check(self, data: Trajectories) -> None:
        super().check(data)
        need_one_answer(data)

    def _fit_options(self, parts: dict[str, Trajectories]) -> dict[str, Features]:
        """Fit the first model, and return each language's features."""
        for code, part in parts.items():
            self.params[code]["bias"] = _bias(part, fair_weights(part))
        # A layer that only guesses gets small features, so the penalty keeps its noise out.
        centred = {code: _centred(part, self.params[code]["bias"]) for code, part in parts.items()}
        skill, problems = _skill(parts, centred), {}
        for code, (features, pad) in centred.items():
            spread = (np.sqrt((features**2).mean(axis=(0, 1))) + 1e-6) / skill
            features /= spread
            self.params[code]["spread"], problems[code] = spread.tolist(), (features, pad, parts[code].gold)
        features, pad, gold = _thinned(*map(np.concatenate, zip(*problems.values(), strict=True)))
        shared = fit_logit(features, gold, SHARED_PENALTY, np.zeros(features.shape[-1]), pad)
        self.params[ANY] = {"weights": shared.tolist(), "letters": [0.0]} | {
            name: np.mean([self.params[code][name] for code in parts], axis=0).tolist()
            for name in ("bias", "spread")
        }
        for code, problem in problems.items():
            self.params[code] |= _fit_language(shared, *_thinned(*problem))
        return centred

    def _first_stage(
        self, data: Trajectories, params: JsonObject, precomputed: Features | None = None
    ) -> tuple[NDArray, NDArray]:
        """Return the first model's answers, and the (items, features) input of the second model."""
        late, answer = late_layers(data.layers), of_layer(data, -1).answer
        if not data.has_options:
            odds = log_odds(data.confidence[:, late[::-1]])
            columns = [odds[:, 0], np.ones(len(data)), *((odds[:, 1:] - odds[:, :1]) / 4).T]
            return answer, np.column_stack(columns)
        features, pad = precomputed or _option_features(data, params)
        probabilities = softmax(_scores(features, pad, params))
        if not keeps_answer(data, self.fitting):
            answer = first_largest(probabilities)[1]
        chosen = np.where(answer >= 0, pick(probabilities, answer), 0)
        agreement = (_favourites(features, pad) == answer[:, None]).mean(axis=1)
        columns = [log_odds(chosen), np.ones(len(data)), 2 * agreement - 1, answer == data.answer[:, -1]]
        return answer, np.column_stack(columns)

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        parts = dict(data.by_language())
        self.params = {code: {} for code in (*parts, ANY)}
        precomputed = self._fit_options(parts) if data.has_options else {}
        problems = {}
        for code, part in parts.items():
            answer, features = self._first_stage(part, self.params[code], precomputed.get(code))
            problems[code] = (features, Prediction(features[:, 0], answer).correct(part))
        features, correct = _thinned(*map(np.concatenate, zip(*problems.values(), strict=True)))
        # The first stage is calibrated already, and is only corrected. A confidence without options is
        # not, so its slope and offset get weak penalties.
        unchanged = np.eye(features.shape[1])[0]
        shared_penalty, language_penalty = np.full((2, len(unchanged)), SECOND_PENALTY)
        if not data.has_options:
            shared_penalty[:2], language_penalty[1] = 0.1, 1.0
        weights = fit_binary(features, correct, shared_penalty, unchanged)
        self.params[ANY]["second"] = weights.tolist()
        for code, problem in problems.items():
            features, correct = _thinned(*problem)
            self.params[code]["second"] = fit_binary(features, correct, language_penalty, weights).tolist()

    @override
    def adapt(self, unlabelled: Trajectories) -> None:
        if not unlabelled.has_options:
            return
        for code, part in unlabelled.by_language():
            self.params[code] = self.params[ANY] | {"bias": _bias(part)}

    def option_scores(self, data: Trajectories, params: JsonObject) -> NDArray:
        """Return the first model's (items, options) scores, with -inf for options that do not exist."""
        return _scores(*_option_features(data, params), params)

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        answer, features = self._first_stage(data, params)
        return Prediction(sigmoid(features @ params["second"]), answer)
