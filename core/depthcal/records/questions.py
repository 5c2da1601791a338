"""A question, a question with its solved examples, and the prompt that asks it."""

from __future__ import annotations

import string
import unicodedata
from dataclasses import dataclass, field

from depthcal.records.hashing import JsonObject, fingerprint

LETTERS = string.ascii_uppercase
MOST_OPTIONS = 200
RENDERING_VERSION = 2  # of how a prompt becomes tokens; see `RunSpec.rendering`


def option_label(index: int) -> str:
    """Return the name of the option with this index: a letter, or past Z its number. "" for -1."""
    if index < 0:
        return ""
    return LETTERS[index] if index < len(LETTERS) else str(index + 1)


def spelled_label(token: str) -> int:
    """Return the index of the option letter that a token spells, or -1."""
    text = unicodedata.normalize("NFKC", token).strip()
    return LETTERS.find(text) if len(text) == 1 else -1


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """One question in one language. Its translations share its id.

    A live question has neither `gold` nor `accepted`.
    """

    id: str
    language: str
    text: str
    options: tuple[str, ...] = ()  # empty for a short-answer question
    gold: int | None = None  # the index of the right option
    accepted: tuple[str, ...] = ()  # every right short answer
    subject: str = ""
    context: str = ""
    fields: tuple[tuple[str, str], ...] = ()  # the name and text of each further column that a template shows

    @property
    def right_answers(self) -> tuple[str, ...]:
        """The right option's letter, or the accepted short answers."""
        return self.accepted if self.gold is None else (option_label(self.gold),)

    @property
    def digest(self) -> str:
        """Changes when the question or its answer is edited."""
        return fingerprint(self.context, self.text, self.options, self.right_answers, *self.fields)

    def to_json(self) -> JsonObject:
        """Return the form in which stores, bundles and calibrators keep a solved example."""
        return {
            "id": self.id,
            "language": self.language,
            "text": self.text,
            "options": list(self.options),
            "gold": list(self.right_answers),
            "subject": self.subject,
            "context": self.context,
        } | ({"fields": dict(self.fields)} if self.fields else {})

    @staticmethod
    def from_json(saved: JsonObject) -> Question:
        """Return the question that `to_json` described."""
        options, right = tuple(saved["options"]), tuple(saved["gold"])
        labels = [option_label(index) for index in range(len(options))]
        return Question(
            id=saved["id"],
            language=saved["language"],
            text=saved["text"],
            options=options,
            gold=labels.index(right[0]) if options and right else None,
            accepted=() if options else right,
            subject=saved["subject"],
            context=saved["context"],
            fields=tuple(saved.get("fields", {}).items()),
        )


ItemKey = tuple[str, str, str]  # language, question id, digest


@dataclass(frozen=True, slots=True)
class Task:
    """A question to measure, after its solved examples."""

    question: Question
    shots: tuple[Question, ...] = ()
    digest: str = ""  # of all that the prompt takes from the question and its shots
    budgets: tuple[int, ...] = ()  # the tokens of thought after which it is read; none means the run's own
    thought: tuple[int, ...] = ()  # the tokens that an earlier run has thought about it

    @property
    def key(self) -> ItemKey:
        """What identifies its measurement within a run."""
        return self.question.language, self.question.id, self.digest


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """A prompt before any chat template: solved examples, then the question and an answer cue."""

    system: str | None
    examples: tuple[tuple[str, str], ...]  # (what the user says, what the assistant replies)
    question: str
    cue: str
    gap: str = " "  # between the cue and the answer
    cue_in_turn: bool = True  # the cue starts a real assistant turn; wording 1 only appended it
    rendering: int | None = RENDERING_VERSION
    labels: tuple[str, ...] = ()  # the words whose probabilities are read after the cue
    continuations: tuple[str, ...] = ()  # or else the texts that are scored as a whole
    option_lines: tuple[str, ...] = ()  # as they stand in `question`
    follow_ups: tuple[str, ...] = ()  # for a short answer: is it true, and how likely
    # These are not in the repr, which keys what is known about a model's template.
    think_cue: str = field(default="", repr=False)  # begins the thought of a model without a think block
    thought: str | None = field(default=None, repr=False)  # what the model thought before it answered
    is_follow_up: bool = field(default=False, repr=False)  # then it thought before the last example's reply

    def as_text(self) -> str:
        """Return the prompt for a model without a chat template. It ends with the cue."""
        turns = [f"{asked}\n{reply}" for asked, reply in (*self.examples, (self.question, self.cue))]
        return "\n\n".join([self.system, *turns] if self.system else turns)

    def as_messages(self) -> list[dict[str, str]]:
        """Return the conversation up to the user's question, without the cue."""
        messages = [{"role": "system", "content": self.system}] if self.system else []
        for asked, reply in self.examples:
            messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]
        return [*messages, {"role": "user", "content": self.question}]
