"""Prompts to token ids, and the tokens that spell each option's label."""

import os
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from depthcal.models.engine.chat import ChatTemplate, ThinkBlock
from depthcal.records.errors import InputError
from depthcal.records.questions import Prompt

SAMPLE = "The capital of France is Paris, and that of Kenya is Nairobi."
_CONTEXT_CHARS = 64  # characters before a continuation that can decide how it is tokenized
_REPLY = "9105005"  # stands for an earlier reply, to find what a template prints after it

Ids = tuple[int, ...]
# The token positions of an option: its label, its last token and the end of its line.
OptionPlaces = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class TokenRow:
    """The tokens of one prompt."""

    encoder: Ids  # empty for a decoder-only model
    decoder: Ids
    reads: int = 1  # the states of this many last decoder positions are returned
    places: tuple[OptionPlaces, ...] = ()  # attention to these is recorded, if all rows have them


@dataclass(frozen=True, slots=True)
class Encoded:
    """A prompt as the model reads it."""

    text: str
    encoder: Ids  # empty for a decoder-only model
    decoder: Ids  # its last position predicts the answer
    labels: tuple[Ids, ...]  # the tokens of each option's label
    places: tuple[OptionPlaces, ...] = ()  # within `read`; empty if they were not asked for or not found

    @property
    def row(self) -> TokenRow:
        """The ids that go to the encoder and to the decoder."""
        return TokenRow(self.encoder, self.decoder, places=self.places)

    @property
    def read(self) -> Ids:
        """The ids that hold the question."""
        return self.encoder or self.decoder


def common_length(sequences: Sequence[Ids]) -> int:
    """Return the length of the prefix that all the sequences share."""
    return len(os.path.commonprefix(sequences))  # noqa: RUF071


def _option_places(
    text: str, lines: Sequence[str], offsets: Sequence[tuple[int, int]], shift: int
) -> tuple[OptionPlaces, ...]:
    """Find the token positions of each option's line, or none if the lines are not in `text`.

    `offsets` are the tokens' character spans in `text`, and `shift` counts the tokens before them.
    """
    line_start = text.rfind("\n".join(lines).rstrip())
    if line_start < 0:  # a chat template that rewrites what the user says
        return ()
    ends = list(accumulate((end for _, end in offsets), max))  # a special token's span is (0, 0)
    places = []
    for line in lines:
        label, last, after = (
            min(bisect_right(ends, character), len(ends) - 1)
            for character in (line_start, line_start + len(line) - 1, line_start + len(line))
        )
        last = max(last, after - 1)  # a character can take several tokens
        places.append((shift + label, shift + last, shift + after))
        line_start += len(line) + 1
    return tuple(places)


