"""Rows of tokens as a prefix tree, in which each shared prefix is computed once.

The rows are sorted, and each adds to one long sequence only the tokens in which it differs from the row
before. Every token keeps its position in its own row, and attends to its own ancestors alone. So nothing
is padded, and an instruction, a subject's examples and a question's stem are each read once.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from depthcal.models.engine import recording
from depthcal.models.engine.tokens import Ids, common_length

ACTIVE: ContextVar["Attender | None"] = ContextVar("tree", default=None)

KeyValues = list[tuple[Tensor, Tensor]]  # for each attention call, the keys and values of the ancestors


@dataclass(frozen=True, slots=True)
class Branches:
    """The rows of one forward pass. Indices count the `inherited` tokens first, and then the new ones."""

    inherited: int  # how many tokens have their keys and values from an earlier pass
    ids: list[int]
    positions: list[int]
    paths: list[NDArray]  # the indices of each row's tokens
    carried_over: NDArray  # the indices of the tokens that the next pass inherits


def branches(rows: Sequence[Ids], reads: Sequence[int], start: int, inherited: int, budget: int) -> Branches:
    """Lay out the sorted rows from `start` on, as many as fit `budget` new tokens, and at least one.

    A row's last `reads` positions are never shared with the row before, since their states are needed.
    """
    ids: list[int] = []
    positions: list[int] = []
    paths: list[NDArray] = []
    path, shared = np.arange(inherited), inherited
    for index in range(start, len(rows)):
        row = rows[index]
        if paths:
            shared = min(common_length([rows[index - 1], row]), len(row) - reads[index])
            if len(ids) + len(row) - shared > budget:
                return Branches(inherited, ids, positions, paths, path[:shared])
        path = np.concatenate([path[:shared], inherited + len(ids) + np.arange(len(row) - shared)])
        paths.append(path)
        ids += row[shared:]
        positions += range(shared, len(row))
    return Branches(inherited, ids, positions, paths, path[:0])


def _ancestors(layout: Branches) -> NDArray:
    """Return a (new tokens, all tokens) mask of which tokens each new one may attend to."""
    new = len(layout.ids)
    visible, done = np.zeros((new, layout.inherited + new), dtype=bool), 0
    for path in layout.paths:
        added = int(path[-1]) - layout.inherited + 1 - done
        visible[done : done + added, path] = np.tri(added, len(path), len(path) - added, dtype=bool)
        done += added
    return visible


class Attender(ABC):
    """The attention of one forward pass, which itself decides which token attends to which."""

    window = float("inf")  # the model's sliding window, as far as its masks have shown it

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Route this thread's attention calls through `attend`."""
        token = ACTIVE.set(self)
        try:
            yield
        finally:
            ACTIVE.reset(token)

    @abstractmethod
    def attend(
        self, kernel: Any, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, **settings: Any
    ) -> Tensor:
        """Return the (rows, new tokens, heads, width) output of one attention call."""


class TreePass(Attender):
    """The attention of one forward pass over some branches. Queries are taken `step` at a time."""

    def __init__(self, layout: Branches, cache: KeyValues, step: int, like: Tensor) -> None:
        """Build the masks, in the dtype and on the device of the tensor `like`."""
        self._cache, self._like = cache, like
        self.next_cache: KeyValues = []  # what the next pass inherits
        self._carried_over = self._to_device(layout.carried_over)
        visible = _ancestors(layout)
        self._slices = []
        for first in range(0, len(visible), step):
            seen = np.flatnonzero(visible[first : first + step].any(axis=0))
            is_contiguous = seen[-1] - seen[0] + 1 == len(seen)
            keys = slice(seen[0], seen[-1] + 1) if is_contiguous else self._to_device(seen)
            self._slices.append(
                (slice(first, first + step), keys, self._additive_mask(visible[first : first + step, seen]))
            )
        ends = np.array([path[-1] for path in layout.paths]) - layout.inherited
        self._ends, self._mask_of_ends = self._to_device(ends), self._additive_mask(visible[ends])

    def _to_device(self, array: NDArray) -> Tensor:
        return torch.from_numpy(array).to(self._like.device, non_blocking=self._like.is_cuda)

    def _additive_mask(self, visible: NDArray) -> Tensor:
        """Turn a (queries, keys) boolean mask into a (1, 1, queries, keys) one to add to the scores."""
        blocked = self._to_device(np.ascontiguousarray(~visible))
        lowest = torch.finfo(self._like.dtype).min
        return self._like.new_zeros(visible.shape).masked_fill_(blocked, lowest)[None, None]

    def attend(
        self, kernel: Any, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, **settings: Any
    ) -> Tensor:
        """Return the (1, new tokens, heads, width) output of `kernel`, a Transformers attention function."""
        if self._cache:
            earlier_keys, earlier_values = self._cache[len(self.next_cache)]
            key, value = torch.cat([earlier_keys, key], dim=2), torch.cat([earlier_values, value], dim=2)
        carried_over = self._carried_over.to(key.device)
        self.next_cache.append((key[:, :, carried_over], value[:, :, carried_over]))
        if recorder := recording.ACTIVE.get():
            ends, mask = self._ends.to(key.device), self._mask_of_ends.to(key.device)
            recorder.record_tree(module, query[:, :, ends], key, value, mask, **settings)
        parts = []
        for queries, keys, mask in self._slices:
            seen = keys if isinstance(keys, slice) else keys.to(key.device)
            arguments = (query[:, :, queries], key[:, :, seen], value[:, :, seen], mask.to(key.device))
            parts.append(kernel(module, *arguments, **settings)[0])
        return torch.cat(parts, dim=1)
