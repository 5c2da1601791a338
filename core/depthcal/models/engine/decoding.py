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

# Given some rows' indices, logits and (rows, layers, width) states, returns each one's next token, or None.
Advance = Callable[[list[int], Tensor, Tensor], list[int | None]]


@dataclass(slots=True)
class Reply:
    """One row's generated tokens, and the (layers, width) hidden states that predicted each."""

    rng: np.random.Generator | None = None  # samples at temperature 1; None is greedy
    tokens: list[int] = field(default_factory=list)
    states: list[Tensor] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class PromptCache:
    """A key-value cache of each row's first `length` tokens."""

    cache: Any = None
    length: int = 0

    def fork(self) -> Any:
        """Return a copy to extend. A shallow one will do: layers replace their tensors as they grow."""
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


def _next_tokens(logits: Tensor, replies: Sequence[Reply]) -> list[int]:
    """Pick each row's next token from (rows, vocabulary) logits.

    The model's own generation settings, such as penalties, play no part.
    """
    if replies[0].rng is None:
        return logits.argmax(-1).tolist()
    cumulative = logits.cpu().double().softmax(-1).cumsum(-1)
    draws = torch.tensor([[reply.rng.random()] for reply in replies if reply.rng], dtype=torch.double)
    return torch.searchsorted(cumulative, draws)[:, 0].clamp(max=logits.shape[-1] - 1).tolist()


class Decoder:
    """A text generator for batches of rows, which caches keys and values where that is safe."""

    def __init__(self, trials: Trials) -> None:
        self.forward, self.anatomy = trials.forward, trials.forward.anatomy
        # A recurrent layer's cache is written in place, and may take only one token at a time.
        self.can_cache = trials.passes("generation cache", partial(self._generation_cache_error, trials))
        self.can_reuse_cache = (
            self.can_cache
            and self.forward.shares_prefix
            and trials.agrees("reused cache", partial(self._states_from_reused_cache, trials))
        )

    def _generation_cache_error(self, trials: Trials) -> float:
        """Return how far cached generation lies from the plain pass.

        Three rows start, and two go on token by token. RWKV's cache, for one, mixes up a batch's rows.
        """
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

    def _states_from_reused_cache(self, trials: Trials) -> Tensor:
        """Continue twice from one cache, to show whether the first use changed it."""
        prefix = self.cache_prompts([row.decoder for row in trials.rows], 4)
        self.last_states(trials.rows, prefix)
        return self.last_states(trials.rows, prefix)

    def _feed(self, ids: Sequence[Sequence[int]], cache: Any, **encoder: Any) -> tuple[Tensor, Any]:
        """Run rows of equal length. Return their last (rows, layers, width) states and the new cache."""
        anatomy = self.anatomy
        last_tokens = (anatomy.tensor(range(len(ids))), anatomy.tensor([len(ids[0]) - 1] * len(ids)))
        inputs = {
            "decoder_input_ids" if encoder else "input_ids": anatomy.tensor(ids),
            anatomy.cache_name: cache,
        }
        states, output = anatomy.run(last_tokens, **inputs, **encoder, use_cache=True)
        return states, output[anatomy.cache_name]

    def uses_cache(self, longest: int) -> bool:
        """Return whether a cache is safe for rows of up to `longest` tokens.

        Without one, every step reads its whole sequence again.
        """
        return self.can_cache and self.forward.budget.tokens > 1 and longest <= self.forward.rope_switch

    def cache_prompts(self, sequences: Sequence[Ids], length: int) -> PromptCache:
        """Cache each row's first `length` tokens. What is held or shared is not read again."""
        shared, cache = min(common_length(sequences), length), None
        endings = (
            held.endings([TokenRow((), ids) for ids in sequences]) if (held := self.forward.held) else []
        )
        known = min(length, min((ending.known for ending in endings), default=0))
        if held and known >= max(shared, 1):
            shared, cache = known, held.as_dynamic_cache([ending.sequence for ending in endings], known)
        elif shared:
            cache = self._feed([sequences[0][:shared]], None)[1]
            cache.reorder_cache(self.anatomy.tensor([0] * len(sequences)))
        if length > shared:
            cache = self._feed([ids[shared:length] for ids in sequences], cache)[1]
        return PromptCache(cache, length)

    def last_states(self, rows: Sequence[TokenRow], prefix: PromptCache | None) -> Tensor:
        """Return the (rows, layers, width) hidden states at each row's last position."""
        if prefix is None or not prefix.length:
            return self.forward.states(rows)
        return self.forward.padded(rows, prefix.fork(), prefix.length)[0]

    def _encode(self, rows: Sequence[TokenRow]) -> dict[str, Any]:
        if not self.anatomy.has_encoder:
            return {}
        inputs = self.forward.encoder_inputs(rows)
        encoded = self.anatomy.model.get_encoder()(**inputs)[0]
        return {"encoder_outputs": BaseModelOutput(encoded), "attention_mask": inputs["attention_mask"]}

    def extend(self, rows: Sequence[TokenRow], prefix: PromptCache | None, advance: Advance) -> None:
        """Add tokens to each row until `advance` ends it. With no `prefix`, nothing is cached."""
        sequences = [list(row.decoder) for row in rows]
        active = list(range(len(rows)))
        cache, fed = (prefix.fork(), prefix.length) if prefix else (None, 0)
        encoder = self._encode(rows) if prefix else {}
        while active:
            if prefix is None:
                ready = active
                states = self.last_states(
                    [TokenRow(rows[i].encoder, tuple(sequences[i])) for i in active], None
                )
            else:
                stepwise = cache is not None and not self.can_reuse_cache
                end = fed + 1 if stepwise else min(len(sequences[i]) for i in active)
                states, cache = self._feed([sequences[i][fed:end] for i in active], cache, **encoder)
                fed = end
                ready = [i for i in active if len(sequences[i]) == fed]
                if not ready:
                    continue
                states = states[self.anatomy.tensor([active.index(i) for i in ready])]
            tokens = dict(
                zip(ready, advance(ready, self.anatomy.decode(states[:, -1])[0], states), strict=True)
            )
            for index, token in tokens.items():
                if token is not None:
                    sequences[index].append(token)
            unfinished = [slot for slot, i in enumerate(active) if i not in tokens or tokens[i] is not None]
            if unfinished and len(unfinished) < len(active) and cache is not None:
                kept = self.anatomy.tensor(unfinished)
                cache, encoder = _keep_rows(cache, kept), _encoder_rows(encoder, kept)
            active = [active[slot] for slot in unfinished]

    def generate(
        self,
        rows: Sequence[TokenRow],
        replies: Sequence[Reply],
        prefix: PromptCache | None,
        finished: Callable[[list[int]], bool],
    ) -> None:
        """Extend each reply until it is finished, and keep the states that predicted its tokens."""

        def advance(ready: list[int], logits: Tensor, states: Tensor) -> list[int | None]:
            growing = [replies[index] for index in ready]
            for reply, token, state in zip(growing, _next_tokens(logits, growing), states, strict=True):
                reply.tokens.append(token)
                reply.states.append(state)
            return [None if finished(reply.tokens) else reply.tokens[-1] for reply in growing]

        self.extend(rows, prefix, advance)
