"""Measure multiple-choice prompts at every layer."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from depthcal.models.engine.anatomy import Anatomy
from depthcal.models.engine.batching import is_out_of_memory, out_of_memory
from depthcal.models.engine.decoding import Decoder
from depthcal.models.engine.forward import Forward
from depthcal.models.engine.loading import unsupported
from depthcal.models.engine.shortcuts import Trials, switch_on
from depthcal.models.engine.tokens import Encoded, Encoder, TokenRow
from depthcal.records.errors import setting
from depthcal.records.questions import Prompt, spelled_label
from depthcal.records.results import LayerReadings, Scored, Skipped, States
from depthcal.records.settings import RecordedLens

TOP_TOKENS = 5
_LOGITS_ON_CPU, _LOGITS_ON_GPU = 2**25, 2**26  # at once: 128 and 256 MB in float32
Outcome = tuple[int, Scored | Skipped]
Kept = tuple[Tensor, ...]
BOTH_LENSES: tuple[RecordedLens, ...] = ("normed", "raw")


def entropy_bits(log_probs: Tensor) -> Tensor:
    """Over the last axis, which is overwritten. The floor keeps exp clear of slow subnormal numbers."""
    log_probs.clamp_(min=-80)
    return -log_probs.exp().mul_(log_probs).sum(-1) / math.log(2)


def _in_half(states: Tensor) -> list[States]:
    """They are made small on the device, so that neither the bus nor a cluster's driver carries float32."""
    scale = states.abs().amax(-1, keepdim=True).float().clamp(min=1e-20)
    return list(map(States, (states / scale).half().cpu().numpy(), scale.cpu().numpy()))


