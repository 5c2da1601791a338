"""Try each shortcut against the plain pass, on real text, and keep those that give its result."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from depthcal.models.engine import attention, packing, recording
from depthcal.models.engine.anatomy import block_state
from depthcal.models.engine.batching import is_out_of_memory
from depthcal.models.engine.forward import Forward
from depthcal.models.engine.tokens import Ids, TokenRow

_SHARED = 3  # tokens with which both rows begin
_PLACES = ((0, 1, 2), (2, 3, 3))
_LEAST_TOLERANCE = 1e-4
_NOISE_MARGIN = 4


@dataclass(frozen=True, slots=True)
class Check:
    """How far a shortcut's states lie from the plain pass's, as a share of their size."""

    name: str
    error: float  # infinite if the shortcut does not run on this model
    tolerance: float

    @property
    def passed(self) -> bool:
        """Whether the shortcut may be used."""
        return self.error <= self.tolerance


def distance(found: Tensor, expected: Tensor) -> float:
    """The largest relative distance between two sets of vectors."""
    return float(((found.float() - expected).norm(dim=-1) / expected.norm(dim=-1).clamp(min=1e-20)).max())


class Trials:
    """Two rows of real text, their plain states, and how much of a difference is only rounding."""

    def __init__(self, forward: Forward, text: Ids, decoder_start: Ids) -> None:
        self.forward, self.checks = forward, list[Check]()
        sequences = [text[:6], (*text[:_SHARED], *text[6:8])]
        has_encoder = forward.anatomy.has_encoder
        self.rows = [TokenRow(ids, decoder_start) if has_encoder else TokenRow((), ids) for ids in sequences]
        self.plain = self._one_by_one()
        self.tolerance = max(_NOISE_MARGIN * self._noise(), _LEAST_TOLERANCE)

    def _one_by_one(self) -> Tensor:
        return torch.cat([self.forward.padded([row])[0] for row in self.rows]).float()

    def _noise(self) -> float:
        """How far the states move when each block's output is rounded in another way."""
        anatomy = self.forward.anatomy
        if anatomy.model.dtype == torch.float32:
            return 0.0
        step, generator = torch.finfo(anatomy.model.dtype).eps, torch.Generator().manual_seed(0)

        def shake(_: Any, __: Any, output: Any) -> None:
            state = block_state(output)
            state.mul_(1 + step * torch.randint(-1, 2, state.shape, generator=generator).to(state))

        with ExitStack() as hooks:
            for block in anatomy.blocks:
                hooks.enter_context(block.register_forward_hook(shake))
            return distance(self._one_by_one(), self.plain)

    def passes(self, name: str, error_of: Callable[[], float]) -> bool:
        """Note and judge the error that a shortcut makes."""
        try:
            error = error_of()
        except Exception as failure:  # an unfit shortcut can fail in any way
            if is_out_of_memory(failure):
                raise
            error = math.inf
        self.checks.append(Check(name, math.inf if math.isnan(error) else error, self.tolerance))
        return self.checks[-1].passed

    def agrees(self, name: str, attempt: Callable[[], Tensor]) -> bool:
        """Whether a way to compute the two rows' states gives the plain ones."""
        return self.passes(name, lambda: distance(attempt(), self.plain))


def _reported_attention(forward: Forward, rows: Sequence[TokenRow]) -> Tensor:
    """(rows, layers with attention, heads, places) from the model's own `output_attentions`."""
    found = []
    for row in rows:
        output = forward.anatomy.model(**forward.inputs([row]), output_attentions=True)
        reported = output.cross_attentions if forward.anatomy.has_encoder else output.attentions
        weights = torch.stack([layer[0, :, -1].float().cpu() for layer in reported if layer is not None])
        length = weights.shape[-1]
        found.append(weights @ recording.selectors([_PLACES], [np.arange(length)], length)[0])
    return torch.stack(found)


def _recording_error(recorded: Tensor | None, expected: Tensor) -> float:
    assert recorded is not None
    weights = recorded.cpu().exp().flatten(-2)
    with_attention = (weights != 1).flatten(2).any(-1).any(0)
    return distance(weights[:, with_attention].flatten(1), expected.flatten(1))


def _in_trees(forward: Forward, rows: Sequence[TokenRow]) -> list[Tensor]:
    """The rows' states and attention, twice over, from passes so small that one inherits from another."""
    whole, forward.tree_tokens = forward.tree_tokens, len(rows[0].decoder) + 1
    step, forward.tree_step = forward.tree_step, 4
    try:
        found: dict[int, list[Tensor]] = {}
        for batch, passed in forward.as_tree([*rows, *rows], range(4)):
            found |= {
                at: [part[index] for part in passed if part is not None] for index, at in enumerate(batch)
            }
    finally:
        forward.tree_tokens, forward.tree_step = whole, step
    return [
        torch.stack(parts).unflatten(0, (2, 2)) for parts in zip(*(found[at] for at in range(4)), strict=True)
    ]


def _try_attention(trials: Trials) -> int:
    """Wrap the model's attention if that serves anything. Returns how many heads a layer has recorded."""
    forward, model = trials.forward, trials.forward.anatomy.model
    own, rows = model.config.get_text_config(decoder=True)._attn_implementation, trials.rows
    if own not in attention.WRAPPABLE:
        return 0
    watched, reported = [replace(row, places=_PLACES) for row in rows], []

    def recorded() -> float:
        model.set_attn_implementation("eager")
        reported.append(_reported_attention(forward, rows))
        attention.wrap(model, own)
        states, found = forward.padded(watched)
        return max(distance(states, trials.plain), _recording_error(found, reported[0]))

    def as_tree() -> float:
        attention.wrap(model, own)
        forward.tree_reach = math.inf
        states, *found = _in_trees(forward, watched if records else rows)
        return max(
            [
                distance(states, trials.plain),
                *(_recording_error(each, reported[0]) for part in found for each in part),
            ]
        )

    records = trials.passes("recorded attention", recorded)
    if forward.anatomy.has_encoder or not trials.passes("prefix tree", as_tree):
        forward.tree_reach = 0
        if not records:
            model.set_attn_implementation(own)
    return reported[0].shape[2] if records else 0


def switch_on(trials: Trials, *, pack: bool) -> int:
    """Switch on every shortcut that is safe, and return how many heads a layer has recorded.

    `pack` lets the model's weights be laid out anew, where that is faster.
    """
    forward, rows, anatomy = trials.forward, trials.rows, trials.forward.anatomy

    def packed() -> Tensor:
        packing.pack(anatomy.model)
        return forward.states(rows)

    if not trials.agrees("batches", lambda: forward.padded(rows)[0]):
        forward.budget.tokens = 1  # rows affect each other, so they go one at a time
    heads = _try_attention(trials)
    if pack and packing.applies(anatomy.model) and not trials.agrees("packed weights", packed):
        packing.unpack(anatomy.model)
    if not anatomy.has_encoder and forward.budget.tokens > 1:
        forward.trims_last_block = True
        forward.trims_last_block = trials.agrees("trimmed last block", lambda: forward.padded(rows)[0])
        start = rows[0].decoder[:_SHARED]
        forward.shares_prefix = trials.agrees(
            "shared prefix", lambda: forward.padded(rows, forward.prefix_cache(start), _SHARED)[0]
        )
    return heads
