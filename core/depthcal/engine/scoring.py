"""Measure multiple-choice prompts at every layer."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from depthcal.engine.anatomy import Anatomy
from depthcal.engine.forward import Forward
from depthcal.engine.loading import unsupported
from depthcal.engine.tokens import Encoded, Encoder
from depthcal.records import LETTERS, Lens, Measurement, Prompt, Skipped

TOP_TOKENS = 5
_LOGITS_ON_CPU, _LOGITS_ON_GPU = 2**24, 2**27  # at once: 64 and 512 MB in float32
Outcome = tuple[int, Measurement | Skipped]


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


class Engine:
    """A loaded model that can be read at every layer."""

    @torch.inference_mode()
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        name: str,
        lens: Lens = "normed",
        chat: bool = True,
        pack: bool = False,
    ) -> None:
        self.lens = lens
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
            raise ValueError("its output is not finite; try --dtype float32")
        tolerance = 1e-4 if anatomy.model.dtype == torch.float32 else 2e-2
        if (decoded - expected).norm() > tolerance * expected.norm():
            raise ValueError("the last one does not reproduce the model's output")
        # A head with a soft cap is not linear: the logits of a mean state are not the mean logits.
        low, middle, high = anatomy.apply_head(
            torch.cat([received * 0, received, received * 2]), self.block_width
        )
        self.linear_head = bool((low + high - 2 * middle).norm() <= 1e-5 * high.norm())

    def log_probs(self, states: Tensor, exact: Tensor | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """Piece by piece, (items, layers, vocabulary) log-probabilities, and what the head received.

        The head likes many rows at once. On a CPU, what follows it is quickest on what fits the cache.
        """
        piece = 1 if self.anatomy.device.type == "cpu" else self.rows_at_once
        for chunk in states.split(self.rows_at_once):
            logits, received = self.anatomy.decode_layers(chunk, self.lens, exact)
            for some, theirs in zip(logits.split(piece), received.split(piece), strict=True):
                yield some.log_softmax(-1), theirs

    def _later_tokens(self, item: Encoded) -> np.ndarray:
        """(layers, options) log-probability of each label's tokens after its first."""
        total = np.zeros((self.layers, len(item.labels)), dtype=np.float32)
        steps = [(i, n) for i, label in enumerate(item.labels) for n in range(1, len(label))]
        rows = [(item.encoder, item.decoder + item.labels[i][:n]) for i, n in steps]
        for batch, states in self.forward.states(rows) if rows else ():
            for step, state in zip(batch, states, strict=True):
                option, position = steps[step]
                token = item.labels[option][position]
                [(log_probs, _)] = self.log_probs(state[None], self.anatomy.tensor([token]))
                total[:, option] += log_probs[0, :, token].cpu().numpy()
        return total

    def _summary(self, log_probs: Tensor, received: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
        """What is kept of (items, layers, vocabulary) log-probabilities. It stays on the device."""
        top = log_probs.topk(min(TOP_TOKENS, self.vocabulary))
        chosen = log_probs[..., targets]
        return chosen, entropy_bits(log_probs), top.indices, top.values.exp(), received

    def _read(
        self, items: list[Encoded], states: Tensor, *, keep_states: bool
    ) -> Iterator[Measurement | Skipped]:
        tokens = sorted({label[0] for item in items for label in item.labels})
        targets = self.anatomy.tensor(tokens)
        parts = [self._summary(*piece, targets) for piece in self.log_probs(states, targets)]
        # The host waits for the device here, once a batch.
        *summaries, received = zip(*parts, strict=True)
        chosen, entropy, top_ids, top_probs = (torch.cat(column).cpu().numpy() for column in summaries)
        kept = torch.cat(received).float().cpu().numpy() if keep_states else None
        for row, item in enumerate(items):
            columns = [tokens.index(label[0]) for label in item.labels]
            logprobs = chosen[row][:, columns] + self._later_tokens(item)
            if not (np.isfinite(logprobs).all() and np.isfinite(entropy[row]).all()):
                yield Skipped("not finite")
                continue
            texts = [[self.token_text(token) for token in layer] for layer in top_ids[row].tolist()]
            spelled = np.array([spelled_label(layer[0]) for layer in texts], dtype=np.int8)
            yield Measurement(
                prompt=item.text,
                tokens=len(item.read),
                unknown_tokens=self.encoder.count_unknown(item),
                logprobs=logprobs,
                entropy=entropy[row],
                top_tokens=texts,
                top_probs=top_probs[row],
                top_label=np.where(spelled < len(item.labels), spelled, -1),
                states=None if kept is None else kept[row],
            )

    @torch.inference_mode()
    def measure(self, prompts: Sequence[Prompt], *, keep_states: bool = False) -> Iterator[list[Outcome]]:
        """Yield (index into `prompts`, result) batch by batch, in any order."""
        items = self.encoder.encode(prompts)
        fitting = [i for i, item in enumerate(items) if len(item.read) <= self.context_length]
        if too_long := sorted(set(range(len(items))) - set(fitting)):
            yield [(index, Skipped("too long")) for index in too_long]
        for batch, states in self.forward.states([items[index].row for index in fitting]):
            indices = [fitting[row] for row in batch]
            results = self._read([items[index] for index in indices], states, keep_states=keep_states)
            yield list(zip(indices, results, strict=True))
