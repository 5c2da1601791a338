"""`Trajectories`: the arrays in which every kind of run is analysed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from depthcal.records.errors import InputError
from depthcal.records.measurements import SideFiles
from depthcal.records.settings import Readout

MixKind = Literal["prob", "log", "hidden"]
Outcomes = tuple[NDArray, NDArray]  # each item's confidence, and whether its answer is right

_BY_LAYER = ("answer", "confidence", "correct", "entropy", "mass", "order_matters", "logprobs")


@dataclass(frozen=True, slots=True)
class Mix:
    """A weighted sum over layers (from 0) of probabilities, log-probabilities or hidden states."""

    kind: MixKind
    layers: tuple[int, ...]
    weights: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Activations:
    """A run's side files, and which layers' stored states have yet to pass the final norm."""

    files: SideFiles
    normed_layers: range = range(0)
    norm_centres: bool = False
    first_layer: int = 0  # the layer of the files that has the index 0 here

    def from_layer(self, layer: int) -> Activations:
        """Return the activations without the layers before this one."""
        return replace(self, first_layer=self.first_layer + layer)

    def attention(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        """Return (rows, layers, heads, options, places) logarithms of the attention to the options."""
        return self.files.attention(rows, [self.first_layer + layer for layer in layers])

    def head_inputs(self, rows: NDArray, layer: int) -> NDArray:
        """Return (rows, width) states as the head sees them, but for the norm's own weights.

        Those scale and shift each coordinate, which a standardised linear model does not notice.
        """
        layer += self.first_layer
        states = self.files.states(rows, [layer])[:, 0]
        if layer not in self.normed_layers:
            return states
        if self.norm_centres:
            states = states - states.mean(axis=1, keepdims=True)
        return states / np.sqrt((states**2).mean(axis=1, keepdims=True) + 1e-12)


@dataclass(frozen=True, slots=True)
class Grouping:
    """What is known about a run's questions beyond their ids."""

    joined: str = ""  # a hash of the groups, if any of them holds several ids
    # Sets of languages whose questions could not be paired with those of the other sets. They may still be
    # translations, so no set teaches another. It is empty if all languages are paired.
    apart: tuple[tuple[str, ...], ...] = ()


def _rows_of(array: NDArray, rows: NDArray | slice) -> NDArray:
    """Return `array[rows]` in Fortran order, which keeps the items contiguous."""
    return array[rows] if isinstance(rows, slice) else array.T.take(rows, axis=-1).T


