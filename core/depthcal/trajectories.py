"""The one shape in which every run is analysed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from depthcal.errors import InputError
from depthcal.records import RunInfo, View


class StateSource(Protocol):
    """Hidden states at the answer position, as the model's head receives them."""

    def complete(self, rows: NDArray) -> bool: ...

    def read(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        """(rows, layers, width)."""


@dataclass(frozen=True, kw_only=True)
class Trajectories:
    """A run's items through the layers. Layers are indexed from 0 here, and shown from 1.

    Items are sorted by language. Multiple-choice runs, short answers and imports differ only in
    which optional arrays they have.
    """

    info: RunInfo
    view: View
    codes: tuple[str, ...]  # what `language` indexes
    layer_numbers: tuple[int, ...]
    same_answer: bool = False  # whether the layers only re-score one answer, as for short answers
    states: StateSource | None = None

    row: NDArray  # (items,) position in the whole run, by which states are found
    language: NDArray  # (items,)
    item: NDArray  # (items,) question id
    question: NDArray  # (items,) a number shared by a question's translations
    subject: NDArray  # (items,)
    gold: NDArray  # (items,) index of the right option, or -1
    n_options: NDArray  # (items,) 0 where there are none

    answer: NDArray  # (items, layers) index of the chosen option, or -1
    confidence: NDArray  # (items, layers)
    correct: NDArray  # (items, layers)
    entropy: NDArray | None = None  # (items, layers)
    mass: NDArray | None = None  # (items, layers) probability that falls on any label
    logprobs: NDArray | None = None  # (items, layers, options) over the options; -inf pads

    def __len__(self) -> int:
        return len(self.row)

    @property
    def layers(self) -> int:
        return len(self.layer_numbers)

    @property
    def has_options(self) -> bool:
        return self.logprobs is not None

    @property
    def option_logprobs(self) -> NDArray:
        """`logprobs`, for code that has checked `has_options`."""
        assert self.logprobs is not None
        return self.logprobs

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each language that has items lies."""
        edges = np.searchsorted(self.language, np.arange(len(self.codes) + 1)).tolist()
        spans = zip(self.codes, edges, edges[1:], strict=False)
        return {code: slice(start, stop) for code, start, stop in spans if stop > start}

    @property
    def languages(self) -> list[str]:
        return list(self.slices)

    @cached_property
    def fingerprint(self) -> str:
        """Identifies these items and their outcomes, in any store."""
        digest = hashlib.sha256("\0".join([*self.languages, *self.item]).encode())
        for array in (self.confidence[:, -1].round(4), self.correct):
            digest.update(np.ascontiguousarray(array).tobytes())
        return digest.hexdigest()[:16]

    def index_of(self, layer: int | None) -> int:
        """The index of a layer's number; the final layer's for None."""
        if layer is None:
            return self.layers - 1
        if layer not in self.layer_numbers:
            first, last = self.layer_numbers[0], self.layer_numbers[-1]
            raise InputError(f"This run has no layer {layer}. Its layers go from {first} to {last}.")
        return self.layer_numbers.index(layer)

    def take(self, rows: NDArray | slice) -> Trajectories:
        """A subset, by mask, slice or increasing indices."""
        values: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        return Trajectories(**{k: v[rows] if hasattr(v, "shape") else v for k, v in values.items()})

    def only(self, languages: Sequence[str] = (), subjects: Sequence[str] = ()) -> Trajectories:
        """The items in these languages and subjects; none named means all."""
        keep = np.ones(len(self), dtype=bool)
        if languages:
            keep &= np.isin(self.language, [i for i, c in enumerate(self.codes) if c in languages])
        if subjects:
            keep &= np.isin(self.subject, list(subjects))
        return self if keep.all() else self.take(keep)

    def by_language(self) -> Iterator[tuple[str, Trajectories]]:
        return ((code, self.take(rows)) for code, rows in self.slices.items())

    def blind(self) -> Trajectories:
        """Without the right answers: all that a calibration method may see of held-out items."""
        return replace(self, gold=np.full_like(self.gold, -1), correct=np.zeros_like(self.correct))
