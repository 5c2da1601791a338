"""Short answers: generate one, score it at every layer, and ask the model how sure it is."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from depthcal.models.engine.batching import Budget, within_memory
from depthcal.models.engine.decoding import Reply, Start
from depthcal.models.engine.scoring import Engine
from depthcal.models.engine.tokens import Encoded, common_length
from depthcal.questions.prompts import VERBAL_TOKENS, follow_ups
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Prompt
from depthcal.records.results import Generated, Skipped
from depthcal.records.settings import RecordedLens


class Answerer:
    """Asks an engine short-answer questions, and reads the layers under one tail."""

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
        self.tokenizer = engine.encoder.tokenizer
        ends = engine.anatomy.model.generation_config.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id}
        # Decoding is bound by reading the weights, so it gains from more rows than scoring does.
        self.budget = Budget(6 * engine.forward.budget.tokens, 10 * engine.forward.budget.overhead)

    def _text(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True).lstrip()

    def _line(self, tokens: list[int]) -> str:
        return self._text([t for t in tokens if t not in self.ends]).partition("\n")[0].strip()

    def _finished(self, limit: int, tokens: list[int]) -> bool:
        return len(tokens) >= limit or tokens[-1] in self.ends or "\n" in self._text(tokens)

    def _generate(
        self, items: Sequence[Encoded], start: Start | None, limit: int, draw: int | None = None
    ) -> list[Reply]:
        # A sample depends on its prompt and number alone, never on the batch.
        seeds = [int(fingerprint(self.seed, draw, item.text), 16) for item in items]
        replies = [Reply(None if draw is None else np.random.default_rng(seed)) for seed in seeds]
        self.decoder.generate([item.row for item in items], replies, start, partial(self._finished, limit))
        return replies

    def _scored_length(self, tokens: list[int]) -> int:
        """The token that only ends an answer is not part of it, unless it is all there is."""
        only_ends = self._line(tokens) == self._line(tokens[:-1]) and self._finished(len(tokens) + 1, tokens)
        return len(tokens) - 1 if only_ends and len(tokens) > 1 else len(tokens)

    def _score(self, replies: Sequence[Reply]) -> list[tuple[Tensor, Tensor]]:
        """Per reply, its tokens' (tokens, layers) log-probabilities and entropies."""
        lengths = [self._scored_length(reply.tokens) for reply in replies]
        pairs = list(zip(replies, lengths, strict=True))
        states = torch.stack([state for reply, n in pairs for state in reply.states[:n]])
        tokens = [token for reply, n in pairs for token in reply.tokens[:n]]
        columns = (
            column.split(lengths) for column in self.engine.token_scores(states, tokens, self.recorded_lens)
        )
        return list(zip(*columns, strict=True))

    def _p_true(self, items: Sequence[Encoded], start: Start | None) -> Tensor:
        """(items, layers): True against False, by the first token in which they differ."""
        states = self.decoder.last_states([item.row for item in items], start)
        verdicts = self.engine.anatomy.tensor([label[0] for label in items[0].labels])
        logits, _ = self.engine.anatomy.decode_layers(states, self.recorded_lens, verdicts, only=True)
        return logits.softmax(-1)[..., 0].cpu()

    def _start(self, items: Sequence[Encoded], probes: Sequence[Encoded]) -> Start | None:
        """Read what the question shares with its follow-ups."""
        if not self.decoder.caches(max(map(self._longest, probes))):
            return None
        if not self.decoder.continues:  # as under an encoder, which reads both ways
            return Start()
        shared = min(common_length([a.decoder, b.decoder]) for a, b in zip(items, probes, strict=True))
        # The cue's last tokens may merge with an answer, so they are read again each time.
        return self.decoder.start([item.decoder for item in items], max(0, shared - 2))

    def _longest(self, probe: Encoded) -> int:
        return len(probe.read) + self.max_new_tokens + VERBAL_TOKENS

    def _batch(
        self, prompts: Sequence[Prompt], items: Sequence[Encoded], probes: Sequence[Encoded]
    ) -> Iterator[Generated | Skipped]:
        start = self._start(items, probes)
        replies = self._generate(items, start, self.max_new_tokens)
        sampled = [self._generate(items, start, self.max_new_tokens, n) for n in range(self.samples)]
        answers = [self._line(reply.tokens) for reply in replies]
        asked = [follow_ups(prompt, answer) for prompt, answer in zip(prompts, answers, strict=True)]
        is_true, how_sure = (self.engine.encoder.encode(column) for column in zip(*asked, strict=True))
        pairs = zip([*items, *items], is_true + how_sure, strict=True)
        if start and any(a.decoder[: start.length] != b.decoder[: start.length] for a, b in pairs):
            start = Start()
        p_true = self._p_true(is_true, start)
        stated = self._generate(how_sure, start, VERBAL_TOKENS)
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
                verbal_reply=self._line(stated[row].tokens),
                samples=[self._line(draw[row].tokens) for draw in sampled],
            )

    @torch.inference_mode()
    def answer(self, prompts: Sequence[Prompt]) -> Iterator[list[tuple[int, Generated | Skipped]]]:
        """Yield (index into `prompts`, result) batch by batch, in any order."""
        items = self.engine.encoder.encode(prompts)
        probes = self.engine.encoder.encode([follow_ups(prompt, "x")[1] for prompt in prompts])
        lengths = {index: self._longest(probe) for index, probe in enumerate(probes)}
        fitting = {index: n for index, n in lengths.items() if n <= self.engine.context_length}
        if len(fitting) < len(lengths):
            yield [(index, Skipped("too long")) for index in lengths if index not in fitting]

        def run(batch: list[int]) -> list[Generated | Skipped]:
            asked = [prompts[index] for index in batch]
            return list(self._batch(asked, [items[i] for i in batch], [probes[i] for i in batch]))

        for batch, results in within_memory(fitting, self.budget, run):
            yield list(zip(batch, results, strict=True))
