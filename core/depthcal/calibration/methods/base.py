"""The base class of calibration methods, and the helpers with which they read trajectories."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import first_largest, log_odds, pick
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import JsonObject
from depthcal.records.settings import Fitting
from depthcal.records.trajectories import Mix, Trajectories

ANY = "*"  # the key of the fallback parameters, for languages that the fitting data lacked
APART = "*apart"  # the key of the fits for sets of languages that must not teach each other
NEEDS_STATES = f"It needs hidden states that were not kept. Repeat the run with {setting('states', 'all')}."
NO_STATES = (
    "It needs hidden states, which `depthcal run` keeps only when it runs a model's own weights and scores "
    "letters in one order."
)

Params = TypeVar("Params")  # what a method learns for one language, as JSON values


class UnavailableError(InputError):
    """A method cannot run on this data. The message says what is missing and how to get it."""


class NotApplicableError(UnavailableError):
    """A method cannot run on any run of this kind, so its absence leaves nothing untested."""


# Applies mixes of layers to one language's items, which takes hidden states and the model's head.
# Each result holds top_label, top_prob and (items, options) label_logprobs.
Mixer = Callable[[Trajectories, Sequence[Mix]], list[dict[str, NDArray]]]


@dataclass(frozen=True, slots=True)
class Prediction:
    """A method's answer to each item, and how sure it is."""

    confidence: NDArray  # (items,)
    # (items,) With options, the chosen option or -1. Without, the layer whose answer is given.
    answer: NDArray

    def correct(self, data: Trajectories) -> NDArray:
        """Return whether each answer is right."""
        if data.has_options:
            return self.answer == data.gold
        return data.correct[np.arange(len(data)), self.answer]

    def take(self, rows: NDArray) -> "Prediction":
        """Return the predictions for these rows."""
        return Prediction(self.confidence[rows], self.answer[rows])

    @staticmethod
    def joined(parts: Sequence["Prediction"]) -> "Prediction":
        """Concatenate the predictions of several languages."""
        confidence = np.concatenate([part.confidence for part in parts])
        return Prediction(confidence, np.concatenate([part.answer for part in parts]))


def of_layer(data: Trajectories, layer: int) -> Prediction:
    """Return one layer's answers and confidences as a prediction."""
    answer = data.answer[:, layer] if data.has_options else np.full(len(data), layer % data.layers)
    return Prediction(data.confidence[:, layer], answer)


def rescored(data: Trajectories, confidence: NDArray) -> Prediction:
    """Return the final layer's answers with new (items,) confidences."""
    return Prediction(np.clip(confidence, 0, 1, dtype=float), of_layer(data, -1).answer)


def over_options(data: Trajectories) -> bool:
    """Return whether confidences come from a distribution over the options."""
    return data.has_options and data.readout == "options"


def keeps_answer(data: Trajectories, fitting: Fitting) -> bool:
    """Return whether methods must keep the final layer's answer, and change only its confidence."""
    return data.same_answer or (fitting.answer == "keep" and data.has_options)


def kept_confidence(data: Trajectories, layers: list[int] | slice = slice(None)) -> NDArray:
    """Return each layer's probability for the final layer's answer, as (items, layers)."""
    if data.logprobs is None:
        return data.confidence[:, layers]
    final = data.answer[:, -1]
    kept = np.exp(pick(data.logprobs[:, layers], final), dtype=float)
    if data.readout == "vocabulary" and data.mass is not None:
        # If the final top token is not an option letter, no other layer has a stored probability for it,
        # so the final confidence is used.
        kept = np.where(final[:, None] >= 0, kept * data.mass[:, layers], data.confidence[:, -1:])
    agrees = data.answer[:, layers] == final[:, None]
    return np.where(agrees & (final[:, None] >= 0), data.confidence[:, layers], kept)


def as_choices(data: Trajectories, layers: Sequence[int]) -> tuple[NDArray, NDArray, NDArray]:
    """Return (items, layers, choices) log-probabilities, the final layer's choice, and the right choice.

    A confidence that is not over options becomes two choices: "the answer is right" and "it is wrong".
    """
    if over_options(data) and data.logprobs is not None:
        return data.logprobs[:, list(layers)], data.answer[:, -1], data.gold
    odds = log_odds(kept_confidence(data, list(layers)))
    logprobs = -np.logaddexp(0, np.stack([-odds, odds], axis=-1))
    return logprobs, np.zeros(len(data), dtype=int), (~data.correct[:, -1]).astype(int)


def from_options(data: Trajectories, probabilities: NDArray, *, keep: bool) -> Prediction:
    """Return a prediction from (items, options) probabilities. `keep` keeps the final layer's answer."""
    if not keep:
        confidence, answer = first_largest(probabilities)
        return Prediction(np.minimum(confidence, 1), answer)
    final = data.answer[:, -1]
    return rescored(data, np.where(final >= 0, pick(probabilities, final), data.confidence[:, -1]))


@dataclass(frozen=True, slots=True)
class Choice:
    """The layers (from 0) that a selection rule picked."""

    best: int
    good: tuple[int, ...]
    accuracy: float  # of the best layer, on the validation data
    near_chance: bool


