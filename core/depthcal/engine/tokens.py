"""Prompts to token ids: chat templates, and the tokens that spell each option's label."""

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from typing import Any

from jinja2 import TemplateError

from depthcal.errors import InputError, setting
from depthcal.records.questions import Prompt

# Some chat templates print today's date, which would change a run's numbers from day to day.
_TEMPLATE_DATE = date(2025, 1, 1)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
Ids = tuple[int, ...]
# Where an option stands among the tokens: its label, its last token and the end of its line.
OptionPlaces = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Encoded:
    """A prompt as the model reads it."""

    text: str
    encoder: Ids  # empty for a decoder-only model
    decoder: Ids  # its last position predicts the answer
    labels: tuple[Ids, ...]  # the tokens of each option's label
    places: tuple[OptionPlaces, ...] = ()  # within `read`; empty if they were not asked for or not found

    @property
    def row(self) -> tuple[Ids, Ids]:
        """The ids that go to the encoder and to the decoder."""
        return self.encoder, self.decoder

    @property
    def read(self) -> Ids:
        """The ids that hold the question."""
        return self.encoder or self.decoder


def common_length(sequences: Sequence[Ids]) -> int:
    """The length of the start that all the sequences share."""
    return len(os.path.commonprefix(sequences))  # noqa: RUF071


def _option_places(
    text: str, lines: Sequence[str], offsets: Sequence[tuple[int, int]], shift: int
) -> tuple[OptionPlaces, ...]:
    """`offsets` are the tokens' spans in `text`, and `shift` counts the tokens before them."""
    at = text.rfind("\n".join(lines).rstrip())
    if at < 0:  # a chat template that rewrites what the user says
        return ()
    ends = list(accumulate((end for _, end in offsets), max))  # a special token's span is (0, 0)
    places = []
    for line in lines:
        label, last, after = (
            min(bisect_right(ends, character), len(ends) - 1)
            for character in (at, at + len(line) - 1, at + len(line))
        )
        last = max(last, after - 1)  # a character can take several tokens
        places.append((shift + label, shift + last, shift + after))
        at += len(line) + 1
    return tuple(places)


class Encoder:
    """A model's tokenizer and chat template."""

    def __init__(self, tokenizer: Any, model: Any, *, chat: bool) -> None:
        self.tokenizer = tokenizer
        self.chat = chat and bool(tokenizer.chat_template)
        self._template = _TODAY.sub(
            lambda call: repr(_TEMPLATE_DATE.strftime(call[2])),
            tokenizer.get_chat_template() if self.chat else "",
        )
        self._decoder_start: int | None = None
        if model.config.is_encoder_decoder:
            start = model.generation_config.decoder_start_token_id
            self._decoder_start = model.config.decoder_start_token_id if start is None else start
        # A chat template already holds the start token. An end token is never wanted.
        marked, bare = tokenizer("a").input_ids, self._ids(["a"])[0]
        self._start: Ids = () if self.chat or not bare else tuple(marked[: marked.index(bare[0])])
        self._endings: dict[tuple[Ids, str, tuple[str, ...]], tuple[int, Ids, tuple[Ids, ...]]] = {}

    def _ids(self, texts: list[str], *, special: bool = False) -> list[Ids]:
        batch = self.tokenizer(texts, add_special_tokens=special, return_attention_mask=False)
        return [tuple(ids) for ids in batch.input_ids]

    def _apply_template(self, messages: list[dict[str, str]], prompt: Prompt) -> str:
        settings = {"chat_template": self._template, "tokenize": False, "enable_thinking": False}
        if prompt.cue_in_turn:
            with suppress(ValueError):  # the template does not print what an assistant says
                begun = [*messages, {"role": "assistant", "content": prompt.cue}]
                return self.tokenizer.apply_chat_template(begun, continue_final_message=True, **settings)
        text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, **settings)
        if text.rstrip().endswith("<think>"):
            text = f"{text.rstrip()}\n\n</think>\n\n"
        return text + prompt.cue

    def render(self, prompt: Prompt) -> str:
        """The exact text that the model sees. The cue opens the assistant's turn."""
        system = [prompt.system] if prompt.system else []
        if not self.chat:
            turns = [*prompt.examples, (prompt.question, prompt.cue)]
            return "\n\n".join(system + [f"{asked}\n{reply}" for asked, reply in turns])
        said = [text for example in prompt.examples for text in example] + [prompt.question]
        messages = [
            {"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(said)
        ]
        try:
            opening = [{"role": "system", "content": text} for text in system]
            return self._apply_template(opening + messages, prompt)
        except TemplateError as error:
            if not system:
                raise InputError(
                    f"The model's chat template failed ({error}). Use {setting('chat', False)}."
                ) from error
        # Some templates, such as Gemma 2's, refuse a system turn.
        messages[0]["content"] = f"{prompt.system}\n\n{said[0]}"
        return self._apply_template(messages, prompt)

    def _split_labels(self, spelled: list[Ids]) -> tuple[Ids, tuple[Ids, ...]]:
        """What all labels share, such as the prompt and a bare space token, and each one's rest."""
        shared = common_length(spelled)
        labels = tuple(ids[shared:] for ids in spelled)
        if not all(labels) or len(set(labels)) < len(labels):
            raise InputError(
                "This model's tokenizer cannot tell the option letters apart. "
                "Check that its tokenizer files are complete, or use another model."
            )
        return spelled[0][:shared], labels

    def _ending(self, text: str, ids: Ids, prompt: Prompt) -> tuple[int, Ids, tuple[Ids, ...]]:
        """Tokenize prompt + label and look: how many ids to drop, which to add, and the labels."""
        words = prompt.labels
        if self._decoder_start is not None:
            if not words:
                return 0, (self._decoder_start,), ()
            if (key := ((), "", words)) not in self._endings:
                lead, labels = self._split_labels(self._ids(list(words)))
                self._endings[key] = 0, (self._decoder_start, *self._start, *lead), labels
            return self._endings[key]
        if not words:
            return 0, (), ()
        if (ending := (ids[-4:], prompt.gap, words)) not in self._endings:
            context, labels = self._split_labels(self._ids([text + prompt.gap + word for word in words]))
            kept = common_length([ids, context])
            self._endings[ending] = len(ids) - kept, context[kept:], labels
        return self._endings[ending]

    def count_unknown(self, item: Encoded) -> int:
        """Some tokenizers name their start or end token as the unknown one, and never need it."""
        unknown = self.tokenizer.unk_token_id
        marks = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        return 0 if unknown in marks else item.read.count(unknown)

    def encode(self, prompts: Sequence[Prompt], *, with_places: bool = False) -> list[Encoded]:
        """Each prompt's tokens. `with_places` also finds its options among them."""
        texts = [self.render(prompt) for prompt in prompts]
        has_encoder = self._decoder_start is not None
        batch = self.tokenizer(
            texts,
            add_special_tokens=has_encoder and not self.chat,
            return_attention_mask=False,
            return_offsets_mapping=with_places,
        )
        start = () if has_encoder else self._start
        encoded = []
        for index, (prompt, text) in enumerate(zip(prompts, texts, strict=True)):
            ids = tuple(batch.input_ids[index])
            drop, lead, labels = self._ending(text, ids, prompt)
            places: tuple[OptionPlaces, ...] = ()
            if with_places:
                places = _option_places(text, prompt.option_lines, batch.offset_mapping[index], len(start))
            if has_encoder:
                encoded.append(Encoded(text, ids, lead, labels, places))
            else:
                encoded.append(Encoded(text, (), start + ids[: len(ids) - drop] + lead, labels, places))
        return encoded
