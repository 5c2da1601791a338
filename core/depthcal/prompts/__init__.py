"""Turn a question into a prompt in the question's own language."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from depthcal.errors import InputError
from depthcal.records import LETTERS, Prompt, Question

WORDING_VERSION = 1
_FIELD = re.compile(r"\{(\w+)\}")
_FIELDS = ("question", "options", "context", "subject", "instruction")


@cache
def _wording() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__name__).joinpath("wording.toml").read_text(encoding="utf-8"))


def has_wording(language: str, *, short_answer: bool = False) -> bool:
    return ("short" if short_answer else "choice") in _wording().get(language, {})


def phrase(language: str, name: str) -> str:
    """One piece of wording in this language, or in English where none is shipped."""
    return _wording().get(language, {}).get(name) or _wording()["en"][name]


def check_template(template: str, *, short_answer: bool = False) -> None:
    """Refuse a user's template that could not show the model a question."""
    used = set(_FIELD.findall(template))
    known = ", ".join(f"{{{name}}}" for name in _FIELDS)
    if unknown := sorted(used - set(_FIELDS)):
        raise InputError(f"The template has the unknown field {{{unknown[0]}}}. Use {known}.")
    for needed in ("question",) if short_answer else ("question", "options"):
        if needed not in used:
            raise InputError(f"The template lacks {{{needed}}}. Add it where it should appear.")


def _body(question: Question, template: str | None, *, first: bool) -> str:
    fields = {
        "instruction": phrase(question.language, "choice" if question.options else "short"),
        "context": question.context.strip(),
        "subject": question.subject.replace("_", " "),
        "question": question.text.strip(),
        "options": "\n".join(
            f"{LETTERS[index]}. {option.strip()}" for index, option in enumerate(question.options)
        ),
    }
    if template is None:
        opening = "{instruction}\n\n" if first else ""
        template = (
            opening
            + "{context}\n\n" * bool(question.context)
            + "{question}"
            + "\n{options}" * bool(question.options)
        )
    elif question.context and "{context}" not in template:
        template = template.replace("{question}", "{context}\n\n{question}", 1)
    # One pass, so that braces inside a question are never taken for fields.
    return _FIELD.sub(lambda match: fields[match[1]], template)


def _split_cue(template: str | None, language: str) -> tuple[str | None, str]:
    """A template's last line is its answer cue, unless that line holds a field."""
    if template is not None:
        body, _, last = template.rstrip().rpartition("\n")
        if not _FIELD.search(last):
            return body, last
        template = template.rstrip()
    return template, phrase(language, "cue")


def build(
    question: Question,
    shots: Sequence[Question] = (),
    *,
    system: str | None = None,
    template: str | None = None,
) -> Prompt:
    """The prompt for a question, after its solved examples."""
    template, cue = _split_cue(template, question.language)
    return Prompt(
        system=system,
        examples=tuple(
            (_body(shot, template, first=index == 0), f"{cue} {shot.gold[0]}")
            for index, shot in enumerate(shots)
        ),
        question=_body(question, template, first=not shots),
        cue=cue,
        labels=tuple(LETTERS[: len(question.options)]),
        follow_ups=()
        if question.options
        else tuple(phrase(question.language, name) for name in ("is_true", "how_sure")),
    )
