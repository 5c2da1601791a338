"""Rows of tokens as one tree, in which whatever several rows begin with is computed once.

The rows are sorted, and each adds to one long sequence only the tokens in which it differs from the row
before. Every token keeps its position in its own row, and attends to its own ancestors alone. So nothing
is padded, and an instruction, a subject's examples and a question's stem are each read once.
"""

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

ACTIVE: ContextVar["TreePass | None"] = ContextVar("tree", default=None)

Kept = list[tuple[Tensor, Tensor]]  # for each attention call, the keys and values of the ancestors


@dataclass(frozen=True, slots=True)
class Branches:
    """The rows of one forward pass. Indices count the `inherited` tokens first, and then the new ones."""

    inherited: int  # tokens whose keys and values an earlier pass left
    ids: list[int]
    positions: list[int]
    paths: list[NDArray]  # each row's tokens
    bequeathed: NDArray  # the tokens that the next pass inherits


def branches(rows: Sequence[Ids], reads: Sequence[int], start: int, inherited: int, budget: int) -> Branches:
    """From the sorted row `start` on, as many rows as add up to `budget` new tokens; one at least.

    A row's last `reads` positions are always its own, since their states are wanted.
    """
    ids: list[int] = []
    positions: list[int] = []
    paths: list[NDArray] = []
    path, shared = np.arange(inherited), inherited
    for at in range(start, len(rows)):
        row = rows[at]
        if paths:
            shared = min(common_length([rows[at - 1], row]), len(row) - reads[at])
            if len(ids) + len(row) - shared > budget:
                return Branches(inherited, ids, positions, paths, path[:shared])
        path = np.concatenate([path[:shared], inherited + len(ids) + np.arange(len(row) - shared)])
        paths.append(path)
        ids += row[shared:]
        positions += range(shared, len(row))
    return Branches(inherited, ids, positions, paths, path[:0])


def _ancestors(found: Branches) -> NDArray:
    """(new tokens, all tokens): whether the first may attend to the second."""
    new = len(found.ids)
    sees, done = np.zeros((new, found.inherited + new), dtype=bool), 0
    for path in found.paths:
        own = int(path[-1]) - found.inherited + 1 - done
        sees[done : done + own, path] = np.tri(own, len(path), len(path) - own, dtype=bool)
        done += own
    return sees


class TreePass:
    """The attention of one forward pass over some branches. Queries are taken `step` at a time."""

    def __init__(self, found: Branches, kept: Kept, step: int, like: Tensor) -> None:
        """`like` has the model's dtype and device."""
        self._kept, self._like = kept, like
        self.left: Kept = []  # for the next pass
        self.window = float("inf")  # the model's sliding window, as far as its masks have shown it
        self._bequeathed = self._sent(found.bequeathed)
        sees = _ancestors(found)
        self._slices = []
        for first in range(0, len(sees), step):
            seen = np.flatnonzero(sees[first : first + step].any(axis=0))
            is_a_run = seen[-1] - seen[0] + 1 == len(seen)
            keys = slice(seen[0], seen[-1] + 1) if is_a_run else self._sent(seen)
            self._slices.append(
                (slice(first, first + step), keys, self._additive(sees[first : first + step, seen]))
            )
        ends = np.array([path[-1] for path in found.paths]) - found.inherited
        self._ends, self._mask_of_ends = self._sent(ends), self._additive(sees[ends])

    def _sent(self, array: NDArray) -> Tensor:
        return torch.from_numpy(array).to(self._like.device, non_blocking=self._like.is_cuda)

    def _additive(self, sees: NDArray) -> Tensor:
        blocked = self._sent(np.ascontiguousarray(~sees))
        return self._like.new_zeros(sees.shape).masked_fill_(blocked, torch.finfo(self._like.dtype).min)[
            None, None
        ]

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Serve the attention calls of this thread."""
        token = ACTIVE.set(self)
        try:
            yield
        finally:
            ACTIVE.reset(token)

    def attend(
        self, kernel: Any, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, **settings: Any
    ) -> Tensor:
        """(1, new tokens, heads, width), by a `kernel` that is one of Transformers' attention functions."""
        if self._kept:
            earlier_keys, earlier_values = self._kept[len(self.left)]
            key, value = torch.cat([earlier_keys, key], dim=2), torch.cat([earlier_values, value], dim=2)
        bequeathed = self._bequeathed.to(key.device)
        self.left.append((key[:, :, bequeathed], value[:, :, bequeathed]))
        if recorder := recording.ACTIVE.get():
            ends, mask = self._ends.to(key.device), self._mask_of_ends.to(key.device)
            recorder.see_rows(module, query[:, :, ends], key, value, mask, **settings)
        parts = []
        for asked, keys, mask in self._slices:
            seen = keys if isinstance(keys, slice) else keys.to(key.device)
            arguments = (query[:, :, asked], key[:, :, seen], value[:, :, seen], mask.to(key.device))
            parts.append(kernel(module, *arguments, **settings)[0])
        return torch.cat(parts, dim=1)
