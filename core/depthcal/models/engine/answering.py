"""Short answers: generate one, score it at every layer, and ask the model how sure it is."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from depthcal.models.engine import devices
from depthcal.models.engine.batching import Budget, within_memory
from depthcal.models.engine.decoding import PromptCache, Reply
from depthcal.models.engine.scoring import Engine
from depthcal.models.engine.tokens import Encoded, common_length
from depthcal.questions.prompts import VERBAL_TOKENS, follow_ups
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Prompt
from depthcal.records.results import Generated, Skipped
from depthcal.records.settings import RecordedLens

_MEMORY_SHARE = 0.5  # of the free memory, for one batch
_ACTIVATION_WIDTHS = 16  # a block's intermediate results for one token, in hidden states


def bytes_per_token(engine: Engine) -> int:
    """Estimate the memory that a batch takes for each of its tokens.

    The key-value cache counts twice: the prompt's is kept for the follow-ups while a copy of it grows.
    """
    model = engine.anatomy.model
    config = model.config.get_text_config(decoder=True).to_dict()  # an attribute raises if layers differ
    heads = config.get("num_attention_heads") or 1
    cached_heads = config.get("num_key_value_heads") or heads
    head_width = config.get("head_dim") or engine.block_width // heads
    cache = 2 * engine.layers * cached_heads * head_width
    return (2 * cache + _ACTIVATION_WIDTHS * engine.block_width) * model.dtype.itemsize


class Answerer:
    """A generator of short answers, which scores them at every layer through one lens."""

    @torch.inference_mode()
    def __init__(
        self,
        engine: Engine,
        *,
        max_new_tokens: int,
        recorded_lens: RecordedLens = "normed",
        samples: int = 0,
        seed: int = 0,
    ) -> None:
        self.engine, self.decoder, self.recorded_lens = engine, engine.decoder, recorded_lens
        self.max_new_tokens, self.samples, self.seed = max_new_tokens, samples, seed
        self.tokenizer, self.end_tokens = engine.encoder.tokenizer, engine.end_tokens
        # Decoding is bound by reading the weights, so it gains from more rows than scoring does.
        scoring, room = engine.forward.budget, _MEMORY_SHARE * devices.least_free_memory(engine.anatomy.model)
        self.budget = Budget(
            min(6 * scoring.tokens, int(room / bytes_per_token(engine))), 10 * scoring.overhead
        )

    def _text(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True).lstrip()

    def _first_line(self, tokens: list[int]) -> str:
        return self._text([t for t in tokens if t not in self.end_tokens]).partition("\n")[0].strip()

    def _finished(self, limit: int, tokens: list[int]) -> bool:
        return len(tokens) >= limit or tokens[-1] in self.end_tokens or "\n" in self._text(tokens)

    def _generate(
        self, items: Sequence[Encoded], prefix: PromptCache | None, limit: int, draw: int | None = None
    ) -> list[Reply]:
        """Generate a reply to each item: greedily, or as sample number `draw`."""
        # A sample depends on its prompt and number alone, never on the batch.
        seeds = [int(fingerprint(self.seed, draw, item.text), 16) for item in items]
        replies = [Reply(None if draw is None else np.random.default_rng(seed)) for seed in seeds]
        self.decoder.generate([item.row for item in items], replies, prefix, partial(self._finished, limit))
        return replies

    def _scored_length(self, tokens: list[int]) -> int:
        """Count the answer's tokens. A token that only ends the answer counts only if it is alone."""
        only_ends = self._first_line(tokens) == self._first_line(tokens[:-1]) and self._finished(
            len(tokens) + 1, tokens
        )
        return len(tokens) - 1 if only_ends and len(tokens) > 1 else len(tokens)

    def _score(self, replies: Sequence[Reply]) -> list[tuple[Tensor, Tensor]]:
        """Return each reply's (tokens, layers) log-probabilities and entropies."""
        lengths = [self._scored_length(reply.tokens) for reply in replies]
        pairs = list(zip(replies, lengths, strict=True))
        states = torch.stack([state for reply, n in pairs for state in reply.states[:n]])
        tokens = [token for reply, n in pairs for token in reply.tokens[:n]]
        columns = (
            column.split(lengths) for column in self.engine.token_scores(states, tokens, self.recorded_lens)
        )
        return list(zip(*columns, strict=True))

    def _p_true(self, items: Sequence[Encoded], prefix: PromptCache | None) -> Tensor:
        """Return the (items, layers) probability of True against False, by their first differing token."""
        states = self.decoder.last_states([item.row for item in items], prefix)
        verdicts = self.engine.anatomy.tensor([label[0] for label in items[0].labels])
        logits, _ = self.engine.anatomy.decode_layers(states, self.recorded_lens, verdicts, only=True)
        return logits.softmax(-1)[..., 0].cpu()

    def _cache_prompts(self, items: Sequence[Encoded], probes: Sequence[Encoded]) -> PromptCache | None:
        """Cache the prefix that each question shares with its follow-ups. None means no caching."""
        if not self.decoder.uses_cache(max(map(self._max_length, probes))):
            return None
        if not self.decoder.can_reuse_cache:  # as with an encoder, whose attention is bidirectional
            return PromptCache()
        shared = min(common_length([a.decoder, b.decoder]) for a, b in zip(items, probes, strict=True))
        # The cue's last tokens may merge with an answer, so they are read again each time.
        return self.decoder.cache_prompts([item.decoder for item in items], max(0, shared - 2))

    def _max_length(self, probe: Encoded) -> int:
        """Return the most tokens that a question can reach with its answer and follow-up."""
        return len(probe.read) + self.max_new_tokens + VERBAL_TOKENS

    def _batch(
        self, prompts: Sequence[Prompt], items: Sequence[Encoded], probes: Sequence[Encoded]
    ) -> Iterator[Generated | Skipped]:
        """Answer a batch. `probes` are its confidence follow-ups, encoded with a placeholder answer."""
        prefix = self._cache_prompts(items, probes)
        replies = self._generate(items, prefix, self.max_new_tokens)
        sampled = [self._generate(items, prefix, self.max_new_tokens, n) for n in range(self.samples)]
        answers = [self._first_line(reply.tokens) for reply in replies]
        follow_up_prompts = [
            follow_ups(prompt, answer) for prompt, answer in zip(prompts, answers, strict=True)
        ]
        is_true, how_sure = (
            self.engine.encoder.encode(column) for column in zip(*follow_up_prompts, strict=True)
        )
        pairs = zip([*items, *items], is_true + how_sure, strict=True)
        if prefix and any(a.decoder[: prefix.length] != b.decoder[: prefix.length] for a, b in pairs):
            prefix = PromptCache()
        p_true = self._p_true(is_true, prefix)
        stated = self._generate(how_sure, prefix, VERBAL_TOKENS)
        for row, (logprobs, entropy) in enumerate(self._score(replies)):
            if not all(values.isfinite().all() for values in (logprobs, entropy, p_true[row])):
                yield Skipped("not finite")
                continue
            yield Generated(
                prompt=items[row].text,
                tokens=len(items[row].read),
                unknown_tokens=self.engine.encoder.count_unknown(items[row]),
                answer=answers[row],
                answer_tokens=[self.engine.token_text(t) for t in replies[row].tokens[: len(logprobs)]],
                token_logprobs=logprobs.T.numpy(),
                entropy=entropy.mean(0).numpy(),
                p_true=p_true[row].numpy(),
                verbal_reply=self._first_line(stated[row].tokens),
                samples=[self._first_line(draw[row].tokens) for draw in sampled],
            )

    @torch.inference_mode()
    def answer(self, prompts: Sequence[Prompt]) -> Iterator[list[tuple[int, Generated | Skipped]]]:
        """Yield (index into `prompts`, result) batch by batch, in any order."""
        items = self.engine.encoder.encode(prompts)
        probes = self.engine.encoder.encode([follow_ups(prompt, "x")[1] for prompt in prompts])
        lengths = {index: self._max_length(probe) for index, probe in enumerate(probes)}
        fitting = {index: n for index, n in lengths.items() if n <= self.engine.context_length}
        if len(fitting) < len(lengths):
            yield [(index, Skipped("too long")) for index in lengths if index not in fitting]

        def run(batch: list[int]) -> list[Generated | Skipped]:
            batch_prompts = [prompts[index] for index in batch]
            return list(self._batch(batch_prompts, [items[i] for i in batch], [probes[i] for i in batch]))

        for batch, results in within_memory(fitting, self.budget, run):
            yield list(zip(batch, results, strict=True))
