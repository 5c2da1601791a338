"""Turn a question into a prompt in the question's own language."""

import re
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.questions import Prompt, Question, Task, option_label
from depthcal.records.runs import RunSpec

WORDING_VERSION = 2
VERBAL_TOKENS = 8  # the longest reply in which a model states its confidence
_FIELD = re.compile(r"\{(\w+)\}")
_FIELDS = ("question", "options", "context", "subject", "instruction")


@cache
def _phrases() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__name__).joinpath("wording.toml").read_text(encoding="utf-8"))


def _phrases_in(language: str) -> dict[str, str]:
    return _phrases().get(language) or _phrases().get(languages.normalise(language), {})


def has_wording(language: str, *, short_answer: bool = False) -> bool:
    """Return whether depthcal has an instruction in this language."""
    return ("short" if short_answer else "choice") in _phrases_in(language)


def phrase(language: str, name: str, wording: int = WORDING_VERSION) -> str:
    """Return a prompt phrase in this language, or in English if there is no translation."""
    phrases = _phrases_in(language)
    return phrases.get(f"{name}-{wording}") or phrases.get(name) or _phrases()["en"][name]


def named_columns(template: str | None) -> tuple[str, ...]:
    """Return the fields of a template that a question does not have by itself, such as a judge's response."""
    return tuple(name for name in dict.fromkeys(_FIELD.findall(template or "")) if name not in _FIELDS)


def check_template(template: str, *, needs_options: bool = True) -> None:
    """Refuse a user's template that could not show the model a question."""
    used = set(_FIELD.findall(template))
    if "question" not in used and not named_columns(template):
        raise InputError("The template lacks {question}. Add it where it should appear.")
    if needs_options and "options" not in used:
        raise InputError("The template lacks {options}. Add it where it should appear.")


def check_fields(template: str | None, offered: Collection[str] = ()) -> None:
    """Refuse a template that names a column other than the `offered` ones."""
    if unknown := [name for name in named_columns(template) if name not in offered]:
        known = ", ".join(f"{{{name}}}" for name in (*_FIELDS, *offered))
        raise InputError(
            f"The template has the unknown field {{{unknown[0]}}}. These questions have only {known}."
        )


def shows_subject(template: str | None) -> bool:
    """Return whether a question's subject is part of its prompt."""
    return template is not None and "{subject}" in template


def _option_lines(question: Question) -> tuple[str, ...]:
    return tuple(f"{option_label(index)}. {option.strip()}" for index, option in enumerate(question.options))


def _default_template(question: Question, *, first: bool, by_text: bool, lists_labels: bool) -> str:
    """Return the built-in template. Options that are scored by text are hidden, unless they are labels."""
    paragraphs = []
    if first and (lists_labels or not by_text):
        paragraphs.append("{instruction}\n{options}" if by_text else "{instruction}")
    if question.context:
        paragraphs.append("{context}")
    paragraphs.append("{question}\n{options}" if question.options and not by_text else "{question}")
    return "\n\n".join(paragraphs)


def _body(question: Question, template: str, wording: int, *, by_text: bool) -> str:
    """Fill a template with a question."""
    lines = [f"- {option.strip()}" for option in question.options] if by_text else _option_lines(question)
    by_letter = question.options and not by_text
    check_fields(template, dict(question.fields))
    fields = dict(question.fields) | {
        "instruction": phrase(question.language, "choice" if by_letter else "short", wording),
        "context": question.context.strip(),
        "subject": question.subject.replace("_", " "),
        "question": question.text.strip(),
        "options": "\n".join(lines),
    }
    if question.context and "{context}" not in template:
        template = template.replace("{question}", "{context}\n\n{question}", 1)
    # One pass, so that braces inside a question are never taken for fields.
    return _FIELD.sub(lambda match: fields[match[1]], template)


def _split_cue(template: str | None, language: str, wording: int) -> tuple[str | None, str]:
    """Return the template and the answer cue, which is its last line unless that line holds a field."""
    if template is not None:
        body, _, last = template.rstrip().rpartition("\n")
        if not _FIELD.search(last):
            return body, last
        template = template.rstrip()
    return template, phrase(language, "cue", wording)


def build(
    question: Question,
    shots: Sequence[Question] = (),
    *,
    system: str | None = None,
    template: str | None = None,
    wording: int = WORDING_VERSION,
    by_text: bool = False,
    lists_labels: bool = False,
) -> Prompt:
    """Build the prompt for a question, preceded by its solved examples.

    With `by_text` the answer is an option's text, not its letter. `lists_labels` says that all questions
    share their options.
    """
    template, cue = _split_cue(template, question.language, wording)
    gap = "" if wording > 1 and cue.endswith(("(", "[")) else " "

    def body(asked: Question, *, first: bool) -> str:
        default = _default_template(asked, first=first, by_text=by_text, lists_labels=lists_labels)
        return _body(asked, default if template is None else template, wording, by_text=by_text)

    def reply(shot: Question) -> str:
        answer = (
            shot.options[shot.gold].strip() if by_text and shot.gold is not None else shot.right_answers[0]
        )
        return f"{cue}{gap}{answer}"

    prompt = Prompt(
        system=system,
        examples=tuple((body(shot, first=index == 0), reply(shot)) for index, shot in enumerate(shots)),
        question=body(question, first=not shots),
        cue=cue,
        gap=gap,
        cue_in_turn=wording > 1,
        think_cue=phrase(question.language, "think", wording),
    )
    if not question.options:
        asked = tuple(phrase(question.language, name, wording) for name in ("is_true", "how_sure"))
        return replace(prompt, follow_ups=asked)
    if by_text:
        return replace(prompt, continuations=tuple(option.strip() for option in question.options))
    labels = tuple(map(option_label, range(len(question.options))))
    return replace(prompt, labels=labels, option_lines=_option_lines(question))


def of_task(task: Task, spec: RunSpec) -> Prompt:
    """Build the prompt for a task with a run's settings."""
    prompt = build(
        task.question,
        task.shots,
        system=spec.system,
        template=spec.template,
        wording=spec.wording,
        by_text=spec.by_text,
        lists_labels=bool(spec.labels),
    )
    return replace(prompt, rendering=spec.rendering)


def of_stand_in(question: Question, spec: RunSpec, shots: int = 0) -> Prompt:
    """Build a run's prompt for a made-up question, which lacks the columns that the template may name."""
    filled = replace(question, fields=tuple((name, "x") for name in named_columns(spec.template)))
    return of_task(Task(filled, (filled,) * shots), spec)


def follow_ups(prompt: Prompt, answer: str) -> tuple[Prompt, Prompt]:
    """Return the two prompts that follow a short answer: whether it is true, and how sure the model is."""
    answered = (prompt.question, f"{prompt.cue}{prompt.gap}{answer}")
    asked = replace(prompt, examples=(*prompt.examples, answered), is_follow_up=True)
    is_true, how_sure = prompt.follow_ups
    return replace(asked, question=is_true, labels=("True", "False")), replace(asked, question=how_sure)
