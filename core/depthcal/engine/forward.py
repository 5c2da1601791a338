"""Batched forward passes that return every block's state at the answer position.

Each shortcut is tried against the plain pass when the model is loaded, and is dropped for an
architecture on which it gives another result.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from depthcal.engine import attention, packing, recording
from depthcal.engine.anatomy import Anatomy, StandIn, swapped
from depthcal.engine.batching import Budget, is_out_of_memory, share_prefixes, within_memory
from depthcal.engine.tokens import Ids, OptionPlaces

Row = tuple[Ids, Ids]  # encoder ids (empty for a decoder-only model), decoder ids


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
    """Runs a model's blocks on rows of tokens, by every shortcut that is safe for it."""

    def __init__(self, anatomy: Anatomy, *, pack: bool = False) -> None:
        """`pack` lets the model's weights and attention be changed in place, where that is faster."""
        self.anatomy = anatomy
        on_cpu = anatomy.device.type == "cpu"
        self.budget = Budget(1024, 24) if on_cpu else Budget(16384, 1024)
        self.rope_switch = _rope_switch(anatomy.model.config.get_text_config(decoder=True))
        self.trims_last_block = self.shares_prefix = self.packed = self.slices_attention = False
        self.heads = 0  # whose attention can be recorded, per layer
        self._layer_of = {part: at for at, block in enumerate(anatomy.blocks) for part in block.modules()}
        self._own_attention = anatomy.model.config._attn_implementation
        self._try_shortcuts(pack)

    def _try_shortcuts(self, pack: bool) -> None:
        start = (5, 6, 7)
        sequences = [(*start, 8, 9), (*start, 4)]
        has_encoder = self.anatomy.has_encoder
        rows = [(ids, (0,)) if has_encoder else ((), ids) for ids in sequences]
        plain = torch.cat([self.one_pass([row]) for row in rows]).float()
        tolerance = 1e-4 if self.anatomy.model.dtype == torch.float32 else 5e-2

        def agrees(attempt: Callable[[], Tensor]) -> bool:
            try:
                error = (attempt().float() - plain).norm(dim=-1)
            except Exception as failure:  # an unfit shortcut can fail in any way
                if is_out_of_memory(failure):
                    raise
                return False
            return bool((error <= tolerance * plain.norm(dim=-1)).all())

        def packed() -> Tensor:
            packing.pack(self.anatomy.model)
            return self.one_pass(rows)

        def sliced() -> Tensor:
            attention.wrap(model, own, 2)  # a step that these short rows exceed
            return self.one_pass(rows)

        model, own = self.anatomy.model, self._own_attention
        if own in attention.WRAPPABLE:
            if not agrees(partial(self._try_recording, rows, tolerance)):
                self.heads = 0
            self.slices_attention = pack and attention.can_slice(model, own) and agrees(sliced)
            if self.heads or self.slices_attention:
                attention.wrap(model, own, attention.STEP if self.slices_attention else None)
            else:
                model.set_attn_implementation(own)
        if pack and packing.applies(self.anatomy.model):
            self.packed = agrees(packed)
            if not self.packed:
                packing.unpack(self.anatomy.model)
        if not has_encoder:
            self.trims_last_block = True
            self.trims_last_block = agrees(lambda: self.one_pass(rows))
            self.shares_prefix = agrees(lambda: self.one_pass(rows, self._prefix(start), len(start)))
        if not (self.packed or self.trims_last_block or agrees(lambda: self.one_pass(rows))):
            self.budget.tokens = 1  # rows affect each other, so they go one at a time

    def _try_recording(self, rows: Sequence[Row], tolerance: float) -> Tensor:
        """Set `heads` if what is recorded equals what the model reports. Returns the rows' states."""
        model, places = self.anatomy.model, [[(0, 1, 2), (2, 3, 3)]] * len(rows)
        model.set_attn_implementation("eager")
        expected = []
        for row in rows:
            output = model(**self._inputs([row])[1], output_attentions=True)
            reported = output.cross_attentions if self.anatomy.has_encoder else output.attentions
            weights = torch.stack([layer[0, :, -1].float().cpu() for layer in reported if layer is not None])
            expected.append(weights @ recording.selectors(places[:1], weights.shape[-1])[0])
        attention.wrap(model, self._own_attention)
        states, recorder = self._recorded_pass(rows, places)
        found = torch.stack([recorder.by_layer[layer].cpu() for layer in sorted(recorder.by_layer)], dim=1)
        if (found - torch.stack(expected)).norm() <= tolerance * found.norm():
            self.heads = found.shape[2]
        return states

    def _pad(self, sequences: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """Right-padded ids and their lengths. A causal model never looks at what comes after."""
        ids = pad_sequence([torch.tensor(ids) for ids in sequences], batch_first=True)
        return self.anatomy.tensor(ids), self.anatomy.tensor([len(ids) for ids in sequences])

    def _trimmed(self, positions: Tensor) -> AbstractContextManager[None]:
        """Nothing reads the last block's other positions, so its MLP can skip them."""
        if not self.trims_last_block:
            return nullcontext()
        mlp = self.anatomy.blocks[-1].mlp

        def at_answer(state: Tensor) -> Tensor:
            rows = torch.arange(len(state), device=state.device)
            return mlp(state[rows, positions.to(state.device)][:, None]).expand_as(state)

        path = f"{self.anatomy.blocks_path}.{len(self.anatomy.blocks) - 1}.mlp"
        return swapped(self.anatomy.model, path, StandIn(mlp, at_answer))

    def _prefix(self, prefix: Ids) -> Any:
        ids, lengths = self._pad([prefix])
        with self._trimmed(lengths - 1):
            return _shared(self.anatomy.run(lengths - 1, input_ids=ids, use_cache=True)[1].cache)

    def encoder_inputs(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        """The encoder's padded ids and their mask."""
        ids, lengths = self._pad([encoder for encoder, _ in rows])
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
        return {"input_ids": ids, "attention_mask": mask.long()}

    def _inputs(self, rows: Sequence[Row], cache: Any = None, skip: int = 0) -> tuple[Tensor, dict[str, Any]]:
        """Each row's answer position, and the model's arguments."""
        ids, lengths = self._pad([decoder[skip:] for _, decoder in rows])
        inputs: dict[str, Any] = {"input_ids": ids, "use_cache": cache is not None}
        if cache is not None:
            inputs["cache"] = cache
        if self.anatomy.has_encoder:
            inputs |= self.encoder_inputs(rows) | {"decoder_input_ids": ids}
        return lengths - 1, inputs

    def one_pass(self, rows: Sequence[Row], cache: Any = None, skip: int = 0) -> Tensor:
        """(rows, layers, width), given a cache of the rows' first `skip` tokens."""
        positions, inputs = self._inputs(rows, cache, skip)
        with self._trimmed(positions):
            return self.anatomy.run(positions, **inputs)[0]

    def _recorded_pass(
        self, rows: Sequence[Row], places: Sequence[Sequence[OptionPlaces]], cache: Any = None, skip: int = 0
    ) -> tuple[Tensor, recording.Recorder]:
        positions = self.anatomy.tensor([len(decoder) - skip - 1 for _, decoder in rows])
        length = max(len(encoder or decoder) for encoder, decoder in rows)
        chosen = recording.selectors(places, length).to(self.anatomy.device)
        recorder = recording.Recorder(self._layer_of, positions, chosen)
        with recorder.watching():
            return self.one_pass(rows, cache, skip), recorder

    def _groups(self, rows: Sequence[Row]) -> Iterator[tuple[int, list[int]]]:
        short = [index for index, (_, ids) in enumerate(rows) if len(ids) <= self.rope_switch]
        yield 0, [index for index, (_, ids) in enumerate(rows) if len(ids) > self.rope_switch]
        if not self.shares_prefix:
            yield 0, short
            return
        for depth, members in share_prefixes([rows[i][1] for i in short], self.budget.overhead):
            yield depth, [short[member] for member in members]

    def passes(
        self, rows: Sequence[Row], places: Sequence[Sequence[OptionPlaces]] | None = None
    ) -> Iterator[tuple[list[int], tuple[Tensor, Tensor | None]]]:
        """Yield indices into `rows`, with their (batch, layers, width) states, until all are done.

        Given each row's `places`, the attention to them comes beside the states.
        """

        def run(cache: Any, depth: int, batch: list[int]) -> tuple[Tensor, Tensor | None]:
            own = [rows[index] for index in batch]
            if places is None:
                return self.one_pass(own, cache, depth), None
            states, recorder = self._recorded_pass(own, [places[index] for index in batch], cache, depth)
            return states, recorder.logarithms(len(self.anatomy.blocks))

        for depth, members in self._groups(rows):
            cache = self._prefix(rows[members[0]][1][:depth]) if depth else None
            lengths = {index: sum(map(len, rows[index])) - depth for index in members}
            yield from within_memory(lengths, self.budget, partial(run, cache, depth))

    def states(self, rows: Sequence[Row]) -> Iterator[tuple[list[int], Tensor]]:
        """`passes`, for the states alone."""
        return ((batch, states) for batch, (states, _) in self.passes(rows))