class Encoder:
    """A model's tokenizer and chat template."""

    def __init__(self, tokenizer: Any, model: Any, *, chat: bool) -> None:
        self.tokenizer = tokenizer
        self.chat = chat and bool(tokenizer.chat_template)
        self._template = ChatTemplate(tokenizer) if self.chat else None
        self._decoder_start: int | None = None
        if model.config.is_encoder_decoder:
            configs = (model.generation_config, model.config, model.config.get_text_config(decoder=True))
            starts = (
                getattr(config, name, None)
                for name in ("decoder_start_token_id", "bos_token_id")
                for config in configs
            )
            self._decoder_start = next((start for start in starts if start is not None), 0)
        # A chat template already holds the start token. An end token is never wanted.
        with_special, bare = tokenizer("a").input_ids, self._ids(["a"])[0]
        self._start_tokens: Ids = (
            () if self.chat or not bare else tuple(with_special[: with_special.index(bare[0])])
        )
        self._endings: dict[tuple[Ids, str, tuple[str, ...]], tuple[int, Ids, tuple[Ids, ...]]] = {}

    def _ids(self, texts: list[str], *, special: bool = False) -> list[Ids]:
        batch = self.tokenizer(texts, add_special_tokens=special, return_attention_mask=False)
        return [tuple(ids) for ids in batch.input_ids]

    @property
    def sample(self) -> Ids:
        """The tokens of some real text, on which the engine checks itself."""
        return tuple(self.tokenizer(SAMPLE).input_ids[:8])

    @property
    def decoder_start(self) -> Ids:
        """The start token of an encoder-decoder's answer. Empty for a decoder-only model."""
        return () if self._decoder_start is None else (self._decoder_start,)

    def render(self, prompt: Prompt) -> str:
        """Return the exact text that the model sees. In a chat, the cue opens the assistant's turn."""
        if prompt.thought is None:
            return self._template.render(prompt) if self._template else prompt.as_text()
        if not prompt.is_follow_up:
            block = self.think_block(prompt)
            return block.opening + prompt.thought + block.closing + prompt.cue
        # A template would leave the thought out of the earlier turn, so that turn is kept as it was read.
        *examples, (question, reply) = prompt.examples
        answered = replace(prompt, examples=tuple(examples), question=question, is_follow_up=False)
        following = replace(prompt, examples=(*examples, (question, _REPLY)), thought=None)
        answer = reply.removeprefix(prompt.cue)
        return self.render(answered) + answer + self.render(following).rpartition(_REPLY)[2]

    def think_block(self, prompt: Prompt) -> ThinkBlock:
        """Return the template's think block. Without one, the reply begins with an instruction to think."""
        if self._template and (block := self._template.think_block(prompt)):
            return block
        opening = self.render(replace(prompt, cue=prompt.think_cue, thought=None))
        return ThinkBlock(opening, "\n\n", prompt.cue)

    def rows(self, texts: list[str]) -> list[TokenRow]:
        """Tokenize rendered texts, which the model is to go on from."""
        if self._decoder_start is None:
            return [TokenRow((), self._start_tokens + ids) for ids in self._ids(texts)]
        return [TokenRow(ids, self.decoder_start) for ids in self._ids(texts, special=not self.chat)]

    def _split_labels(self, spelled: list[Ids]) -> tuple[Ids, tuple[Ids, ...]]:
        """Split off the prefix that all labels share, such as the prompt and a bare space token."""
        shared = common_length(spelled)
        labels = tuple(ids[shared:] for ids in spelled)
        if not all(labels) or len(set(labels)) < len(labels):
            raise InputError(
                "This model's tokenizer cannot tell the option letters apart. "
                "Check that its tokenizer files are complete, or use another model."
            )
        return spelled[0][:shared], labels

    def _ending(self, text: str, ids: Ids, prompt: Prompt) -> tuple[int, Ids, tuple[Ids, ...]]:
        """Tokenize the prompt with each label, since tokens can merge where they meet.

        Returns how many of the prompt's last ids to drop, the ids to add instead, and each label's ids.
        """
        words = prompt.labels
        if self._decoder_start is not None:
            if not words:
                return 0, (self._decoder_start,), ()
            if (key := ((), "", words)) not in self._endings:
                lead, labels = self._split_labels(self._ids(list(words)))
                self._endings[key] = 0, (self._decoder_start, *self._start_tokens, *lead), labels
            return self._endings[key]
        if not words:
            return 0, (), ()
        if (ending := (ids[-4:], prompt.gap, words)) not in self._endings:
            context, labels = self._split_labels(self._ids([text + prompt.gap + word for word in words]))
            kept = common_length([ids, context])
            self._endings[ending] = len(ids) - kept, context[kept:], labels
        return self._endings[ending]

    def _continuations(self, text: str, prompt: Prompt) -> tuple[Ids, ...]:
        """Return the tokens of each option's text, as it follows the prompt."""
        if self._decoder_start is not None:
            return tuple(self._ids(list(prompt.continuations)))
        added = [prompt.gap + words for words in prompt.continuations]
        before, *whole = self._ids([text[-_CONTEXT_CHARS:] + more for more in ("", *added)])
        # Where the prompt's last token would merge with the option's first, the option is tokenized alone.
        return tuple(
            ids[len(before) :] if ids[: len(before)] == before else self._ids([more])[0]
            for ids, more in zip(whole, added, strict=True)
        )

    def encode_continuations(self, prompts: Sequence[Prompt]) -> list[Encoded]:
        """Tokenize like `encode`, with each option's text as its label."""
        items = [
            replace(item, labels=self._continuations(item.text, prompt))
            for item, prompt in zip(self.encode(prompts), prompts, strict=True)
        ]
        if not all(label for item in items for label in item.labels):
            raise InputError(
                "This model's tokenizer has no token for one of the options. Reword it, or use another model."
            )
        return items

    def count_unknown(self, item: Encoded) -> int:
        """Count a prompt's unknown tokens.

        Some tokenizers name their start or end token as the unknown one, and never need it. They count 0.
        """
        unknown = self.tokenizer.unk_token_id
        start_and_end = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        return 0 if unknown in start_and_end else item.read.count(unknown)

    def encode(self, prompts: Sequence[Prompt], *, with_places: bool = False) -> list[Encoded]:
        """Tokenize each prompt and its labels. `with_places` also finds the options' token positions."""
        texts = [self.render(prompt) for prompt in prompts]
        has_encoder = self._decoder_start is not None
        batch = self.tokenizer(
            texts,
            add_special_tokens=has_encoder and not self.chat,
            return_attention_mask=False,
            return_offsets_mapping=with_places,
        )
        start = () if has_encoder else self._start_tokens
        encoded = []
        for index, (prompt, text) in enumerate(zip(prompts, texts, strict=True)):
            ids = tuple(batch.input_ids[index])
            drop, lead, labels = self._ending(text, ids, prompt)
            places: tuple[OptionPlaces, ...] = ()
            if with_places:
                # A thought may quote the options.
                asked = text[: text.rfind(prompt.thought)] if prompt.thought else text
                places = _option_places(asked, prompt.option_lines, batch.offset_mapping[index], len(start))
            if has_encoder:
                encoded.append(Encoded(text, ids, lead, labels, places))
            else:
                encoded.append(Encoded(text, (), start + ids[: len(ids) - drop] + lead, labels, places))
        return encoded
