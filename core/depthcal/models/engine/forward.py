"""Batched forward passes that return every block's state at the positions that are read.

It starts with no shortcut. `shortcuts` switches on each that gives the plain pass's result on this model.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from depthcal.models.engine import recording, tree
from depthcal.models.engine.anatomy import Anatomy, StandIn, Where, swapped
from depthcal.models.engine.batching import (
    Budget,
    all_or_nothing,
    is_out_of_memory,
    out_of_memory,
    share_prefixes,
    within_memory,
)
from depthcal.models.engine.tokens import Ids, TokenRow

# The (positions, layers, width) states of some rows, one after another, and perhaps their attention.
Passed = tuple[Tensor, Tensor | None]


def _shared(cache: Any) -> Any:
    """A one-row key-value cache that serves any batch and never grows."""

    def update(keys: Tensor, values: Tensor, layer_idx: int, *args: Any, **kwargs: Any) -> Any:
        layer = copy.copy(cache.layers[layer_idx])
        layer.keys = layer.keys.expand(len(keys), -1, -1, -1)
        layer.values = layer.values.expand(len(keys), -1, -1, -1)
        return layer.update(keys, values, *args, **kwargs)

    frozen = copy.copy(cache)
    frozen.update = update
    return frozen


def _rope_switch(config: Any) -> float:
    """The length past which position encodings depend on the longest row of the batch."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return rope["original_max_position_embeddings"]
    return float("inf")


