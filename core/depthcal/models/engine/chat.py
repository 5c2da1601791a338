"""Render a prompt with a model's chat template, up to the place where its answer begins.

A prompt has three parts: the template's own generation prompt, whatever leads from there to the answer, such
as the end of a think block or the name of a channel, and the cue. A thought goes into the think block.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from typing import Any

from jinja2 import TemplateError

from depthcal.records.errors import InputError, setting
from depthcal.records.questions import Prompt

Messages = list[dict[str, str]]

# Some chat templates print today's date, which would change a run's numbers from day to day.
_TEMPLATE_DATE = date(2025, 1, 1)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_OPEN_THINK_TAG = re.compile(r"<((?:\w+:)?think(?:ing)?)>\s*$")
_TAG_OR_CHARACTER = re.compile(r"<[^<>]*>|.", re.DOTALL)
# Texts to find again in what a template prints. They are digits, which no change of case or escaping alters.
_SYSTEM, _QUESTION, _THOUGHT, _ANSWER = "9105001", "9105002", "9105003", "9105004"
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "thinking")
_THINKING_ON = {"enable_thinking": True, "thinking": True}  # DeepSeek and Granite know the second
_THINK_TAG = re.compile(r"</?((?:\w+:)?think(?:ing)?)>")
_OTHER_THINK_TAGS = (("<|channel>thought", "<channel|>"), ("[THINK]", "[/THINK]"))
_TAG = re.compile(r"<[^<>]+>|\[[^][]+\]")


@dataclass(frozen=True, slots=True)
class ThinkBlock:
    """The texts around a model's thought."""

    opening: str  # all that the model reads before it thinks
    closing: str  # from the thought to the cue
    end: str  # what the model writes once it has thought enough


def _probe(n_examples: int, *, has_system: bool) -> Prompt:
    """Return a prompt of this shape in which every message is a different number."""
    examples = tuple((f"9106{index:04}", f"9107{index:04}") for index in range(n_examples))
    return Prompt(system=_SYSTEM if has_system else None, examples=examples, question=_QUESTION, cue=_ANSWER)


def _system_in_user_turn(prompt: Prompt) -> Messages:
    """Return the prompt's messages, with the system prompt at the start of the first user turn."""
    first, *others = replace(prompt, system=None).as_messages()
    return [first | {"content": f"{prompt.system}\n\n{first['content']}"}, *others]


def close_think_block(text: str) -> str:
    """Return the text, with an end tag added if it ends by opening a think block."""
    opened = _OPEN_THINK_TAG.search(text[-40:])
    return f"{text.rstrip()}\n\n</{opened[1]}>\n\n" if opened else text


def _unusable(cause: str) -> InputError:
    return InputError(f"The model's chat template {cause}. Use {setting('chat', False)}.")


