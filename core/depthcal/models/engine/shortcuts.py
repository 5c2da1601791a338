"""Check each speed-up against the plain forward pass, on real text, and keep those that match it."""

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

_SHARED_TOKENS = 3  # tokens with which both rows begin
_PLACES = ((0, 1, 2), (2, 3, 3))  # the token positions of two made-up options
_MIN_TOLERANCE = 1e-4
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


def distance(actual: Tensor, expected: Tensor) -> float:
    """Return the largest relative distance between matching vectors, along the last axis."""
    return float(((actual.float() - expected).norm(dim=-1) / expected.norm(dim=-1).clamp(min=1e-20)).max())


class Trials:
    """The checks of a model's shortcuts.

    They use two rows of real text, the rows' states from the plain pass, and a tolerance for rounding.
    """

    def __init__(self, forward: Forward, text: Ids, decoder_start: Ids) -> None:
        self.forward, self.checks = forward, list[Check]()
        sequences = [text[:6], (*text[:_SHARED_TOKENS], *text[6:8])]
        has_encoder = forward.anatomy.has_encoder
        self.rows = [TokenRow(ids, decoder_start) if has_encoder else TokenRow((), ids) for ids in sequences]
        self.plain = self._one_by_one()
        self.tolerance = max(_NOISE_MARGIN * self._noise(), _MIN_TOLERANCE)

    def _one_by_one(self) -> Tensor:
        return torch.cat([self.forward.padded([row])[0] for row in self.rows]).float()

    def _noise(self) -> float:
        """Estimate how far the states move when each block's output is rounded differently."""
        anatomy = self.forward.anatomy
        if anatomy.model.dtype == torch.float32:
            return 0.0
        step, generator = torch.finfo(anatomy.model.dtype).eps, torch.Generator().manual_seed(0)

        def perturb(_: Any, __: Any, output: Any) -> None:
            state = block_state(output)
            state.mul_(1 + step * torch.randint(-1, 2, state.shape, generator=generator).to(state))

        with ExitStack() as hooks:
            for block in anatomy.blocks:
                hooks.enter_context(block.register_forward_hook(perturb))
            return distance(self._one_by_one(), self.plain)

    def passes(self, name: str, error_of: Callable[[], float]) -> bool:
        """Record the error that a shortcut makes, and return whether it is within the tolerance."""
        try:
            error = error_of()
        except Exception as failure:  # an unsuitable shortcut can fail in any way
            if is_out_of_memory(failure):
                raise
            error = math.inf
        self.checks.append(Check(name, math.inf if math.isnan(error) else error, self.tolerance))
        return self.checks[-1].passed

    def agrees(self, name: str, attempt: Callable[[], Tensor]) -> bool:
        """Record and return whether `attempt` reproduces the two rows' plain states."""
        return self.passes(name, lambda: distance(attempt(), self.plain))


def _reported_attention(forward: Forward, rows: Sequence[TokenRow]) -> Tensor:
    """Return (rows, layers with attention, heads, options * places) from `output_attentions`."""
    by_row = []
    for row in rows:
        output = forward.anatomy.model(**forward.inputs([row]), output_attentions=True)
        reported = output.cross_attentions if forward.anatomy.has_encoder else output.attentions
        weights = torch.stack([layer[0, :, -1].float().cpu() for layer in reported if layer is not None])
        length = weights.shape[-1]
        by_row.append(weights @ recording.selectors([_PLACES], [np.arange(length)], length)[0])
    return torch.stack(by_row)


def _recording_error(recorded: Tensor | None, expected: Tensor) -> float:
    """Return how far the recorded attention lies from the model's own, in layers that have any."""
    assert recorded is not None
    weights = recorded.cpu().exp().flatten(-2)
    with_attention = (weights != 1).flatten(2).any(-1).any(0)
    return distance(weights[:, with_attention].flatten(1), expected.flatten(1))


def _in_trees(forward: Forward, rows: Sequence[TokenRow]) -> list[Tensor]:
    """Run the two rows twice over, in trees so small that one pass inherits from another.

    Returns their states and any recorded attention, each as (2 copies, 2 rows, ...).
    """
    saved_tokens, forward.tree_tokens = forward.tree_tokens, len(rows[0].decoder) + 1
    saved_step, forward.tree_step = forward.tree_step, 4
    try:
        by_row: dict[int, list[Tensor]] = {}
        for batch, output in forward.as_tree([*rows, *rows], range(4)):
            by_row |= {
                row: [part[index] for part in output if part is not None] for index, row in enumerate(batch)
            }
    finally:
        forward.tree_tokens, forward.tree_step = saved_tokens, saved_step
    return [
        torch.stack(parts).unflatten(0, (2, 2))
        for parts in zip(*(by_row[row] for row in range(4)), strict=True)
    ]


def _try_attention(trials: Trials) -> int:
    """Check attention recording and the prefix tree, and wrap the model's attention if either works.

    Returns the number of heads that are recorded in each layer, or 0.
    """
    forward, model = trials.forward, trials.forward.anatomy.model
    implementation, rows = model.config.get_text_config(decoder=True)._attn_implementation, trials.rows
    if implementation not in attention.WRAPPABLE:
        return 0
    rows_with_places, reported = [replace(row, places=_PLACES) for row in rows], []

    def recorded() -> float:
        model.set_attn_implementation("eager")
        reported.append(_reported_attention(forward, rows))
        attention.wrap(model, implementation)
        states, weights = forward.padded(rows_with_places)
        return max(distance(states, trials.plain), _recording_error(weights, reported[0]))

    def as_tree() -> float:
        attention.wrap(model, implementation)
        forward.max_tree_length = math.inf
        states, *attentions = _in_trees(forward, rows_with_places if can_record else rows)
        errors = [_recording_error(copy, reported[0]) for copies in attentions for copy in copies]
        return max([distance(states, trials.plain), *errors])

    can_record = trials.passes("recorded attention", recorded)
    if forward.anatomy.has_encoder or not trials.passes("prefix tree", as_tree):
        forward.max_tree_length = 0
        if not can_record:
            model.set_attn_implementation(implementation)
    return reported[0].shape[2] if can_record else 0


def switch_on(trials: Trials, *, pack: bool) -> int:
    """Switch on every safe shortcut, and return the number of heads recorded in each layer.

    `pack` allows the model's weights to be reordered in place, where that is faster.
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
        prefix = rows[0].decoder[:_SHARED_TOKENS]
        forward.shares_prefix = trials.agrees(
            "shared prefix", lambda: forward.padded(rows, forward.prefix_cache(prefix), _SHARED_TOKENS)[0]
        )
    return heads
