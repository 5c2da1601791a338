"""Batched token-by-token decoding that keeps every block's state.

No row is ever padded. All rows advance together, and one whose prompt is longer is fed its own
tokens while the others already generate. So no mask or position id is needed, and a sliding window
sees exactly what it would see alone.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from depthcal.models.engine.shortcuts import Trials, distance
from depthcal.models.engine.tokens import Ids, TokenRow, common_length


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

    def fork(self) -> Any:
        """A cache to extend, leaving this one as it is. Its layers replace their tensors as they grow."""
        if self.cache is None:
            return None
        cache = copy.copy(self.cache)
        cache.layers = [copy.copy(layer) for layer in cache.layers]
        return cache


def _keep_rows(cache: Any, rows: Tensor) -> Any:
    if isinstance(cache, list):  # RWKV's state
        return [tensor[rows] for tensor in cache]
    cache.reorder_cache(rows)
    return cache


def _encoder_rows(encoder: dict[str, Any], rows: Tensor) -> dict[str, Any]:
    if not encoder:
        return {}
    encoded = BaseModelOutput(encoder["encoder_outputs"][0][rows])
    return {"encoder_outputs": encoded, "attention_mask": encoder["attention_mask"][rows]}


def _choose(logits: Tensor, replies: Sequence[Reply]) -> list[int]:
    """From raw logits: a model's own generation settings, such as penalties, play no part."""
    if replies[0].rng is None:
        return logits.argmax(-1).tolist()
    cumulative = logits.cpu().double().softmax(-1).cumsum(-1)
    draws = torch.tensor([[reply.rng.random()] for reply in replies if reply.rng], dtype=torch.double)
    return torch.searchsorted(cumulative, draws)[:, 0].clamp(max=logits.shape[-1] - 1).tolist()


class Decoder:
    """Generates for a batch of rows."""

    def __init__(self, trials: Trials) -> None:
        self.forward, self.anatomy = trials.forward, trials.forward.anatomy
        # A recurrent layer's cache is written in place, and may take only one token at a time.
        self.steps = trials.passes("generation cache", partial(self._error_of_steps, trials))
        self.continues = (
            self.steps
            and self.forward.shares_prefix
            and trials.agrees("reused cache", partial(self._continued, trials))
        )

    def _error_of_steps(self, trials: Trials) -> float:
        """Three rows start, and two go on token by token. RWKV's cache, for one, mixes up a batch's rows."""
        text = trials.rows[0].encoder or trials.rows[0].decoder
        rows = [TokenRow(row.encoder, row.decoder[:2]) for row in (*trials.rows, trials.rows[0])]
        encoder = self._encode(rows)
        _, cache = self._feed([row.decoder for row in rows], None, **encoder)
        kept = self.anatomy.tensor([1, 2])
        cache, encoder = _keep_rows(cache, kept), _encoder_rows(encoder, kept)
        endings = (text[2:5], text[3:6])
        for tokens in zip(*endings, strict=True):
            states, cache = self._feed([[token] for token in tokens], cache, **encoder)
        whole = [TokenRow(row.encoder, row.decoder + end) for row, end in zip(rows[1:], endings, strict=True)]
        return distance(states, torch.cat([self.forward.padded([row])[0] for row in whole]).float())

    def _continued(self, trials: Trials) -> Tensor:
        start = self.start([row.decoder for row in trials.rows], 4)
        self.last_states(trials.rows, start)
        return self.last_states(trials.rows, start)

    def _feed(self, ids: Sequence[Sequence[int]], cache: Any, **encoder: Any) -> tuple[Tensor, Any]:
        anatomy = self.anatomy
        where = (anatomy.tensor(range(len(ids))), anatomy.tensor([len(ids[0]) - 1] * len(ids)))
        inputs = {
            "decoder_input_ids" if encoder else "input_ids": anatomy.tensor(ids),
            anatomy.cache_name: cache,
        }
        states, output = anatomy.run(where, **inputs, **encoder, use_cache=True)
        return states, output[anatomy.cache_name]

    def caches(self, longest: int) -> bool:
        """Where a cache is not known to be safe, every step reads its whole sequence again."""
        return self.steps and self.forward.budget.tokens > 1 and longest <= self.forward.rope_switch

    def start(self, sequences: Sequence[Ids], length: int) -> Start:
        """Read the rows' first `length` tokens, and what they all share only once."""
        shared, cache = min(common_length(sequences), length), None
        if shared:
            cache = self._feed([sequences[0][:shared]], None)[1]
            cache.reorder_cache(self.anatomy.tensor([0] * len(sequences)))
        if length > shared:
            cache = self._feed([ids[shared:length] for ids in sequences], cache)[1]
        return Start(cache, length)

    def last_states(self, rows: Sequence[TokenRow], start: Start | None) -> Tensor:
        """(rows, layers, width) at each row's last position."""
        if start is None or not start.length:
            return self.forward.states(rows)
        return self.forward.padded(rows, start.fork(), start.length)[0]

    def _encode(self, rows: Sequence[TokenRow]) -> dict[str, Any]:
        if not self.anatomy.has_encoder:
            return {}
        inputs = self.forward.encoder_inputs(rows)
        encoded = self.anatomy.model.get_encoder()(**inputs)[0]
        return {"encoder_outputs": BaseModelOutput(encoded), "attention_mask": inputs["attention_mask"]}

    def generate(
        self,
        rows: Sequence[TokenRow],
        replies: Sequence[Reply],
        start: Start | None,
        finished: Callable[[list[int]], bool],
    ) -> None:
        """Extend each reply until it is finished. With no `start`, nothing is cached."""
        sequences = [list(row.decoder) for row in rows]
        active = list(range(len(rows)))
        cache, fed = (start.fork(), start.length) if start else (None, 0)
        encoder = self._encode(rows) if start else {}
        while active:
            if start is None:
                ready = active
                states = self.last_states(
                    [TokenRow(rows[i].encoder, tuple(sequences[i])) for i in active], None
                )
            else:
                stepwise = cache is not None and not self.continues
                reach = fed + 1 if stepwise else min(len(sequences[i]) for i in active)
                states, cache = self._feed([sequences[i][fed:reach] for i in active], cache, **encoder)
                fed = reach
                ready = [i for i in active if len(sequences[i]) == fed]
                if not ready:
                    continue
                states = states[self.anatomy.tensor([active.index(i) for i in ready])]
            tokens = _choose(self.anatomy.decode(states[:, -1])[0], [replies[i] for i in ready])
            for index, token, state in zip(ready, tokens, states, strict=True):
                sequences[index].append(token)
                replies[index].tokens.append(token)
                replies[index].states.append(state)
            going = [at for at, i in enumerate(active) if i not in ready or not finished(replies[i].tokens)]
            if going and len(going) < len(active) and cache is not None:
                kept = self.anatomy.tensor(going)
                cache, encoder = _keep_rows(cache, kept), _encoder_rows(encoder, kept)
            active = [active[at] for at in going]