def _context_length(model: Any, tokenizer: Any) -> float:
    config = model.config.get_text_config(decoder=True)
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "n_positions", None)
    return limit if limit and limit > 0 else tokenizer.model_max_length  # XLNet has -1 for no limit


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
        except Exception as error:  # a model of another build can fail in any way
            if is_out_of_memory(error):
                raise
            raise unsupported(name, f"its layers cannot be decoded ({error})") from error
        self.forward = Forward(self.anatomy)
        self.trials = Trials(self.forward, self.encoder.sample, self.encoder.decoder_start)
        heads = switch_on(self.trials, pack=pack)
        self.layers = len(self.anatomy.blocks)
        self.heads = heads if tokenizer.is_fast else 0  # only such a tokenizer gives offsets
        logits = _LOGITS_ON_CPU if self.anatomy.device.type == "cpu" else _LOGITS_ON_GPU
        self.rows_at_once = max(1, logits // (self.layers * self.vocabulary))

    @cached_property
    def decoder(self) -> Decoder:
        """Generates text. Its shortcuts are tried on first use."""
        with torch.inference_mode():
            return Decoder(self.trials)

    @property
    def devices(self) -> str:
        """Where the weights are, such as "cuda:0+cuda:1"."""
        places = {str(weight.device) for weight in self.anatomy.model.parameters()}
        return "+".join(sorted(places)).replace("meta", "offloaded")

    def _check_tail(self) -> None:
        """Decoding the last block must reproduce the model's own logits."""
        anatomy = self.anatomy
        ids = anatomy.tensor([self.encoder.sample[:3]])
        inputs = {"input_ids": ids, "use_cache": False}
        if anatomy.has_encoder:
            inputs["decoder_input_ids"] = ids
        states, _ = anatomy.run((anatomy.tensor([0]), anatomy.tensor([2])), **inputs)
        decoded, received = anatomy.decode(states[:, -1])
        anatomy.decode_layers(states, "raw")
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

    def _decoded(
        self,
        states: Tensor,
        recorded_lens: RecordedLens,
        exact: Tensor | None,
        keep: Callable[[Tensor, int], Kept],
    ) -> Kept:
        """What `keep` takes of (items, layers, vocabulary) log-probabilities, and what the head received.

        `keep` is also told its first item's index. The head likes many rows at once.
        On a CPU, what follows it is quickest on what fits the cache.
        """
        parts: list[Kept] = []
        done = 0
        while done < len(states):
            chunk = states[done : done + self.rows_at_once]
            try:
                logits, received = self.anatomy.decode_layers(chunk, recorded_lens, exact)
                pieces = logits.split(1 if self.anatomy.device.type == "cpu" else len(chunk))
                kept = [keep(piece.log_softmax(-1), done + at) for at, piece in enumerate(pieces)]
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(chunk) == 1:
                    raise out_of_memory("while decoding the layers of one prompt") from error
                self.rows_at_once = len(chunk) // 2
                continue
            parts.append((*map(torch.cat, zip(*kept, strict=True)), received))
            done += len(chunk)
        return tuple(map(torch.cat, zip(*parts, strict=True)))

    def token_logprobs(self, states: Tensor, tokens: Sequence[int], recorded_lens: RecordedLens) -> Tensor:
        """(positions, layers): the log-probability of the token that follows each position."""
        return self.token_scores(states, tokens, recorded_lens, with_entropy=False)[0]

    def token_scores(
        self, states: Tensor, tokens: Sequence[int], recorded_lens: RecordedLens, *, with_entropy: bool = True
    ) -> Kept:
        """`token_logprobs`, and the entropies."""
        targets = self.anatomy.tensor(tokens)

        def keep(log_probs: Tensor, first: int) -> Kept:
            chosen = log_probs.take_along_dim(targets[first : first + len(log_probs), None, None], -1)[..., 0]
            return (chosen, entropy_bits(log_probs)) if with_entropy else (chosen,)

        return tuple(column.cpu() for column in self._decoded(states, recorded_lens, None, keep)[:-1])

    def _later_tokens(self, item: Encoded, recorded_lens: RecordedLens) -> NDArray:
        """(layers, options) log-probability of each label's tokens after its first."""
        totals = np.zeros((self.layers, len(item.labels)), dtype=np.float32)
        steps = [(option, n) for option, label in enumerate(item.labels) for n in range(1, len(label))]
        if steps:
            states = self.forward.states(
                [TokenRow(item.encoder, item.decoder + item.labels[at][:n]) for at, n in steps]
            )
            found = self.token_logprobs(states, [item.labels[at][n] for at, n in steps], recorded_lens)
            np.add.at(totals.T, [option for option, _ in steps], found.numpy())
        return totals

    def _summary(self, states: Tensor, recorded_lens: RecordedLens, targets: Tensor) -> _Summary:
        def keep(log_probs: Tensor, _: int) -> Kept:
            top = log_probs.topk(min(TOP_TOKENS, self.vocabulary))
            chosen = log_probs[..., targets]
            return chosen, entropy_bits(log_probs), top.indices, top.values.exp()

        return _Summary(*self._decoded(states, recorded_lens, targets, keep))

    def _readings(
        self, summary: _Summary, items: list[Encoded], tokens: list[int]
    ) -> Iterator[LayerReadings]:
        """The host waits for the device here, once a batch and tail."""
        chosen, entropy, top_ids, top_probs = (column.cpu().numpy() for column in summary[:4])
        for row, item in enumerate(items):
            texts = [[self.token_text(token) for token in layer] for layer in top_ids[row].tolist()]
            spelled = np.array([spelled_label(layer[0]) for layer in texts], dtype=np.int16)
            yield LayerReadings(
                logprobs=chosen[row][:, [tokens.index(label[0]) for label in item.labels]],
                entropy=entropy[row],
                top_tokens=texts,
                top_probs=top_probs[row],
                top_label=np.where(spelled < len(item.labels), spelled, -1),
            )

    def first_tokens(
        self, items: list[Encoded], states: Tensor, recorded_lens: RecordedLens
    ) -> tuple[list[LayerReadings], Tensor]:
        """Each item's reading of its labels' first tokens, and what the head received."""
        tokens = sorted({label[0] for item in items for label in item.labels})
        summary = self._summary(states, recorded_lens, self.anatomy.tensor(tokens))
        return list(self._readings(summary, items, tokens)), summary.received

    def checked(self, item: Encoded, readings: dict[RecordedLens, LayerReadings]) -> Scored | Skipped:
        """The result of these readings, unless they hold NaN or infinity."""
        if not all(np.isfinite([r.logprobs.sum(), np.sum(r.entropy)]).all() for r in readings.values()):
            return Skipped("not finite")
        unknown = self.encoder.count_unknown(item)
        return Scored(prompt=item.text, tokens=len(item.read), unknown_tokens=unknown, readings=readings)

    def _read(
        self,
        items: list[Encoded],
        states: Tensor,
        attention: Tensor | None,
        recorded_lens: RecordedLens | None,
        *,
        keep: bool,
    ) -> Iterator[Scored | Skipped]:
        first = {
            each: self.first_tokens(items, states, each)
            for each in ([recorded_lens] if recorded_lens else BOTH_LENSES)
        }
        kept = _in_half(first[recorded_lens][1] if recorded_lens else states) if keep else None
        attended = None if attention is None else attention.half().cpu().numpy()
        for row, item in enumerate(items):
            readings = {
                each: replace(found[row], logprobs=found[row].logprobs + self._later_tokens(item, each))
                for each, (found, _) in first.items()
            }
            result = self.checked(item, readings)
            if isinstance(result, Scored) and kept is not None:
                own = None if attended is None else attended[row, :, :, : len(item.labels)]
                result = replace(result, states=kept[row], attention=own)
            yield result

    @torch.inference_mode()
    def measure(
        self,
        prompts: Sequence[Prompt],
        *,
        recorded_lens: RecordedLens | None = None,
        keep_states: bool = False,
    ) -> Iterator[list[Outcome]]:
        """Yield (index into `prompts`, result) batch by batch, in any order.

        Every layer is read under both tails, and `keep_states` keeps the blocks' outputs and the
        attention to the options. A run of format 1 names its one `recorded_lens`, and keeps what the head
        received.
        """
        records = keep_states and recorded_lens is None and self.heads > 0
        items = self.encoder.encode(prompts, with_places=records)
        fitting = [i for i, item in enumerate(items) if len(item.read) <= self.context_length]
        if too_long := sorted(set(range(len(items))) - set(fitting)):
            yield [(index, Skipped("too long")) for index in too_long]
        rows = [items[index].row for index in fitting]
        for batch, (states, attention) in self.forward.passes(rows):
            indices = [fitting[row] for row in batch]
            results = self._read(
                [items[i] for i in indices], states, attention, recorded_lens, keep=keep_states
            )
            yield list(zip(indices, results, strict=True))
