"""Let a model think once about each question, and read its answer after each budget of that thought.

A thought is cut and closed as text, and is then read like any other prompt. So the stored prompt is exactly
what the model read. The keys and values of its tokens are reused as far as the text is tokenized as it was
written.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from depthcal.models.engine import attention, devices
from depthcal.models.engine.answering import bytes_per_token
from depthcal.models.engine.batching import Budget, within_memory
from depthcal.models.engine.chat import ThinkBlock
from depthcal.models.engine.decoding import PromptCache
from depthcal.models.engine.sampling import Sampler
from depthcal.models.engine.scoring import Engine
from depthcal.models.engine.shortcuts import distance
from depthcal.models.engine.tokens import Ids, TokenRow, common_length
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Prompt
from depthcal.records.results import Result, Skipped, Thought

_MEMORY_SHARE = 0.5  # of the free memory, for the keys and values of one batch
# A step reads all the weights however few its rows are. Beyond these, a batch only delays its saving.
_MOST_ROWS_ON_CPU, _MOST_ROWS_ON_GPU = 128, 512

# Measures prompts, and yields (index, result) batch by batch.
Reader = Callable[[Sequence[Prompt]], Iterator[Sequence[tuple[int, Result]]]]


@dataclass(frozen=True, slots=True)
class Topic:
    """A prompt to think about."""

    prompt: Prompt
    budgets: tuple[int, ...]  # after how many tokens of thought to read the answer; 0 is the plain prompt
    begun: Ids = ()  # what an earlier run has thought


class _Draft:
    """One thought while it is being written."""

    def __init__(self, engine: Engine, topic: Topic, block: ThinkBlock, row: TokenRow, seed: int) -> None:
        self.topic, self._engine, self._end, self._opening = topic, engine, block.end, row
        # A thought that fills the context makes its prompt too long, which is skipped and counted.
        self._limit = int(
            max(0, min(max(topic.budgets), engine.context_length - len(row.encoder or row.decoder)))
        )
        is_sound = all(0 <= token < engine.vocabulary for token in topic.begun)  # a bundle may hold anything
        self.tokens = list(topic.begun[: self._limit]) if is_sound else []
        self.longest = len(row.encoder + row.decoder) + self._limit
        # The nth token takes the nth number, so a thought is the same however it is batched or resumed.
        self._uniforms = np.random.default_rng(int(fingerprint(seed, block.opening), 16)).random(self._limit)

    @property
    def fits(self) -> bool:
        """Whether the model's context has room for any thought."""
        return self._limit > 0

    @property
    def row(self) -> TokenRow:
        """The prompt and the thought so far."""
        return TokenRow(self._opening.encoder, (*self._opening.decoder, *self.tokens))

    @property
    def uniform(self) -> float:
        """The random number for the next token."""
        return self._uniforms[len(self.tokens)]

    def _decode(self, tokens: Sequence[int]) -> str:
        return self._engine.encoder.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)

    def _has_ended(self, tokens: Sequence[int]) -> bool:
        last = tokens[-len(self._end.encode()) :]
        return bool(last) and (last[-1] in self._engine.end_tokens or self._end in self._decode(last))

    @property
    def is_done(self) -> bool:
        """Whether the model has ended its thought, or has used its largest budget."""
        return len(self.tokens) >= self._limit or self._has_ended(self.tokens)

    def within(self, budget: int) -> Thought:
        """Return the thought as it stood after `budget` tokens."""
        tokens = self.tokens[:budget]
        before = self._opening.decoder[-1:]  # without a token before it, a first word may lose its space
        words = [token for token in tokens if token not in self._engine.end_tokens]
        text = self._decode([*before, *words]).removeprefix(self._decode(before)).partition(self._end)[0]
        text = text.rstrip("\N{REPLACEMENT CHARACTER}").rstrip()  # a cut can fall within a character
        return Thought(text=text, length=len(tokens), cut=not self._has_ended(tokens), tokens=tuple(tokens))


