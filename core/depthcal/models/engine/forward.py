"""Batched forward passes that return every block's state at the positions that are read.

Every shortcut is off at first. `shortcuts` switches on those that match the plain pass on this model.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from depthcal.models.engine import recording, tree
from depthcal.models.engine.anatomy import Anatomy, StandIn, TokenIndex, swapped
from depthcal.models.engine.batching import (
    Budget,
    explain_out_of_memory,
    is_out_of_memory,
    out_of_memory,
    share_prefixes,
    within_memory,
)
from depthcal.models.engine.held import HeldCache
from depthcal.models.engine.tokens import Ids, TokenRow

# The (positions, layers, width) states of some rows, row after row, and their attention if it was recorded.
PassOutput = tuple[Tensor, Tensor | None]


def _frozen_cache(cache: Any) -> Any:
    """Wrap a one-row key-value cache so that it serves any batch size and never grows."""

    def update(keys: Tensor, values: Tensor, layer_idx: int, *args: Any, **kwargs: Any) -> Any:
        layer = copy.copy(cache.layers[layer_idx])
        layer.keys = layer.keys.expand(len(keys), -1, -1, -1)
        layer.values = layer.values.expand(len(keys), -1, -1, -1)
        return layer.update(keys, values, *args, **kwargs)

    frozen = copy.copy(cache)
    frozen.update = update
    return frozen


def _rope_switch(config: Any) -> float:
    """Return the length past which position encodings depend on the longest row of the batch."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return rope["original_max_position_embeddings"]
    return float("inf")


