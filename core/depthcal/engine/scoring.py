"""Measure multiple-choice prompts at every layer."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from depthcal.engine.anatomy import Anatomy
from depthcal.engine.forward import Forward
from depthcal.engine.loading import unsupported
from depthcal.engine.tokens import Encoded, Encoder
from depthcal.errors import setting
from depthcal.records.questions import LETTERS, Prompt
from depthcal.records.results import Reading, Scored, Skipped
from depthcal.records.views import Tail

TOP_TOKENS = 5
_LOGITS_ON_CPU, _LOGITS_ON_GPU = 2**24, 2**27  # at once: 64 and 512 MB in float32
Outcome = tuple[int, Scored | Skipped]
BOTH_TAILS: tuple[Tail, ...] = ("normed", "raw")


def spelled_label(token: str) -> int:
    """The index of the option letter that a token spells, or -1."""
    text = unicodedata.normalize("NFKC", token).strip()
    return LETTERS.find(text) if len(text) == 1 else -1


def entropy_bits(log_probs: Tensor) -> Tensor:
    """Over the last axis, which is overwritten. The floor keeps exp clear of slow subnormal numbers."""
    log_probs.clamp_(min=-80)
    return -log_probs.exp().mul_(log_probs).sum(-1) / math.log(2)


def _context_length(model: Any, tokenizer: Any) -> float:
    config = model.config.get_text_config(decoder=True)
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "n_positions", None)
    return limit or tokenizer.model_max_length


class _Summary(NamedTuple):
    """What is kept of (items, layers, vocabulary) log-probabilities. It stays on the device."""

    chosen: Tensor
    entropy: Tensor
    top_ids: Tensor
    top_probs: Tensor
    received: Tensor


class Engine:
    """A loaded model that can be read at every layer."""

    @torch.inference_mode()
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        name: str,
        chat: bool = True,
        pack: bool = False,
    ) -> None:
        self.encoder = Encoder(tokenizer, model, chat=chat)
        self.context_length = _context_length(model, tokenizer)
        self.token_text = cache(lambda token: tokenizer.decode([token]))
        try:
            self.anatomy = Anatomy(model)
            self._check_tail()
        except torch.OutOfMemoryError:
            raise
        except (LookupError, AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise unsupported(name, f"its layers cannot be decoded ({error})") from error
        self.forward = Forward(self.anatomy, pack=pack)
        self.layers = len(self.anatomy.blocks)
        self.heads = self.forward.heads if tokenizer.is_fast else 0  # only such a tokenizer gives offsets
        logits = _LOGITS_ON_CPU if self.anatomy.device.type == "cpu" else _LOGITS_ON_GPU
        self.rows_at_once = max(1, logits // (self.layers * self.vocabulary))

    def _check_tail(self) -> None:
        """Decoding the last block must reproduce the model's own logits."""
        anatomy = self.anatomy
        ids = anatomy.tensor([[5, 6, 7]])
        inputs = {"input_ids": ids, "use_cache": False}
        if anatomy.has_encoder:
            inputs["decoder_input_ids"] = ids
        states, _ = anatomy.run(anatomy.tensor([2]), **inputs)
        decoded, received = anatomy.decode(states[:, -1])
        expected = anatomy.model(**inputs).logits[:, -1].float()
        self.block_width, self.width = states.shape[-1], received.shape[-1]
        self.vocabulary = expected.shape[-1]
        if not expected.isfinite().all():
            raise ValueError(f"its output is not finite; try {setting('dtype', 'float32')}")
        tolerance = 1e-4 if anatomy.model.dtype == torch.float32 else 2e-2
        if (decoded - expected).norm() > tolerance * expected.norm():
            raise ValueError("the last one does not reproduce the model's output")
        # A head with a soft cap is not linear: the logits of a mean state are not the mean logits.
        low, middle, high = anatomy.apply_head(
            torch.cat([received * 0, received, received * 2]), self.block_width
        )
        self.linear_head = bool((low + high - 2 * middle).norm() <= 1e-5 * high.norm())
        last = states[:, -1]
        _, shifted = anatomy.decode(last + last.std())
        self.norm_centres = bool((shifted - received).norm() <= 0.05 * received.norm())

    def log_probs(
        self, states: Tensor, tail: Tail, exact: Tensor | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Piece by piece, (items, layers, vocabulary) log-probabilities, and what the head received.

        The head likes many rows at once. On a CPU, what follows it is quickest on what fits the cache.
        """
        piece = 1 if self.anatomy.device.type == "cpu" else self.rows_at_once
        for chunk in states.split(self.rows_at_once):
            logits, received = self.anatomy.decode_layers(chunk, tail, exact)
            for some, theirs in zip(logits.split(piece), received.split(piece), strict=True):
                yield some.log_softmax(-1), theirs

    def _later_tokens(self, item: Encoded, tails: Sequence[Tail]) -> dict[Tail, NDArray]:
        """(layers, options) log-probability of each label's tokens after its first."""
        totals = {tail: np.zeros((self.layers, len(item.labels)), dtype=np.float32) for tail in tails}
        steps = [(i, n) for i, label in enumerate(item.labels) for n in range(1, len(label))]
        rows = [(item.encoder, item.decoder + item.labels[i][:n]) for i, n in steps]
        for batch, states in self.forward.states(rows) if rows else ():
            for step, state in zip(batch, states, strict=True):
                option, position = steps[step]
                token = item.labels[option][position]
                for tail in tails:
                    [(log_probs, _)] = self.log_probs(state[None], tail, self.anatomy.tensor([token]))
                    totals[tail][:, option] += log_probs[0, :, token].cpu().numpy()
        return totals

    def _summary(self, states: Tensor, tail: Tail, targets: Tensor) -> _Summary:
        parts = []
        for log_probs, received in self.log_probs(states, tail, targets):
            top = log_probs.topk(min(TOP_TOKENS, self.vocabulary))
            chosen = log_probs[..., targets]
            parts.append((chosen, entropy_bits(log_probs), top.indices, top.values.exp(), received))
        return _Summary(*map(torch.cat, zip(*parts, strict=True)))

    def _readings(self, summary: _Summary, items: list[Encoded], tokens: list[int]) -> Iterator[Reading]:
        """The host waits for the device here, once a batch."""
        chosen, entropy, top_ids, top_probs = (column.cpu().numpy() for column in summary[:4])
        for row, item in enumerate(items):
            texts = [[self.token_text(token) for token in layer] for layer in top_ids[row].tolist()]
            spelled = np.array([spelled_label(layer[0]) for layer in texts], dtype=np.int16)
            yield Reading(
                logprobs=chosen[row][:, [tokens.index(label[0]) for label in item.labels]],
                entropy=entropy[row],
                top_tokens=texts,
                top_probs=top_probs[row],
                top_label=np.where(spelled < len(item.labels), spelled, -1),
            )

    def _scored(self, item: Encoded, first_tokens: dict[Tail, Reading]) -> Scored | Skipped:
        later = self._later_tokens(item, list(first_tokens))
        readings = {
            tail: replace(reading, logprobs=reading.logprobs + later[tail])
            for tail, reading in first_tokens.items()
        }
        if not all(np.isfinite(r.logprobs).all() and np.isfinite(r.entropy).all() for r in readings.values()):
            return Skipped("not finite")
        unknown = self.encoder.count_unknown(item)
        return Scored(prompt=item.text, tokens=len(item.read), unknown_tokens=unknown, readings=readings)

    def _read(
        self, items: list[Encoded], states: Tensor, attention: Tensor | None, tail: Tail | None, *, keep: bool
    ) -> Iterator[Scored | Skipped]:
        tokens = sorted({label[0] for item in items for label in item.labels})
        targets = self.anatomy.tensor(tokens)
        summaries = {each: self._summary(states, each, targets) for each in ([tail] if tail else BOTH_TAILS)}
        readings = {each: list(self._readings(found, items, tokens)) for each, found in summaries.items()}
        kept = (summaries[tail].received if tail else states).float().cpu().numpy() if keep else None
        attended = None if attention is None else attention.cpu().numpy()
        for row, item in enumerate(items):
            result = self._scored(item, {each: found[row] for each, found in readings.items()})
            if isinstance(result, Scored) and kept is not None:
                own = None if attended is None else attended[row, :, :, : len(item.labels)]
                result = replace(result, states=kept[row], attention=own)
            yield result

    @torch.inference_mode()
    def measure(
        self, prompts: Sequence[Prompt], *, tail: Tail | None = None, keep_states: bool = False
    ) -> Iterator[list[Outcome]]:
        """Yield (index into `prompts`, result) batch by batch, in any order.

        Every layer is read under both tails, and `keep_states` keeps the blocks' outputs and the
        attention to the options. A run of format 1 names its one `tail`, and keeps what the head received.
        """
        records = keep_states and tail is None and self.heads > 0
        items = self.encoder.encode(prompts, with_places=records)
        fitting = [i for i, item in enumerate(items) if len(item.read) <= self.context_length]
        if too_long := sorted(set(range(len(items))) - set(fitting)):
            yield [(index, Skipped("too long")) for index in too_long]
        places = [items[index].places for index in fitting]
        rows = [items[index].row for index in fitting]
        for batch, (states, attention) in self.forward.passes(rows, places if all(places) else None):
            indices = [fitting[row] for row in batch]
            results = self._read([items[i] for i in indices], states, attention, tail, keep=keep_states)
            yield list(zip(indices, results, strict=True))
