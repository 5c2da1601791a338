"""Users' methods: the public `Method`, and the adapter that runs one like a built-in method."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthcal.calibration.methods import base
from depthcal.calibration.methods.base import ANY, Prediction, Selector, UnavailableError
from depthcal.records.errors import InputError
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories

_ARRAY = "numpy.ndarray"  # the one key of an object that stands for an array in a calibrator file
_ROUNDING = 1e-4


class Items:
    """The questions that a `Method` is fitted on or predicts. The last layer has the index -1.

    If a method asks for data that the run lacks, the comparison lists it as not run, and says why.

    Attributes:
        language: (items,) language codes.
        subject: (items,) subjects; "" where there is none.
        confidence: (items, layers) each layer's confidence in its own answer.
        answer: (items, layers) the index of the option that each layer chose, or -1.
    """

    def __init__(self, data: Trajectories, *, labelled: bool) -> None:
        self._data, self._labelled = data if labelled else data.blind(), labelled
        self.language: NDArray = data.language_codes
        self.subject: NDArray = data.subject.copy()
        self.confidence: NDArray = data.confidence.copy()
        self.answer: NDArray = data.answer.copy()

    def __len__(self) -> int:
        return len(self._data)

    def _check_labelled(self) -> None:
        if not self._labelled:
            raise InputError("The right answers are hidden from `predict`. Learn from them in `fit`.")

    @property
    def correct(self) -> NDArray:
        """(items, layers) whether each layer's answer is right. Available only in `fit`."""
        self._check_labelled()
        return self._data.correct.copy()

    @property
    def gold(self) -> NDArray:
        """(items,) the index of the right option. Available only in `fit`."""
        self._check_labelled()
        base.need_options(self._data)
        return self._data.gold.copy()

    @property
    def probabilities(self) -> NDArray:
        """(items, layers, options) probabilities among the options; 0 where an item has fewer."""
        base.need_options(self._data)
        return np.exp(self._data.option_logprobs, dtype=float)

    @property
    def entropy(self) -> NDArray:
        """(items, layers) the entropy over the whole vocabulary, in bits."""
        if self._data.entropy is None:
            raise UnavailableError("It needs each layer's entropy, which this run lacks.")
        return self._data.entropy.copy()

    def states(self, layer: int) -> NDArray:
        """Return a layer's (items, width) hidden states, scaled as by the final norm. Layers count from 1."""
        base.need_side_files(self._data)
        return base.head_inputs(self._data, self._data.index_of(layer))


class Method(ABC):
    """The base class of your own method. Pass a subclass to `register` to add it to every comparison.

    Each fold makes a new object with no arguments, fits it, and lets it predict the held-out questions.
    A calibrator saves the object's attributes, which must then be numbers, strings, NumPy arrays, or lists
    and dicts of them.

    Attributes:
        id: The method's name in tables, such as "my-method".
        uses_layers: Set it to False if the method reads the last layer alone. It then sees only that layer,
            with its hidden state, and counts as a baseline that the layers must beat.
    """

    id: ClassVar[str]
    uses_layers: ClassVar[bool] = True

    @abstractmethod
    def fit(self, items: Items) -> None:
        """Learn from labelled items of all languages, and keep what is learnt in attributes."""

    @abstractmethod
    def predict(self, items: Items) -> ArrayLike:
        """Return (items,) confidences in the last layer's answer, or (items, options) probabilities."""


def to_json(value: object, method: str) -> object:
    """Convert a method's fitted attributes to JSON values, for a calibrator file."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {_ARRAY: to_json(value.tolist(), method)}
    if isinstance(value, np.generic):
        return to_json(value.item(), method)
    if isinstance(value, list | tuple):
        return [to_json(entry, method) for entry in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: to_json(entry, method) for key, entry in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"The method {method} keeps a {type(value).__name__} that a calibrator file cannot hold. Keep "
        "numbers, strings and NumPy arrays, in lists or in dicts whose keys are strings."
    )


def from_json(saved: JsonObject) -> object:
    """Restore an array that `to_json` saved. This is an `object_hook` for `json.loads`."""
    return np.array(saved[_ARRAY]) if list(saved) == [_ARRAY] else saved


class Adapter(base.CalibrationMethod[JsonObject]):
    """A user's method as a built-in one. Its parameters are the attributes of the user's object."""

    user_class: ClassVar[type[Method]]
    is_plugin: ClassVar[bool]
    reads_states = True
    cacheable = False  # its code can change under the same name

    @contextmanager
    def _plugin_errors_caught(self) -> Iterator[None]:
        """Turn a plugin's failure into UnavailableError, so that it cannot break every comparison.

        A method that the user registered raises its error, with the traceback.
        """
        try:
            yield
        except Exception as error:
            if not self.is_plugin or isinstance(error, UnavailableError):
                raise
            raise UnavailableError(
                f"It failed ({type(error).__name__}: {error}). Tell its authors."
            ) from error

    def _items(self, data: Trajectories, *, labelled: bool) -> Items:
        return Items(data if self.uses_layers else data.last_layer(), labelled=labelled)

    def _prediction(self, data: Trajectories, predicted: ArrayLike) -> Prediction:
        """Check what the user's `predict` returned, and convert it to a `Prediction`."""
        values = np.asarray(predicted, dtype=float)
        shapes = [(len(data),), *([data.option_logprobs[:, -1].shape] if data.has_options else [])]
        if values.shape not in shapes:
            wanted = " or ".join(map(str, shapes))
            raise InputError(f"`predict` of {self.id} must give the shape {wanted}, and gave {values.shape}.")
        if not ((values >= -_ROUNDING) & (values <= 1 + _ROUNDING)).all():
            raise InputError(f"`predict` of {self.id} must give probabilities from 0 to 1, and no NaN.")
        if values.ndim == 1:
            return base.rescored(data, values)
        offered = np.where(np.isfinite(data.option_logprobs[:, -1]), values.clip(0), -1)
        return base.from_options(data, offered, keep=base.keeps_answer(data, self.fitting))

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        with self._plugin_errors_caught():
            method = self.user_class()
            method.fit(self._items(data, labelled=True))
        self.params = {ANY: vars(method)}

    @override
    def apply_to(self, data: Trajectories, params: JsonObject) -> Prediction:
        with self._plugin_errors_caught():
            method = self.user_class()
            vars(method).update(deepcopy(params))
            return self._prediction(data, method.predict(self._items(data, labelled=False)))

    @override
    def apply_together(self, data: Trajectories) -> Prediction:
        return self.apply_to(data, self.params[ANY])


def adapted(method: type[Method], *, is_plugin: bool) -> type[Adapter]:
    """Return an `Adapter` subclass that wraps a user's method."""
    summary = (method.__doc__ or "A method of your own.").strip().partition("\n")[0]
    attributes = {
        "id": method.id,
        "title": method.id,
        "summary": summary,
        "uses_layers": bool(method.uses_layers),
    }
    return type(method.__name__, (Adapter,), attributes | {"user_class": method, "is_plugin": is_plugin})