class Forward:
    """The forward passes of a model's blocks over rows of tokens."""

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy
        on_cpu = anatomy.device.type == "cpu"
        self.budget = Budget(1024, 24) if on_cpu else Budget(16384, 1024)
        # A tree is one sequence, so it stays short enough that no model treats it as a long text.
        self.tree_tokens, self.tree_step = (1024, 64) if on_cpu else (4096, 1024)
        self.rope_switch = _rope_switch(anatomy.model.config.get_text_config(decoder=True))
        self.trims_last_block = self.shares_prefix = False
        self.max_tree_length = 0.0  # the longest row that may go into a tree
        self.held: HeldCache | None = None
        self._layer_of = {
            part: layer for layer, block in enumerate(anatomy.blocks) for part in block.modules()
        }

    @property
    def longest_branch(self) -> float:
        """The longest row that gives the plain pass's result in a tree or a held cache."""
        return min(self.max_tree_length, self.rope_switch)

    def _pad(self, sequences: Sequence[Ids]) -> Tensor:
        """Return right-padded (rows, length) ids. A causal model never attends to the padding."""
        return self.anatomy.tensor(pad_sequence([torch.tensor(ids) for ids in sequences], batch_first=True))

    def _last_block_trimmed(self, where: TokenIndex) -> AbstractContextManager[None]:
        """Run the last block's MLP only at the tokens `where`, since nothing reads the others."""
        if not self.trims_last_block:
            return nullcontext()
        mlp = self.anatomy.blocks[-1].mlp

        def mlp_on_selected(state: Tensor) -> Tensor:
            selected = tuple(index.to(state.device) for index in where)
            return torch.zeros_like(state).index_put_(selected, mlp(state[selected][None])[0])

        path = f"{self.anatomy.blocks_path}.{len(self.anatomy.blocks) - 1}.mlp"
        return swapped(self.anatomy.model, path, StandIn(mlp, mlp_on_selected))

    def _run(self, where: TokenIndex, recorder: recording.Recorder | None, **inputs: Any) -> PassOutput:
        with self._last_block_trimmed(where), recorder.watching() if recorder else nullcontext():
            states, _ = self.anatomy.run(where, **inputs)
        return states, recorder.log_weights(len(self.anatomy.blocks)) if recorder else None

    def prefix_cache(self, prefix: Ids) -> Any:
        """Return the key-value cache of a prefix that several rows share."""
        where = (self.anatomy.tensor([0]), self.anatomy.tensor([len(prefix) - 1]))
        with self._last_block_trimmed(where):
            return _frozen_cache(
                self.anatomy.run(where, input_ids=self._pad([prefix]), use_cache=True)[1].cache
            )

    def encoder_inputs(self, rows: Sequence[TokenRow]) -> dict[str, Tensor]:
        """Return the encoder's padded ids and their mask."""
        ids = self._pad([row.encoder for row in rows])
        lengths = self.anatomy.tensor([len(row.encoder) for row in rows])
        return {
            "input_ids": ids,
            "attention_mask": (torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]).long(),
        }

    def inputs(self, rows: Sequence[TokenRow], cache: Any = None, skip: int = 0) -> dict[str, Any]:
        """Return the model's arguments for a padded batch, without each row's first `skip` tokens."""
        ids = self._pad([row.decoder[skip:] for row in rows])
        inputs: dict[str, Any] = {"input_ids": ids, "use_cache": cache is not None}
        if cache is not None:
            inputs[self.anatomy.cache_name] = cache
        if self.anatomy.has_encoder:
            inputs |= self.encoder_inputs(rows) | {"decoder_input_ids": ids}
        return inputs

    def padded(self, rows: Sequence[TokenRow], cache: Any = None, skip: int = 0) -> PassOutput:
        """Run the rows as one padded batch, given a cache of their first `skip` tokens."""
        ends = [len(row.decoder) - skip for row in rows]
        read = [
            (index, position)
            for index, row in enumerate(rows)
            for position in range(ends[index] - row.reads, ends[index])
        ]
        recorder, where = None, self.anatomy.tensor(read).unbind(1)
        if all(row.places for row in rows):
            lengths = [len(row.encoder or row.decoder) for row in rows]
            selectors = recording.selectors(
                [row.places for row in rows], list(map(np.arange, lengths)), max(lengths)
            )
            recorder = recording.Recorder(
                self._layer_of, selectors.to(self.anatomy.device), self.anatomy.tensor(ends) - 1
            )
        return self._run(where, recorder, **self.inputs(rows, cache, skip))

    def _tree_pass(
        self, rows: Sequence[TokenRow], layout: tree.Branches, cache: tree.KeyValues
    ) -> tuple[PassOutput, tree.TreePass]:
        """Run the rows as one prefix tree, given the keys and values that it inherits."""
        anatomy = self.anatomy
        read = np.concatenate([path[-row.reads :] for row, path in zip(rows, layout.paths, strict=True)])
        positions, recorder = anatomy.tensor(read - layout.inherited), None
        if all(row.places for row in rows):
            selectors = recording.selectors(
                [row.places for row in rows], layout.paths, layout.inherited + len(layout.ids)
            )
            recorder = recording.Recorder(self._layer_of, selectors.to(anatomy.device))
        like = torch.empty(0, dtype=anatomy.model.dtype, device=anatomy.device)
        in_tree = tree.TreePass(layout, cache, self.tree_step, like)
        inputs = {
            "input_ids": anatomy.tensor([layout.ids]),
            "position_ids": anatomy.tensor([layout.positions]),
        }
        with in_tree.attending():
            # With a mask given, Transformers does not wait for the device to look for packed sequences.
            ones = torch.ones_like(inputs["input_ids"])
            output = self._run(
                (positions * 0, positions), recorder, **inputs, attention_mask=ones, use_cache=False
            )
        if len(in_tree.next_cache) < len(anatomy.blocks):
            raise NotImplementedError("some blocks mix tokens without attention")
        return output, in_tree

    def as_tree(
        self, rows: Sequence[TokenRow], members: Sequence[int]
    ) -> Iterator[tuple[list[int], PassOutput]]:
        """Run the rows `members` as prefix trees, and yield as `passes` does.

        No row may be longer than `max_tree_length`.
        """
        order = sorted(members, key=lambda index: rows[index].decoder)
        sequences, reads = [rows[index].decoder for index in order], [rows[index].reads for index in order]
        done = inherited = 0
        cache: tree.KeyValues = []
        while done < len(order):
            layout = tree.branches(
                sequences, reads, done, inherited, min(self.budget.tokens, self.tree_tokens)
            )
            batch = order[done : done + len(layout.paths)]
            try:
                output, in_tree = self._tree_pass([rows[index] for index in batch], layout, cache)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise out_of_memory(f"on a single prompt of {len(sequences[done])} tokens") from error
                self.budget.tokens = len(layout.ids) // 2
                continue
            self.max_tree_length = min(self.max_tree_length, in_tree.window)
            done, inherited, cache = done + len(batch), len(layout.carried_over), in_tree.next_cache
            yield batch, output

    @contextmanager
    def holding(self, prompts: Sequence[Ids], longest: int) -> Iterator[HeldCache]:
        """Read prompts into a cache that can grow to `longest` tokens, which all passes meanwhile use."""
        pass_tokens = min(self.budget.tokens, self.tree_tokens)
        self.held = HeldCache(self.anatomy, self._tree_pass, prompts, longest, pass_tokens)
        try:
            yield self.held
        finally:
            self.held = None

    def _groups(self, rows: Sequence[TokenRow], members: list[int]) -> Iterator[tuple[int, list[int]]]:
        """Yield (shared prefix length, indices) for each group of rows that may be batched together."""
        short = [index for index in members if len(rows[index].decoder) <= self.rope_switch]
        yield 0, [index for index in members if len(rows[index].decoder) > self.rope_switch]
        if not self.shares_prefix:
            yield 0, short
            return
        shareable = [
            rows[index].decoder[: len(rows[index].decoder) - rows[index].reads + 1] for index in short
        ]
        for depth, group in share_prefixes(shareable, self.budget.overhead):
            yield depth, [short[member] for member in group]

    def _in_padded_batches(
        self, rows: Sequence[TokenRow], members: list[int]
    ) -> Iterator[tuple[list[int], PassOutput]]:
        def run(cache: Any, depth: int, batch: list[int]) -> PassOutput:
            return self.padded([rows[index] for index in batch], cache, depth)

        for depth, group in self._groups(rows, members):
            with explain_out_of_memory(f"on a shared prefix of {depth} tokens"):
                cache = self.prefix_cache(rows[group[0]].decoder[:depth]) if depth else None
            lengths = {index: len(rows[index].encoder + rows[index].decoder) - depth for index in group}
            yield from within_memory(lengths, self.budget, partial(run, cache, depth))

    def passes(self, rows: Sequence[TokenRow]) -> Iterator[tuple[list[int], PassOutput]]:
        """Run all rows, and yield each batch's indices into `rows` with its states and attention."""
        limit = self.longest_branch
        short = [index for index, row in enumerate(rows) if len(row.decoder) <= limit]
        if held := self.held:
            endings = held.endings(rows)
            begun = [index for index in short if endings[index].known >= held.shared]
            short = [index for index in short if endings[index].known < held.shared]
            for members, layout, inherited in held.trees([endings[index] for index in begun]):
                batch = [begun[member] for member in members]
                yield batch, self._tree_pass([rows[index] for index in batch], layout, inherited)[0]
        yield from self.as_tree(rows, short)
        yield from self._in_padded_batches(
            rows, [index for index, row in enumerate(rows) if len(row.decoder) > limit]
        )

    def states(self, rows: Sequence[TokenRow]) -> Tensor:
        """Return the (rows, layers, width) states at each row's last position, in the rows' order."""
        by_row = {
            row: state
            for batch, (states, _) in self.passes(rows)
            for row, state in zip(batch, states, strict=True)
        }
        return torch.stack([by_row[index] for index in range(len(rows))])
