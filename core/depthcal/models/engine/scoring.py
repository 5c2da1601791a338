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
Tensors = tuple[Tensor, ...]
BOTH_LENSES: tuple[RecordedLens, ...] = ("normed", "raw")


def entropy_bits(log_probs: Tensor) -> Tensor:
    """Return the entropy in bits over the last axis, overwriting `log_probs`.

    The floor keeps exp clear of slow subnormal numbers.
    """
    log_probs.clamp_(min=-80)
    return -log_probs.exp().mul_(log_probs).sum(-1) / math.log(2)


def _to_float16(states: Tensor) -> list[States]:
    """Scale (items, layers, width) states and round them to float16.

    This happens on the device, so that neither the bus nor a cluster's driver carries float32.
    """
    scale = states.abs().amax(-1, keepdim=True).float().clamp(min=1e-20)
    return list(map(States, (states / scale).half().cpu().numpy(), scale.cpu().numpy()))


def _context_length(model: Any, tokenizer: Any) -> float:
    config = model.config.get_text_config(decoder=True)
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "n_positions", None)
    return limit if limit and limit > 0 else tokenizer.model_max_length  # XLNet has -1 for no limit


class _Summary(NamedTuple):
    """What is kept of (items, layers, vocabulary) log-probabilities. It stays on the device."""

    label_logprobs: Tensor
    entropy: Tensor
    top_ids: Tensor
    top_probs: Tensor
    head_inputs: Tensor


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
            self._check_unembedding()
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
        """The text generator. Its shortcuts are checked on first use."""
        with torch.inference_mode():
            return Decoder(self.trials)

    @cached_property
    def end_tokens(self) -> set[int]:
        """The tokens with which the model ends a reply."""
        eos = self.anatomy.model.generation_config.eos_token_id
        return {*(eos if isinstance(eos, list) else [eos]), self.encoder.tokenizer.eos_token_id}

    @property
    def devices(self) -> str:
        """Where the weights are, such as "cuda:0+cuda:1"."""
        places = {str(weight.device) for weight in self.anatomy.model.parameters()}
        return "+".join(sorted(places)).replace("meta", "offloaded")

    def _check_unembedding(self) -> None:
        """Check that decoding the last block reproduces the model's own logits.

        This also finds the model's widths, whether its head is linear, and whether its final norm subtracts
        the mean.
        """
        anatomy = self.anatomy
        ids = anatomy.tensor([self.encoder.sample[:3]])
        inputs = {"input_ids": ids, "use_cache": False}
        if anatomy.has_encoder:
            inputs["decoder_input_ids"] = ids
        states, _ = anatomy.run((anatomy.tensor([0]), anatomy.tensor([2])), **inputs)
        decoded, head_inputs = anatomy.decode(states[:, -1])
        anatomy.decode_layers(states, "raw")
        expected = anatomy.model(**inputs).logits[:, -1].float()
        self.block_width, self.width = states.shape[-1], head_inputs.shape[-1]
        self.vocabulary = expected.shape[-1]
        if not expected.isfinite().all():
            raise ValueError(f"its output is not finite; try {setting('dtype', 'float32')}")
        tolerance = 1e-4 if anatomy.model.dtype == torch.float32 else 2e-2
        if (decoded - expected).norm() > tolerance * expected.norm():
            raise ValueError("the last one does not reproduce the model's output")
        # A head with a soft cap is not linear: the logits of a mean state are not the mean logits.
        low, middle, high = anatomy.apply_head(
            torch.cat([head_inputs * 0, head_inputs, head_inputs * 2]), self.block_width
        )
        self.linear_head = bool((low + high - 2 * middle).norm() <= 1e-5 * high.norm())
        last = states[:, -1]
        _, shifted = anatomy.decode(last + last.std())
        self.norm_centres = bool((shifted - head_inputs).norm() <= 0.05 * head_inputs.norm())

    def _decode_in_chunks(
        self,
        states: Tensor,
        recorded_lens: RecordedLens,
        exact: Tensor | None,
        keep: Callable[[Tensor, int], Tensors],
    ) -> Tensors:
        """Decode (items, layers, width) states, and return what `keep` selects, then the head's inputs.

        `keep` is given (items, layers, vocabulary) log-probabilities and the index of their first item. The
        head is fastest on many rows at once. On a CPU, the steps after it are fastest on one item at a time,
        which fits the cache.
        """
        parts: list[Tensors] = []
        done = 0
        while done < len(states):
            chunk = states[done : done + self.rows_at_once]
            try:
                logits, head_inputs = self.anatomy.decode_layers(chunk, recorded_lens, exact)
                pieces = logits.split(1 if self.anatomy.device.type == "cpu" else len(chunk))
                kept = [keep(piece.log_softmax(-1), done + offset) for offset, piece in enumerate(pieces)]
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(chunk) == 1:
                    raise out_of_memory("while decoding the layers of one prompt") from error
                self.rows_at_once = len(chunk) // 2
                continue
            parts.append((*map(torch.cat, zip(*kept, strict=True)), head_inputs))
            done += len(chunk)
        return tuple(map(torch.cat, zip(*parts, strict=True)))

    def token_logprobs(self, states: Tensor, tokens: Sequence[int], recorded_lens: RecordedLens) -> Tensor:
        """Return the (positions, layers) log-probability of the token that follows each position."""
        return self.token_scores(states, tokens, recorded_lens, with_entropy=False)[0]

    def token_scores(
        self, states: Tensor, tokens: Sequence[int], recorded_lens: RecordedLens, *, with_entropy: bool = True
    ) -> Tensors:
        """Return `token_logprobs` and, `with_entropy`, the (positions, layers) entropies in bits."""
        targets = self.anatomy.tensor(tokens)

        def keep(log_probs: Tensor, first: int) -> Tensors:
            chosen = log_probs.take_along_dim(targets[first : first + len(log_probs), None, None], -1)[..., 0]
            return (chosen, entropy_bits(log_probs)) if with_entropy else (chosen,)

        return tuple(
            column.cpu() for column in self._decode_in_chunks(states, recorded_lens, None, keep)[:-1]
        )

    def _later_token_logprobs(self, item: Encoded, recorded_lens: RecordedLens) -> NDArray:
        """Return the (layers, options) summed log-probability of each label's tokens after its first."""
        totals = np.zeros((self.layers, len(item.labels)), dtype=np.float32)
        steps = [(option, n) for option, label in enumerate(item.labels) for n in range(1, len(label))]
        if steps:
            states = self.forward.states(
                [TokenRow(item.encoder, item.decoder + item.labels[option][:n]) for option, n in steps]
            )
            logprobs = self.token_logprobs(
                states, [item.labels[option][n] for option, n in steps], recorded_lens
            )
            np.add.at(totals.T, [option for option, _ in steps], logprobs.numpy())
        return totals

    def _summary(self, states: Tensor, recorded_lens: RecordedLens, targets: Tensor) -> _Summary:
        def keep(log_probs: Tensor, _: int) -> Tensors:
            top = log_probs.topk(min(TOP_TOKENS, self.vocabulary))
            label_logprobs = log_probs[..., targets]
            return label_logprobs, entropy_bits(log_probs), top.indices, top.values.exp()

        return _Summary(*self._decode_in_chunks(states, recorded_lens, targets, keep))

    def _readings(
        self, summary: _Summary, items: list[Encoded], tokens: list[int]
    ) -> Iterator[LayerReadings]:
        """Yield each item's readings. The host waits for the device here, once per batch and lens."""
        label_logprobs, entropy, top_ids, top_probs = (column.cpu().numpy() for column in summary[:4])
        for row, item in enumerate(items):
            texts = [[self.token_text(token) for token in layer] for layer in top_ids[row].tolist()]
            spelled = np.array([spelled_label(layer[0]) for layer in texts], dtype=np.int16)
            yield LayerReadings(
                logprobs=label_logprobs[row][:, [tokens.index(label[0]) for label in item.labels]],
                entropy=entropy[row],
                top_tokens=texts,
                top_probs=top_probs[row],
                top_label=np.where(spelled < len(item.labels), spelled, -1),
            )

    def first_tokens(
        self, items: list[Encoded], states: Tensor, recorded_lens: RecordedLens
    ) -> tuple[list[LayerReadings], Tensor]:
        """Return each item's readings of its labels' first tokens, and the head's inputs."""
        tokens = sorted({label[0] for item in items for label in item.labels})
        summary = self._summary(states, recorded_lens, self.anatomy.tensor(tokens))
        return list(self._readings(summary, items, tokens)), summary.head_inputs

    def checked(self, item: Encoded, readings: dict[RecordedLens, LayerReadings]) -> Scored | Skipped:
        """Return these readings as a result, or skip the item if they hold NaN or infinity."""
        if not all(np.isfinite([r.logprobs.sum(), np.sum(r.entropy)]).all() for r in readings.values()):
            return Skipped("not finite")
        unknown = self.encoder.count_unknown(item)
        return Scored(prompt=item.text, tokens=len(item.read), unknown_tokens=unknown, readings=readings)

    def _results(
        self,
        items: list[Encoded],
        states: Tensor,
        attention: Tensor | None,
        recorded_lens: RecordedLens | None,
        *,
        lenses: Sequence[RecordedLens],
        keep: bool,
    ) -> Iterator[Scored | Skipped]:
        by_lens = {lens: self.first_tokens(items, states, lens) for lens in lenses}
        kept_states = _to_float16(by_lens[recorded_lens][1] if recorded_lens else states) if keep else None
        weights = None if attention is None else attention.half().cpu().numpy()
        for row, item in enumerate(items):
            readings = {
                lens: replace(
                    first_readings[row],
                    logprobs=first_readings[row].logprobs + self._later_token_logprobs(item, lens),
                )
                for lens, (first_readings, _) in by_lens.items()
            }
            result = self.checked(item, readings)
            if isinstance(result, Scored) and kept_states is not None:
                item_attention = None if weights is None else weights[row, :, :, : len(item.labels)]
                result = replace(result, states=kept_states[row], attention=item_attention)
            yield result

    @torch.inference_mode()
    def measure(
        self,
        prompts: Sequence[Prompt],
        *,
        recorded_lens: RecordedLens | None = None,
        keep_states: bool = False,
        only_lens: RecordedLens | None = None,
    ) -> Iterator[list[Outcome]]:
        """Yield (index into `prompts`, result) batch by batch, in any order.

        By default every layer is read through both the normed and the raw lens, and `keep_states` keeps the
        blocks' outputs and the attention to the options. With a `recorded_lens`, as in a run of format 1,
        only that lens is read, and the states that are kept are the head's inputs. `only_lens` also reads
        one lens, and changes nothing else.
        """
        lenses = [lens] if (lens := recorded_lens or only_lens) else BOTH_LENSES
        records_attention = keep_states and recorded_lens is None and self.heads > 0
        items = self.encoder.encode(prompts, with_places=records_attention)
        fitting = [i for i, item in enumerate(items) if len(item.read) <= self.context_length]
        if too_long := sorted(set(range(len(items))) - set(fitting)):
            yield [(index, Skipped("too long")) for index in too_long]
        rows = [items[index].row for index in fitting]
        for batch, (states, attention) in self.forward.passes(rows):
            indices = [fitting[row] for row in batch]
            results = self._results(
                [items[i] for i in indices], states, attention, recorded_lens, lenses=lenses, keep=keep_states
            )
            yield list(zip(indices, results, strict=True))