Selector = Callable[[Fitting], dict[str, Choice]]  # selects layers on the fitting data, by language and ANY


class CalibrationMethod(ABC, Generic[Params]):
    """A calibration method, fitted on some questions and applied to others. `params` is its fit, as JSON."""

    id: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    uses_layers: ClassVar[bool] = False
    in_paper: ClassVar[bool] = False
    slow: ClassVar[bool] = False  # reads the side files, so it runs as a job and is cached
    reads_states: ClassVar[bool] = False  # whether it may be trained on hidden states
    needs_subject: ClassVar[bool] = False  # so a calibrator takes it only when asked to
    learns_options: ClassVar[bool] = False  # whether it has parameters for each option's place
    cacheable: ClassVar[bool] = True
    can_memorise: ClassVar[bool] = True  # false for a few parameters, which cannot learn a question by heart
    version: ClassVar[int] = 1  # raise it when results change, to retire cached ones

    def __init__(self, fitting: Fitting, mixer: Mixer | None = None) -> None:
        self.fitting, self.mixer = fitting, mixer
        self.params: dict[str, Params] = {}
        self.meets_other_languages = True  # if False, `fit` may leave out the parameters for `ANY`

    @classmethod
    def applies_to(cls, data: Trajectories) -> bool:
        """Return whether the method belongs in this run's comparison at all."""
        return True

    @classmethod
    def reads_inside(cls) -> bool:
        """Return whether the method may read more of the model than the final layer's probabilities."""
        return cls.uses_layers or cls.slow or cls.reads_states

    @classmethod
    def is_thread_safe(cls, data: Trajectories) -> bool:
        """Return whether the method can be fitted in a thread: it is built in, and reads only the arrays."""
        return cls.cacheable and not cls.slow

    def require_side_files(self, data: Trajectories) -> None:
        """Raise UnavailableError if the side files that a slow method reads were not kept."""
        if not data.has_states:
            raise UnavailableError(NEEDS_STATES)

    def check(self, data: Trajectories) -> None:
        """Raise UnavailableError if the run lacks what the method needs."""
        if self.uses_layers and data.layers < 2:
            raise NotApplicableError("It needs several layers, and this data has one.")

    @abstractmethod
    def fit(self, data: Trajectories, select: Selector) -> None:
        """Fit the method, and store the result in `params`, by language and under `ANY`."""

    def adapt(self, unlabelled: Trajectories) -> None:
        """After `fit`, adapt to languages that have no labels, from their unlabelled items."""

    @abstractmethod
    def apply_to(self, data: Trajectories, params: Params) -> Prediction:
        """Predict one language's items from that language's parameters."""

    def params_for(self, language: str) -> Params:
        """Return a language's parameters, or else the fallback under `ANY`."""
        return self.params[language if language in self.params else ANY]

    def apply_together(self, data: Trajectories) -> Prediction:
        """Predict items of languages that were fitted together, without seeing their gold."""
        parts = [self.apply_to(part, self.params_for(code)) for code, part in data.blind().by_language()]
        return Prediction.joined(parts)

    def keep_apart(self, fits: Mapping[tuple[str, ...], "CalibrationMethod"]) -> None:
        """Let each of these sets of languages be predicted by its own fit. This one serves any others."""
        apart = [{"languages": list(codes), "params": fit.params} for codes, fit in fits.items()]
        self.params[APART] = cast(Params, apart)

    def _fit_for(self, language: str) -> "CalibrationMethod":
        for fit in cast(list[JsonObject], self.params[APART]):
            if language in fit["languages"]:
                method = type(self)(self.fitting, self.mixer)
                method.params = fit["params"]
                return method
        return self

    def apply(self, data: Trajectories) -> Prediction:
        """Predict items of any languages, without seeing their gold."""
        if APART not in self.params:
            return self.apply_together(data)
        return Prediction.joined(
            [self._fit_for(code).apply_together(part) for code, part in data.by_language()]
        )

    def fit_each(self, data: Trajectories, fit: Callable[[Trajectories], Params]) -> None:
        """Fit each language separately, and all together as the fallback under `ANY`."""
        self.params = {code: fit(part) for code, part in data.by_language()}
        if self.meets_other_languages:
            self.params[ANY] = fit(data) if len(self.params) > 1 else next(iter(self.params.values()))


def need_options(data: Trajectories) -> None:
    """Raise UnavailableError if the run has no option probabilities."""
    if not data.has_options:
        raise NotApplicableError("It needs a probability for every option, which this run lacks.")


def need_side_files(data: Trajectories) -> None:
    """Raise UnavailableError if the run is of a kind that has no hidden states."""
    need_options(data)
    if data.activations is None:
        raise NotApplicableError(NO_STATES)


def head_inputs(data: Trajectories, layer: int) -> NDArray:
    """Return one layer's (items, width) hidden states."""
    if data.activations is None or not data.has_states:
        raise UnavailableError(NEEDS_STATES)
    return data.activations.head_inputs(data.row, layer)


def need_one_answer(data: Trajectories) -> None:
    """Raise UnavailableError for an import that has no options and whose layers answer differently."""
    if not (data.has_options or data.same_answer):
        raise NotApplicableError("It needs every option's probability at each layer: import p_A, p_B, ...")