@dataclass(frozen=True, kw_only=True)
class Trajectories:
    """Items through the layers. Layers are indexed from 0 here, and shown from 1.

    Items are sorted by language. Multiple-choice runs, short answers and imports differ only in
    which optional arrays they have.

    Arrays are best in Fortran order. NumPy then works along the many items, and not along the few options,
    which is several times faster.
    """

    codes: tuple[str, ...]  # what `language` indexes
    layer_numbers: tuple[int, ...]
    readout: Readout = "options"
    same_answer: bool = False  # whether the layers only re-score one answer, as for short answers
    linear: bool = False  # whether a mix of hidden states gives the same mix of these log-probabilities
    activations: Activations | None = None
    grouping: Grouping = field(default_factory=Grouping)

    row: NDArray  # (items,) position among the run's measurements
    language: NDArray  # (items,)
    item: NDArray  # (items,) question id
    question: NDArray  # (items,) the group: a number shared by a question's translations and repeats
    subject: NDArray  # (items,)
    gold: NDArray  # (items,) index of the right option, or -1
    n_options: NDArray  # (items,) 0 where there are none

    answer: NDArray  # (items, layers) index of the chosen option, or -1
    confidence: NDArray  # (items, layers)
    correct: NDArray  # (items, layers)
    entropy: NDArray | None = None  # (items, layers)
    mass: NDArray | None = None  # (items, layers) probability that falls on any label
    order_matters: NDArray | None = None  # (items, layers) whether the answer differs between option orders
    unlisted: NDArray | None = None  # (items,) whether a server gave some option no probability
    logprobs: NDArray | None = None  # (items, layers, options) over the options; -inf pads

    def __len__(self) -> int:
        return len(self.row)

    @property
    def layers(self) -> int:
        """How many layers there are."""
        return len(self.layer_numbers)

    @property
    def has_options(self) -> bool:
        """Whether every option has a probability, and not just the answer a confidence."""
        return self.logprobs is not None

    @property
    def option_logprobs(self) -> NDArray:
        """`logprobs`, for code that has checked `has_options`."""
        assert self.logprobs is not None
        return self.logprobs

    @property
    def has_states(self) -> bool:
        """Whether all these items have their hidden states."""
        return self.activations is not None and self.activations.files.has_states(self.row)

    @property
    def has_attention(self) -> bool:
        """Whether all these items have their attention to the options."""
        return self.activations is not None and self.activations.files.has_attention(self.row)

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each language that has items lies."""
        edges = np.searchsorted(self.language, np.arange(len(self.codes) + 1)).tolist()
        spans = zip(self.codes, edges, edges[1:], strict=False)
        return {code: slice(start, stop) for code, start, stop in spans if stop > start}

    @property
    def languages(self) -> list[str]:
        """The languages that have items."""
        return list(self.slices)

    @property
    def language_codes(self) -> NDArray:
        """(items,) each item's language, as its code."""
        return np.array(self.codes, dtype=object)[self.language]

    @cached_property
    def n_questions(self) -> int:
        """How many questions there are, with translations and repeats counted once."""
        return len(np.unique(self.question))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of these items and their outcomes, which is the same in any store."""
        digest = hashlib.sha256("\0".join([*self.languages, *self.item]).encode())
        for array in (self.confidence[:, -1].round(4), self.correct):
            digest.update(np.ascontiguousarray(array).tobytes())
        return digest.hexdigest()[:16]

    @property
    def without_repeats(self) -> NDArray:
        """A mask that keeps the first item of each question in each language."""
        keep = np.zeros(len(self), dtype=bool)
        keep[np.unique(self.question * len(self.codes) + self.language, return_index=True)[1]] = True
        return keep

    def index_of(self, layer: int | None) -> int:
        """Return the index of a layer's number; the final layer's for None."""
        if layer is None:
            return self.layers - 1
        if layer not in self.layer_numbers:
            first, last = self.layer_numbers[0], self.layer_numbers[-1]
            raise InputError(f"This run has no layer {layer}. Its layers go from {first} to {last}.")
        return self.layer_numbers.index(layer)

    def position_of(self, language: str, item: str) -> int | None:
        """Return where an item lies, or None if it is not here."""
        rows = self.slices.get(language, slice(0, 0))
        found = np.flatnonzero(self.item[rows] == item)
        return rows.start + int(found[0]) if len(found) else None

    def outcomes(self, layer: int = -1) -> Outcomes:
        """Return one layer's confidences, and whether its answers are right."""
        return self.confidence[:, layer], self.correct[:, layer]

    def take(self, rows: NDArray | slice) -> Trajectories:
        """Return a subset, by mask, slice or increasing indices."""
        at = rows if isinstance(rows, slice) else np.arange(len(self))[rows]
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        values |= {name: _rows_of(value, at) for name, value in values.items() if hasattr(value, "shape")}
        return Trajectories(**values)

    def last_layer(self) -> Trajectories:
        """Return the same items, with nothing of the layers before the last."""
        last = {name: array[:, -1:] for name in _BY_LAYER if (array := getattr(self, name)) is not None}
        activations = self.activations and self.activations.from_layer(self.layers - 1)
        return replace(self, layer_numbers=self.layer_numbers[-1:], activations=activations, **last)

    def up_to(self, layer: int, normed: Trajectories | None = None) -> Trajectories:
        """Return the items as if the model ended at the layer of this number.

        A last layer always passes the final norm. So items under the raw lens take it from `normed`.
        """
        end = self.index_of(layer) + 1
        kept = {name: array[:, :end] for name in _BY_LAYER if (array := getattr(self, name)) is not None}
        activations = self.activations
        if normed is not None:
            kept = {name: array.copy(order="F") for name, array in kept.items()}
            for name, array in kept.items():
                array[:, -1] = getattr(normed, name)[:, end - 1]
            activations = activations and replace(activations, normed_layers=range(end - 1, end))
        return replace(self, layer_numbers=self.layer_numbers[:end], activations=activations, **kept)

    def only(self, languages: Sequence[str] = (), subjects: Sequence[str] = ()) -> Trajectories:
        """Return the items in these languages and subjects; none named means all."""
        keep = np.ones(len(self), dtype=bool)
        if languages:
            keep &= np.isin(self.language, [at for at, code in enumerate(self.codes) if code in languages])
        if subjects:
            keep &= np.isin(self.subject, list(subjects))
        return self if keep.all() else self.take(keep)

    def by_language(self) -> Iterator[tuple[str, Trajectories]]:
        """Yield each language's code and items."""
        return ((code, self.take(rows)) for code, rows in self.slices.items())

    def blind(self) -> Trajectories:
        """Return the items without their right answers, as a method may see held-out items."""
        return replace(self, gold=np.full_like(self.gold, -1), correct=np.zeros_like(self.correct))