class Forward:
    """Runs a model's blocks on rows of tokens."""

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy
        on_cpu = anatomy.device.type == "cpu"
        self.budget = Budget(1024, 24) if on_cpu else Budget(16384, 1024)
        # A tree is one sequence, so it stays short enough that no model treats it as a long text.
        self.tree_tokens, self.tree_step = (1024, 64) if on_cpu else (4096, 1024)
        self.rope_switch = _rope_switch(anatomy.model.config.get_text_config(decoder=True))
        self.trims_last_block = self.shares_prefix = False
        self.tree_reach = 0.0  # the longest row that may go into a tree
        self._layer_of = {part: at for at, block in enumerate(anatomy.blocks) for part in block.modules()}

    def _pad(self, sequences: Sequence[Ids]) -> Tensor:
        """Right-padded ids. A causal model never looks at what comes after."""
        return self.anatomy.tensor(pad_sequence([torch.tensor(ids) for ids in sequences], batch_first=True))

    def _trimmed(self, where: Where) -> AbstractContextManager[None]:
        """Nothing reads the last block's other positions, so its MLP can skip them."""
        if not self.trims_last_block:
            return nullcontext()
        mlp = self.anatomy.blocks[-1].mlp

        def where_read(state: Tensor) -> Tensor:
            at = tuple(index.to(state.device) for index in where)
            return torch.zeros_like(state).index_put_(at, mlp(state[at][None])[0])

        path = f"{self.anatomy.blocks_path}.{len(self.anatomy.blocks) - 1}.mlp"
        return swapped(self.anatomy.model, path, StandIn(mlp, where_read))

    def _run(self, where: Where, recorder: recording.Recorder | None, **inputs: Any) -> Passed:
        with self._trimmed(where), recorder.watching() if recorder else nullcontext():
            states, _ = self.anatomy.run(where, **inputs)
        return states, recorder.logarithms(len(self.anatomy.blocks)) if recorder else None

    def prefix_cache(self, prefix: Ids) -> Any:
        """The keys and values of a start that several rows share."""
        where = (self.anatomy.tensor([0]), self.anatomy.tensor([len(prefix) - 1]))
        with self._trimmed(where):
            return _shared(self.anatomy.run(where, input_ids=self._pad([prefix]), use_cache=True)[1].cache)

    def encoder_inputs(self, rows: Sequence[TokenRow]) -> dict[str, Tensor]:
        """The encoder's padded ids and their mask."""
        ids, lengths = (
            self._pad([row.encoder for row in rows]),
            self.anatomy.tensor([len(row.encoder) for row in rows]),
        )
        return {
            "input_ids": ids,
            "attention_mask": (torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]).long(),
        }

    def inputs(self, rows: Sequence[TokenRow], cache: Any = None, skip: int = 0) -> dict[str, Any]:
        """The model's arguments for these rows, side by side."""
        ids = self._pad([row.decoder[skip:] for row in rows])
        inputs: dict[str, Any] = {"input_ids": ids, "use_cache": cache is not None}
        if cache is not None:
            inputs[self.anatomy.cache_name] = cache
        if self.anatomy.has_encoder:
            inputs |= self.encoder_inputs(rows) | {"decoder_input_ids": ids}
        return inputs

    def padded(self, rows: Sequence[TokenRow], cache: Any = None, skip: int = 0) -> Passed:
        """One pass over rows side by side, given a cache of their first `skip` tokens."""
        ends = [len(row.decoder) - skip for row in rows]
        read = [
            (at, position)
            for at, row in enumerate(rows)
            for position in range(ends[at] - row.reads, ends[at])
        ]
        recorder, where = None, self.anatomy.tensor(read).unbind(1)
        if all(row.places for row in rows):
            lengths = [len(row.encoder or row.decoder) for row in rows]
            chosen = recording.selectors(
                [row.places for row in rows], list(map(np.arange, lengths)), max(lengths)
            )
            recorder = recording.Recorder(
                self._layer_of, chosen.to(self.anatomy.device), self.anatomy.tensor(ends) - 1
            )
        return self._run(where, recorder, **self.inputs(rows, cache, skip))

    def _over_branches(
        self, rows: Sequence[TokenRow], found: tree.Branches, kept: tree.Kept
    ) -> tuple[Passed, tree.TreePass]:
        anatomy = self.anatomy
        read = np.concatenate([path[-row.reads :] for row, path in zip(rows, found.paths, strict=True)])
        positions, recorder = anatomy.tensor(read - found.inherited), None
        if all(row.places for row in rows):
            chosen = recording.selectors(
                [row.places for row in rows], found.paths, found.inherited + len(found.ids)
            )
            recorder = recording.Recorder(self._layer_of, chosen.to(anatomy.device))
        like = torch.empty(0, dtype=anatomy.model.dtype, device=anatomy.device)
        in_tree = tree.TreePass(found, kept, self.tree_step, like)
        inputs = {"input_ids": anatomy.tensor([found.ids]), "position_ids": anatomy.tensor([found.positions])}
        with in_tree.attending():
            # With a mask given, Transformers does not wait for the device to look for packed sequences.
            ones = torch.ones_like(inputs["input_ids"])
            passed = self._run(
                (positions * 0, positions), recorder, **inputs, attention_mask=ones, use_cache=False
            )
        if len(in_tree.left) < len(anatomy.blocks):
            raise NotImplementedError("some blocks mix tokens without attention")
        return passed, in_tree

    def as_tree(self, rows: Sequence[TokenRow], members: Sequence[int]) -> Iterator[tuple[list[int], Passed]]:
        """`passes` for these of the rows, which must be within `tree_reach`."""
        order = sorted(members, key=lambda index: rows[index].decoder)
        sequences, reads = [rows[index].decoder for index in order], [rows[index].reads for index in order]
        done = inherited = 0
        kept: tree.Kept = []
        while done < len(order):
            found = tree.branches(
                sequences, reads, done, inherited, min(self.budget.tokens, self.tree_tokens)
            )
            batch = order[done : done + len(found.paths)]
            try:
                passed, in_tree = self._over_branches([rows[index] for index in batch], found, kept)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise out_of_memory(f"on a single prompt of {len(sequences[done])} tokens") from error
                self.budget.tokens = len(found.ids) // 2
                continue
            self.tree_reach = min(self.tree_reach, in_tree.window)
            done, inherited, kept = done + len(batch), len(found.bequeathed), in_tree.left
            yield batch, passed

    def _groups(self, rows: Sequence[TokenRow], members: list[int]) -> Iterator[tuple[int, list[int]]]:
        short = [index for index in members if len(rows[index].decoder) <= self.rope_switch]
        yield 0, [index for index in members if len(rows[index].decoder) > self.rope_switch]
        if not self.shares_prefix:
            yield 0, short
            return
        unread = [rows[index].decoder[: len(rows[index].decoder) - rows[index].reads + 1] for index in short]
        for depth, found in share_prefixes(unread, self.budget.overhead):
            yield depth, [short[member] for member in found]

    def _side_by_side(
        self, rows: Sequence[TokenRow], members: list[int]
    ) -> Iterator[tuple[list[int], Passed]]:
        def run(cache: Any, depth: int, batch: list[int]) -> Passed:
            return self.padded([rows[index] for index in batch], cache, depth)

        for depth, group in self._groups(rows, members):
            with all_or_nothing(f"on a shared start of {depth} tokens"):
                cache = self.prefix_cache(rows[group[0]].decoder[:depth]) if depth else None
            lengths = {index: len(rows[index].encoder + rows[index].decoder) - depth for index in group}
            yield from within_memory(lengths, self.budget, partial(run, cache, depth))

    def passes(self, rows: Sequence[TokenRow]) -> Iterator[tuple[list[int], Passed]]:
        """Yield indices into `rows`, with their states and attention, until all are done."""
        reach = min(self.tree_reach, self.rope_switch)
        yield from self.as_tree(rows, [at for at, row in enumerate(rows) if len(row.decoder) <= reach])
        yield from self._side_by_side(rows, [at for at, row in enumerate(rows) if len(row.decoder) > reach])

    def states(self, rows: Sequence[TokenRow]) -> Tensor:
        """(rows, layers, width) at the last position of each, in their order."""
        found = {
            at: state
            for batch, (states, _) in self.passes(rows)
            for at, state in zip(batch, states, strict=True)
        }
        return torch.stack([found[index] for index in range(len(rows))])
