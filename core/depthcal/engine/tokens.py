"""Prompts to token ids: chat templates, and the tokens that spell each option's label."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from jinja2 import TemplateError

from depthcal.errors import InputError
from depthcal.records import Prompt

# Some chat templates print today's date, which would change a run's numbers from day to day.
_TEMPLATE_DATE = date(2025, 1, 1)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
Ids = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Encoded:
    text: str
    encoder: Ids  # empty for a decoder-only model
    decoder: Ids  # its last position predicts the answer
    labels: tuple[Ids, ...]  # the tokens of each option's label

    @property
    def row(self) -> tuple[Ids, Ids]:
        return self.encoder, self.decoder

    @property
    def read(self) -> Ids:
        """The ids that hold the question."""
        return self.encoder or self.decoder


def common_length(sequences: Sequence[Ids]) -> int:
    """The length of the start that all the sequences share."""
    return len(os.path.commonprefix(sequences))  # noqa: RUF071


class Encoder:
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
        self._endings: dict[tuple[Ids, tuple[str, ...]], tuple[int, Ids, tuple[Ids, ...]]] = {}

    def _ids(self, texts: list[str], *, special: bool = False) -> list[Ids]:
        batch = self.tokenizer(texts, add_special_tokens=special, return_attention_mask=False)
        return [tuple(ids) for ids in batch.input_ids]

    def _apply_template(self, messages: list[dict[str, str]]) -> str:
        text = self.tokenizer.apply_chat_template(
            messages,
            chat_template=self._template,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return f"{text.rstrip()}\n\n</think>\n\n" if text.rstrip().endswith("<think>") else text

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
            return self._apply_template(opening + messages) + prompt.cue
        except TemplateError as error:
            if not system:
                raise InputError(
                    f"The model's chat template failed ({error}). Run with --no-chat."
                ) from error
        # Some templates, such as Gemma 2's, refuse a system turn.
        messages[0]["content"] = f"{prompt.system}\n\n{said[0]}"
        return self._apply_template(messages) + prompt.cue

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

    def _ending(self, text: str, ids: Ids, words: tuple[str, ...]) -> tuple[int, Ids, tuple[Ids, ...]]:
        """Tokenize prompt + label and look: how many ids to drop, which to add, and the labels."""
        if self._decoder_start is not None:
            if not words:
                return 0, (self._decoder_start,), ()
            if (key := ((), words)) not in self._endings:
                lead, labels = self._split_labels(self._ids(list(words)))
                self._endings[key] = 0, (self._decoder_start, *self._start, *lead), labels
            return self._endings[key]
        if not words:
            return 0, (), ()
        if (ending := (ids[-4:], words)) not in self._endings:
            context, labels = self._split_labels(self._ids([f"{text} {word}" for word in words]))
            kept = common_length([ids, context])
            self._endings[ending] = len(ids) - kept, context[kept:], labels
        return self._endings[ending]

    def count_unknown(self, item: Encoded) -> int:
        """Some tokenizers name their start or end token as the unknown one, and never need it."""
        unknown = self.tokenizer.unk_token_id
        marks = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        return 0 if unknown in marks else item.read.count(unknown)

    def encode(self, prompts: Sequence[Prompt]) -> list[Encoded]:
        texts = [self.render(prompt) for prompt in prompts]
        has_encoder = self._decoder_start is not None
        encoded = []
        all_ids = self._ids(texts, special=has_encoder and not self.chat)
        for prompt, text, ids in zip(prompts, texts, all_ids, strict=True):
            drop, lead, labels = self._ending(text, ids, prompt.labels)
            if has_encoder:
                encoded.append(Encoded(text, ids, lead, labels))
            else:
                encoded.append(Encoded(text, (), self._start + ids[: len(ids) - drop] + lead, labels))
        return encoded