class Thinker:
    """A writer of thoughts, in batches that fit the free memory."""

    @torch.inference_mode()
    def __init__(self, engine: Engine) -> None:
        self.engine, self.forward, self.decoder = engine, engine.forward, engine.decoder
        model = engine.anatomy.model
        self._sampler = Sampler(model.generation_config)
        self._held_bytes_per_token = 0
        # An eager attention function may do more than a softmax, as with a soft cap or a sink.
        self._can_hold = (
            self.forward.max_tree_length > 0
            and attention.wraps_sdpa(model)
            and engine.trials.passes("held thoughts", self._holding_error)
        )

    def _holding_error(self) -> float:
        """Return how far all uses of a held cache lie from the plain pass."""
        forward, rows, plain = self.forward, self.engine.trials.rows, self.engine.trials.plain
        sequences = [row.decoder for row in rows]
        with forward.holding([ids[:-2] for ids in sequences], max(map(len, sequences))) as held:
            held.step([0, 1], [ids[-2] for ids in sequences])
            logits = held.step([1], [sequences[1][-1]])
            states = [forward.states(rows)]
            if self.decoder.can_reuse_cache:
                states.append(self.decoder.last_states(rows, self.decoder.cache_prompts(sequences, 4)))
        self._held_bytes_per_token = held.bytes_per_token
        expected = self.engine.anatomy.decode(plain[1:, -1].to(states[0].dtype))[0]
        return max(distance(logits, expected), *(distance(each, plain) for each in states))

    def _advance(self, drafts: Sequence[_Draft], logits: Tensor) -> list[int | None]:
        """Add a token to each draft, and return it, or None where the draft is then done."""
        sequences = [draft.row.decoder for draft in drafts]
        tokens = self._sampler.draw(logits, sequences, [draft.uniform for draft in drafts])
        for draft, token in zip(drafts, tokens, strict=True):
            draft.tokens.append(token)
        return [None if draft.is_done else token for draft, token in zip(drafts, tokens, strict=True)]

    def _think_and_hold(self, drafts: Sequence[_Draft], read: Reader) -> list[list[Result]]:
        """Write the thoughts, and read the answers while their keys and values are held."""
        sequences = [draft.row.decoder for draft in drafts]
        longest = max(draft.longest for draft in drafts)
        with self.forward.holding([ids[:-1] for ids in sequences], longest) as held:
            waiting = {index: ids[-1] for index, ids in enumerate(sequences) if not drafts[index].is_done}
            while waiting:
                logits = held.step(list(waiting), list(waiting.values()))
                tokens = zip(waiting, self._advance([drafts[i] for i in waiting], logits), strict=True)
                waiting = {index: token for index, token in tokens if token is not None}
            return _answers(drafts, read)

    def _think_and_reread(self, drafts: Sequence[_Draft], read: Reader) -> list[list[Result]]:
        """Write the thoughts with the model's own cache, which works on any architecture, and read anew."""
        if unfinished := [draft for draft in drafts if not draft.is_done]:
            rows, decoder = [draft.row for draft in unfinished], self.decoder
            sequences = [row.decoder for row in rows]
            prefix = PromptCache() if decoder.uses_cache(max(draft.longest for draft in unfinished)) else None
            if prefix and decoder.can_reuse_cache:
                prefix = decoder.cache_prompts(sequences, min(map(len, sequences)) - 1)
            decoder.extend(
                rows, prefix, lambda ready, logits, _: self._advance([unfinished[i] for i in ready], logits)
            )
        return _answers(drafts, read)

    def _budget(self, lengths: Sequence[int], token_bytes: int) -> Budget:
        """Return a budget that divides rows of these lengths into few batches of equal size."""
        anatomy, longest = self.engine.anatomy, max(lengths)
        fitting = int(_MEMORY_SHARE * devices.least_free_memory(anatomy.model) / token_bytes / longest)
        most = min(max(1, fitting), _MOST_ROWS_ON_CPU if anatomy.device.type == "cpu" else _MOST_ROWS_ON_GPU)
        return Budget(longest * math.ceil(len(lengths) / math.ceil(len(lengths) / most)), sys.maxsize)

    @torch.inference_mode()
    def measure(
        self, topics: Sequence[Topic], read: Reader, seed: int = 0
    ) -> Iterator[list[tuple[int, list[Result]]]]:
        """Yield (index into `topics`, its result at each of its budgets) batch by batch, in any order."""
        encoder = self.engine.encoder
        blocks = [encoder.think_block(topic.prompt) for topic in topics]
        rows = encoder.rows([block.opening for block in blocks])
        every = [_Draft(self.engine, *parts, seed) for parts in zip(topics, blocks, rows, strict=True)]
        if too_long := [index for index, draft in enumerate(every) if not draft.fits]:
            yield list(zip(too_long, _answers([every[index] for index in too_long], read), strict=True))
        drafts = {index: draft for index, draft in enumerate(every) if draft.fits}
        if not drafts:
            return
        longest = max(draft.longest for draft in drafts.values())
        if self._can_hold and longest <= self.forward.longest_branch:
            think, token_bytes = self._think_and_hold, self._held_bytes_per_token
            shared = common_length([rows[index].decoder for index in drafts])
        else:
            think, token_bytes, shared = self._think_and_reread, bytes_per_token(self.engine), 0
        lengths = {index: draft.longest - shared for index, draft in drafts.items()}
        budget = self._budget(list(lengths.values()), token_bytes)
        for batch, results in within_memory(
            lengths, budget, lambda batch: think([drafts[i] for i in batch], read)
        ):
            yield list(zip(batch, results, strict=True))


def _answers(drafts: Sequence[_Draft], read: Reader) -> list[list[Result]]:
    """Return each draft's result at each of its budgets. Budgets that a thought fits are read only once."""
    thoughts = [[draft.within(n) if n else None for n in draft.topic.budgets] for draft in drafts]
    prompts = [
        [replace(draft.topic.prompt, thought=thought.text if thought else None) for thought in its_thoughts]
        for draft, its_thoughts in zip(drafts, thoughts, strict=True)
    ]
    distinct = list(dict.fromkeys(prompt for its_prompts in prompts for prompt in its_prompts))
    results = {distinct[index]: result for batch in read(distinct) for index, result in batch}

    def with_thought(prompt: Prompt, thought: Thought | None) -> Result:
        result = results[prompt]
        return result if isinstance(result, Skipped) else replace(result, thought=thought)

    return [list(map(with_thought, *pair)) for pair in zip(prompts, thoughts, strict=True)]
