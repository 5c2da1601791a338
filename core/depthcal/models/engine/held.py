"""The keys and values of a batch of growing sequences, held so that no token of theirs is read twice.

The start that all sequences share is computed and stored once. The rest has a row for each sequence, which is
written in place. A prompt that begins like one of the sequences needs only its ending read, as a branch of a
prefix tree.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache

from depthcal.models.engine import tree
from depthcal.models.engine.anatomy import Anatomy
from depthcal.models.engine.tokens import Ids, TokenRow, common_length

_GROWTH = 1024  # tokens by which the rows are lengthened at a time
_INHERITED_PER_NEW = 2  # a pass may inherit this many times as many tokens as it may read

# Runs rows as a prefix tree, and returns its states with the keys and values of `Branches.carried_over`.
TreeRunner = Callable[[Sequence[TokenRow], tree.Branches, tree.KeyValues], tuple[Any, tree.TreePass]]


class Ending(NamedTuple):
    """A row whose first `known` tokens are those of a held sequence."""

    row: TokenRow
    sequence: int
    known: int


class _Step(tree.Attender):
    """The attention of a pass that adds one token to each of some sequences, which are in rising order."""

    def __init__(self, held: "HeldCache", active: Sequence[int]) -> None:
        self._held, self._calls = held, count()
        self._span = slice(active[0], active[-1] + 1)  # ended sequences within it attend to no effect
        lengths = held.anatomy.tensor([len(ids) - held.shared for ids in held.sequences[self._span]])
        self._length = max(len(held.sequences[index]) for index in active) - held.shared
        self._rows = held.anatomy.tensor(active) - active[0]
        self._positions = lengths[self._rows] - 1
        self._unwritten = (torch.arange(self._length, device=lengths.device) >= lengths[:, None])[
            :, None, None
        ]

    def attend(
        self, kernel: Any, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, **settings: Any
    ) -> Tensor:
        """Store the new keys and values, and attend to the shared start and to each row's own tokens."""
        layer, shared = next(self._calls), self._held.shared
        rows, positions = self._rows.to(key.device), self._positions.to(key.device)
        shared_keys, shared_values = (part[0] for part in self._held.shared_layers[layer])
        keys, values = (part[self._span, :, : self._length] for part in self._held.own_layers[layer])
        keys[rows, :, positions], values[rows, :, positions] = key[:, :, 0], value[:, :, 0]
        scaled = query[:, :, 0] * (settings.get("scaling") or query.shape[-1] ** -0.5)
        grouped = scaled.unflatten(1, (key.shape[1], -1))  # (active rows, key heads, group, width)
        queries = grouped.new_zeros(len(keys), *grouped.shape[1:]).index_copy_(0, rows, grouped)
        own = (queries @ keys.mT).masked_fill_(self._unwritten.to(key.device), torch.finfo(key.dtype).min)
        scores = torch.cat([torch.einsum("rhgw,hkw->rhgk", queries, shared_keys), own], -1)
        weights = scores.softmax(-1, dtype=torch.float32).to(value.dtype)
        from_shared = torch.einsum("rhgk,hkw->rhgw", weights[..., :shared], shared_values)
        return (from_shared + weights[..., shared:] @ values)[rows].flatten(1, 2)[:, None]