class ChatTemplate:
    """A tokenizer's chat template. Thinking is switched off, except in `think_block`."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._template = _TODAY.sub(
            lambda call: repr(_TEMPLATE_DATE.strftime(call[2])), tokenizer.get_chat_template()
        )
        # A vision-language model's template may need a list of parts, and print nothing for a string.
        self._needs_content_parts = False
        self._needs_content_parts = bool(self._problem(_probe(0, has_system=False).as_messages()))
        self._takes_system_turn = cache(self._check_shape)
        self._lead_in = cache(self._find_lead_in)
        self._think_block = cache(self._find_think_block)

    def _apply(self, messages: Messages, **settings: bool) -> str:
        turns: list[Any] = messages
        if self._needs_content_parts:
            turns = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in messages]
        fixed = {"chat_template": self._template, "tokenize": False, "enable_thinking": False}
        return self._tokenizer.apply_chat_template(turns, **fixed | settings)

    def _problem(self, probe: Messages) -> str | None:
        """Return why the generation prompt does not hold every message of a probe, or None if it does."""
        try:
            text = self._apply(probe, add_generation_prompt=True)
        except (TemplateError, TypeError) as error:
            return f"failed ({error})"
        missing = [number for turn in probe for number in turn["content"].split() if number not in text]
        if _QUESTION in missing:
            return "does not print the question"
        return "leaves out earlier turns, such as solved examples" if missing else None

    def _check_shape(self, n_examples: int, has_system: bool) -> bool:
        """Check that all of such a prompt is printed. Return False if the system prompt needs a user's turn.

        Some templates refuse a system turn, as Gemma 2's does, and others ignore it.
        """
        probe = _probe(n_examples, has_system=has_system)
        if (problem := self._problem(probe.as_messages())) is None:
            return True
        if has_system and (problem := self._problem(_system_in_user_turn(probe))) is None:
            return False
        raise _unusable(problem)

    def _messages(self, prompt: Prompt) -> Messages:
        as_given = self._takes_system_turn(len(prompt.examples), bool(prompt.system))
        return prompt.as_messages() if as_given else _system_in_user_turn(prompt)

    def _real_turn(self, messages: Messages, *, with_thought: bool = False, **settings: bool) -> str:
        """Return what the template prints between a probe's question and its answer, or "" if unknown."""
        fields = dict.fromkeys(_THOUGHT_FIELDS, _THOUGHT) if with_thought else {}
        with suppress(TemplateError, TypeError):
            text = self._apply([*messages, {"role": "assistant", "content": _ANSWER} | fields], **settings)
            turn, answer, _ = text.rpartition(_QUESTION)[2].partition(_ANSWER)
            return turn if answer else ""
        return ""

    def _find_lead_in(self, system: str | None) -> tuple[str, str]:
        """Return what to cut from the generation prompt's end, and what to add, to get to the answer.

        The system prompt can switch thinking on, and so change this.
        """
        messages = self._messages(replace(_probe(0, has_system=False), system=system))
        opening = self._apply(messages, add_generation_prompt=True).rpartition(_QUESTION)[2]
        plain = self._real_turn(messages)
        after_thought = self._real_turn(messages, with_thought=True)
        for turn in (plain, after_thought.replace(_THOUGHT, "")):
            if turn.startswith(opening):
                return "", turn.removeprefix(opening)
        # Only the generation prompt writes a think block. A tag that only a real turn writes comes after it.
        pieces = [_TAG_OR_CHARACTER.findall(text) for text in (opening, plain)]
        shared = "".join(os.path.commonprefix(pieces))  # noqa: RUF071
        block, rest = opening.removeprefix(shared), plain.removeprefix(shared)
        if (
            plain and "<" not in block and block.strip()
        ):  # words such as "My reasoning:", which nothing closes
            return block, rest
        return "", "" if opening.rstrip().endswith(rest.strip()) else rest

    def _think_tags(self) -> tuple[str, str] | None:
        """Return the start and end tags of a think block that the template mentions."""
        if tag := _THINK_TAG.search(self._template):
            return f"<{tag[1]}>", f"</{tag[1]}>"
        return next((tags for tags in _OTHER_THINK_TAGS if tags[1] in self._template), None)

    def _find_think_block(self, system: str | None) -> tuple[str, ThinkBlock] | None:
        """Return what to cut from the generation prompt's end, and the block whose `opening` then follows."""
        probe = replace(_probe(0, has_system=False), system=system)
        messages = self._messages(probe)
        reply = self._apply(messages, add_generation_prompt=True, **_THINKING_ON).rpartition(_QUESTION)[2]
        before, *after = self._real_turn(messages, with_thought=True, **_THINKING_ON).split(_THOUGHT)
        if after and before.startswith(reply.rstrip()) and (end_tag := _TAG.search(after[-1])):
            return "", ThinkBlock(before[len(reply) :], after[-1], end_tag[0])
        # Many templates print no earlier thought, so only their tags show the block.
        if (tags := self._think_tags()) is None:
            return None
        start, end = tags
        _, closed, gap = self.render(probe).rpartition(_QUESTION)[2].removesuffix(_ANSWER).rpartition(end)
        closing = f"\n{end}{gap}" if closed else f"\n{end}\n\n"
        if reply.rstrip().endswith(start):
            return "", ThinkBlock("", closing, end)
        return "".join(reply.partition(start)[1:]), ThinkBlock(f"{start}\n", closing, end)

    def think_block(self, prompt: Prompt) -> ThinkBlock | None:
        """Return the template's own think block for a prompt, or None if it has none."""
        try:
            if (found := self._think_block(prompt.system)) is None:
                return None
            text = self._apply(self._messages(prompt), add_generation_prompt=True, **_THINKING_ON)
        except (TemplateError, TypeError) as error:
            raise _unusable(f"failed ({error})") from error
        cut, block = found
        return replace(block, opening=text.removesuffix(cut) + block.opening)

    def generation_prompt(self, prompt: Prompt) -> str:
        """Return the conversation as the template hands it to the model to reply to."""
        return self._apply(self._messages(prompt), add_generation_prompt=True)

    def _render_as_first_released(self, messages: Messages, prompt: Prompt) -> str:
        """Render the cue as an unfinished assistant turn, as runs without `RunSpec.rendering` do."""
        if prompt.cue_in_turn:
            with suppress(ValueError):  # the template does not print what an assistant says
                begun = [*messages, {"role": "assistant", "content": prompt.cue}]
                return self._apply(begun, continue_final_message=True)
        return close_think_block(self._apply(messages, add_generation_prompt=True)) + prompt.cue

    def render(self, prompt: Prompt) -> str:
        """Return the exact text that the model sees. It ends with the cue."""
        try:
            if prompt.rendering:
                cut, added = self._lead_in(prompt.system)
                return (
                    close_think_block(self.generation_prompt(prompt).removesuffix(cut) + added) + prompt.cue
                )
            with suppress(TemplateError):
                return self._render_as_first_released(prompt.as_messages(), prompt)
            return self._render_as_first_released(self._messages(prompt), prompt)
        except (TemplateError, TypeError) as error:
            raise _unusable(f"failed ({error})") from error

    def renders_as_first_released(self, prompt: Prompt) -> bool:
        """Return whether a run without `RunSpec.rendering` gets the same text for this prompt."""
        try:
            return self.render(prompt) == self.render(replace(prompt, rendering=None))
        except InputError:
            return False
