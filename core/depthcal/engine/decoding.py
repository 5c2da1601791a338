"""Batched token-by-token decoding that keeps every block's state.

No row is ever padded. All rows advance together, and one whose prompt is longer is fed its own
tokens while the others already generate. So no mask or position id is needed, and a sliding window
sees exactly what it would see alone.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from depthcal.engine.forward import Forward, Row
from depthcal.engine.tokens import Ids, common_length


@dataclass(slots=True)
class Reply:
    """One row's generated tokens, and the (layers, width) states that chose each."""

    rng: np.random.Generator | None = None  # samples at temperature 1; None is greedy
    tokens: list[int] = field(default_factory=list)
    states: list[Tensor] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Start:
    """A key-value cache of each row's first `length` tokens."""

    cache: Any = None
    length: int = 0

    def fork(self, rows: Tensor | None = None) -> Any:
        """A cache to extend, leaving this one as it is. Layers replace their tensors as they grow."""
        if self.cache is None:
            return None
        cache = copy.copy(self.cache)
        cache.layers = [copy.copy(layer) for layer in cache.layers]
        if rows is not None:
            cache.reorder_cache(rows)
        return cache


def _choose(logits: Tensor, replies: Sequence[Reply]) -> list[int]:
    """From raw logits: a model's own generation settings, such as penalties, play no part."""
    if replies[0].rng is None:
        return logits.argmax(-1).tolist()
    cumulative = logits.cpu().double().softmax(-1).cumsum(-1)
    draws = torch.tensor([[reply.rng.random()] for reply in replies if reply.rng], dtype=torch.double)
    return torch.searchsorted(cumulative, draws)[:, 0].clamp(max=logits.shape[-1] - 1).tolist()


class Decoder:
    """Generates for a batch of rows."""

    def __init__(self, forward: Forward) -> None:
        self.forward, self.anatomy = forward, forward.anatomy

    def _feed(self, ids: Sequence[Sequence[int]], cache: Any, **encoder: Any) -> tuple[Tensor, Any]:
        name = "decoder_input_ids" if encoder else "input_ids"
        last = self.anatomy.tensor([len(ids[0]) - 1] * len(ids))
        inputs = {name: self.anatomy.tensor(ids), "cache": cache, "use_cache": True}
        states, output = self.anatomy.run(last, **inputs, **encoder)
        return states, output.cache

    def caches(self, longest: int) -> bool:
        """Where a cache is not known to be safe, every step reads its whole sequence again."""
        return self.anatomy.has_encoder or (
            self.forward.shares_prefix and longest <= self.forward.rope_switch
        )

    def start(self, sequences: Sequence[Ids], length: int) -> Start:
        """Read the rows' first `length` tokens, and what they all share only once."""
        shared, cache = min(common_length(sequences), length), None
        if shared:
            cache = self._feed([sequences[0][:shared]], None)[1]
            cache.reorder_cache(self.anatomy.tensor([0] * len(sequences)))
        if length > shared:
            cache = self._feed([ids[shared:length] for ids in sequences], cache)[1]
        return Start(cache, length)

    def last_states(self, rows: Sequence[Row], start: Start | None) -> Tensor:
        """(rows, layers, width) at each row's last position."""
        if start is not None:
            return self.forward.one_pass(rows, start.fork(), start.length)
        found = {
            i: s for batch, states in self.forward.states(rows) for i, s in zip(batch, states, strict=True)
        }
        return torch.stack([found[index] for index in range(len(rows))])

    def _encode(self, rows: Sequence[Row]) -> dict[str, Any]:
        if not self.anatomy.has_encoder:
            return {}
        inputs = self.forward.encoder_inputs(rows)
        encoded = self.anatomy.model.get_encoder()(**inputs)[0]
        return {"encoder_outputs": (encoded,), "attention_mask": inputs["attention_mask"]}

    def generate(
        self,
        rows: Sequence[Row],
        replies: Sequence[Reply],
        start: Start | None,
        finished: Callable[[list[int]], bool],
    ) -> None:
        """Extend each reply until it is finished. With no `start`, nothing is cached."""
        sequences = [list(decoder) for _, decoder in rows]
        active = list(range(len(rows)))
        cache, fed = (start.fork(), start.length) if start else (None, 0)
        encoder = self._encode(rows) if start else {}
        while active:
            if start is None:
                ready = active
                states = self.last_states([(rows[i][0], tuple(sequences[i])) for i in active], None)
            else:
                reach = min(len(sequences[i]) for i in active)
                states, cache = self._feed([sequences[i][fed:reach] for i in active], cache, **encoder)
                fed = reach
                ready = [i for i in active if len(sequences[i]) == fed]
                states = states[self.anatomy.tensor([active.index(i) for i in ready])]
            tokens = _choose(self.anatomy.decode(states[:, -1])[0], [replies[i] for i in ready])
            for index, token, state in zip(ready, tokens, states, strict=True):
                sequences[index].append(token)
                replies[index].tokens.append(token)
                replies[index].states.append(state)
            going = [at for at, i in enumerate(active) if i not in ready or not finished(replies[i].tokens)]
            if going and len(going) < len(active) and cache is not None:
                kept = self.anatomy.tensor(going)
                cache.reorder_cache(kept)
                if encoder:
                    encoder = {
                        "encoder_outputs": (encoder["encoder_outputs"][0][kept],),
                        "attention_mask": encoder["attention_mask"][kept],
                    }
            active = [active[at] for at in going]