class HeldCache:
    """The keys and values of several sequences.

    Attributes:
        sequences: The tokens that are held.
        shared: How many of them all sequences begin with.
        shared_layers: For each attention call, their (1, heads, shared, width) keys and values.
        own_layers: The same for the other tokens, as (sequences, heads, room, width).
    """

    def __init__(
        self, anatomy: Anatomy, run_tree: TreeRunner, prompts: Sequence[Ids], longest: int, pass_tokens: int
    ) -> None:
        """Read the prompts, `pass_tokens` at a time. No sequence may grow beyond `longest` tokens."""
        self.anatomy, self._pass_tokens = anatomy, pass_tokens
        self.sequences, self.shared = [list(ids) for ids in prompts], common_length(prompts)
        self._most_room = longest - self.shared
        self.shared_layers: tree.KeyValues = []
        self.own_layers: tree.KeyValues = []
        if start := prompts[0][: self.shared]:
            layout = tree.branches([start], [1], 0, 0, pass_tokens)
            self.shared_layers = self._read(run_tree, [TokenRow((), start)], layout, [])
        endings = [
            Ending(TokenRow((), ids), index, self.shared)
            for index, ids in enumerate(prompts)
            if len(ids) > self.shared
        ]
        for batch, layout, inherited in self.trees(endings):
            layers = self._read(run_tree, [endings[index].row for index in batch], layout, inherited)
            self._write([endings[index].sequence for index in batch], layers)

    @staticmethod
    def _read(
        run_tree: TreeRunner, rows: Sequence[TokenRow], layout: tree.Branches, inherited: tree.KeyValues
    ) -> tree.KeyValues:
        """Return the keys and values of a tree's new tokens."""
        new = layout.inherited + np.arange(len(layout.ids))
        return run_tree(rows, replace(layout, carried_over=new), inherited)[1].next_cache

    def _make_room(self) -> None:
        """Lengthen the rows, if a sequence has outgrown them."""
        needed = max(map(len, self.sequences)) - self.shared
        if self.own_layers and needed <= self.own_layers[0][0].shape[2]:
            return
        room = min(self._most_room, math.ceil(needed / _GROWTH) * _GROWTH)
        self.own_layers = self.own_layers or [(k[:, :, :0], v[:, :, :0]) for k, v in self.shared_layers]

        def lengthened(part: Tensor) -> Tensor:
            longer = part.new_zeros(len(self.sequences), part.shape[1], room, part.shape[3])
            longer[:, :, : part.shape[2]] = part
            return longer

        for layer, (keys, values) in enumerate(self.own_layers):
            self.own_layers[layer] = lengthened(keys), lengthened(values)

    def _write(self, indices: Sequence[int], layers: tree.KeyValues) -> None:
        """Store the keys and values of these sequences' own tokens, which lie one after the other."""
        self.shared_layers = self.shared_layers or [(k[:, :, :0], v[:, :, :0]) for k, v in layers]
        self._make_room()
        lengths = [len(self.sequences[index]) - self.shared for index in indices]
        rows = torch.from_numpy(np.repeat(indices, lengths))
        positions = torch.cat([torch.arange(length) for length in lengths])
        for own, new in zip(self.own_layers, layers, strict=True):
            for part, added in zip(own, new, strict=True):
                part[rows, :, positions] = added[0].transpose(0, 1)

    @property
    def bytes_per_token(self) -> int:
        """The memory that one more token takes."""
        return sum(part[0, :, 0].nbytes for layer in self.own_layers for part in layer)

    def step(self, active: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Add a token to each of the `active` sequences, and return their (active, vocabulary) logits."""
        anatomy = self.anatomy
        positions = anatomy.tensor([len(self.sequences[index]) for index in active])[:, None]
        for index, token in zip(active, tokens, strict=True):
            self.sequences[index].append(token)
        self._make_room()
        inputs = {"input_ids": anatomy.tensor(tokens)[:, None], "position_ids": positions}
        with _Step(self, active).attending():
            output = anatomy.model(**inputs, attention_mask=torch.ones_like(positions), use_cache=False)
        return output.logits[:, 0].float()

    def endings(self, rows: Sequence[TokenRow]) -> list[Ending]:
        """Find for each row the sequence that holds most of its start. What is to be read is never known."""
        ordered = sorted((tuple(ids), index) for index, ids in enumerate(self.sequences))
        found = []
        for row in rows:
            place = bisect_left(ordered, (row.decoder,))
            neighbours = ordered[max(0, place - 1) : place + 1]
            known, index = max((common_length([ids, row.decoder]), index) for ids, index in neighbours)
            found.append(Ending(row, index, min(known, len(row.decoder) - row.reads)))
        return found

    def _tree(self, endings: Sequence[Ending]) -> tuple[tree.Branches, tree.KeyValues]:
        """Lay out one pass. It inherits the shared start, and what its rows need of each sequence."""
        by_length = sorted(endings, key=lambda ending: ending.known)
        needed = {ending.sequence: ending.known - self.shared for ending in by_length}
        *starts, inherited = accumulate(needed.values(), initial=self.shared)
        start_of = dict(zip(needed, starts, strict=True))
        ids: list[int] = []
        positions: list[int] = []
        paths = []
        for row, sequence, known in endings:
            own = start_of[sequence] + np.arange(known - self.shared)
            new = inherited + len(ids) + np.arange(len(row.decoder) - known)
            paths.append(np.concatenate([np.arange(self.shared), own, new]))
            ids += row.decoder[known:]
            positions += range(known, len(row.decoder))
        layout = tree.Branches(inherited, ids, positions, paths, paths[0][:0])
        if inherited == self.shared:
            return layout, self.shared_layers

        def joined(shared: Tensor, own: Tensor) -> Tensor:
            return torch.cat([shared, *(own[None, index, :, :n] for index, n in needed.items())], 2)

        layers = zip(self.shared_layers, self.own_layers, strict=True)
        return layout, [(joined(shared[0], own[0]), joined(shared[1], own[1])) for shared, own in layers]

    def trees(self, endings: Sequence[Ending]) -> Iterator[tuple[list[int], tree.Branches, tree.KeyValues]]:
        """Yield each pass's indices into `endings`, layout and inherited keys and values.

        Every ending must know at least the shared start.
        """
        batch: list[int] = []
        new, inherited = 0, dict[int, int]()
        for index in sorted(range(len(endings)), key=lambda index: endings[index][1:]):
            row, sequence, known = endings[index]
            own = {sequence: known - self.shared}
            is_full = (
                new + len(row.decoder) - known > self._pass_tokens
                or sum((inherited | own).values()) > _INHERITED_PER_NEW * self._pass_tokens
            )
            if batch and is_full:
                yield batch, *self._tree([endings[member] for member in batch])
                batch, new, inherited = [], 0, {}
            batch.append(index)
            new, inherited = new + len(row.decoder) - known, inherited | own
        if batch:
            yield batch, *self._tree([endings[member] for member in batch])

    def as_dynamic_cache(self, indices: Sequence[int], length: int) -> Any:
        """Return the first `length` tokens of these sequences as a cache of Transformers' own."""

        def joined(shared: Tensor, own: Tensor) -> Tensor:
            start = shared[:, :, :length].expand(len(indices), -1, -1, -1)
            return torch.cat([start, own[list(indices), :, : max(0, length - self.shared)]], 2)

        layers = zip(self.shared_layers, self.own_layers, strict=True)
        pairs = ((joined(shared[0], own[0]), joined(shared[1], own[1])) for shared, own in layers)
        return DynamicCache(pairs, config=self.anatomy.model.config)
