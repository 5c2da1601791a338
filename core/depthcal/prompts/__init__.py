"""Turn a question into a prompt in the question's own language."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from depthcal import languages
from depthcal.errors import InputError
from depthcal.records.questions import Prompt, Question, option_label

WORDING_VERSION = 2
_FIELD = re.compile(r"\{(\w+)\}")
_FIELDS = ("question", "options", "context", "subject", "instruction")


@cache
def _phrases() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__name__).joinpath("wording.toml").read_text(encoding="utf-8"))


def _own_phrases(language: str) -> dict[str, str]:
    return _phrases().get(language) or _phrases().get(languages.normalise(language), {})


def has_wording(language: str, *, short_answer: bool = False) -> bool:
    """Whether an instruction is shipped in this language."""
    return ("short" if short_answer else "choice") in _own_phrases(language)


def phrase(language: str, name: str, wording: int = WORDING_VERSION) -> str:
    """One piece of wording in this language, or in English where none is shipped."""
    own = _own_phrases(language)
    return own.get(f"{name}-{wording}") or own.get(name) or _phrases()["en"][name]


def check_template(template: str, *, short_answer: bool = False) -> None:
    """Refuse a user's template that could not show the model a question."""
    used = set(_FIELD.findall(template))
    known = ", ".join(f"{{{name}}}" for name in _FIELDS)
    if unknown := sorted(used - set(_FIELDS)):
        raise InputError(f"The template has the unknown field {{{unknown[0]}}}. Use {known}.")
    for needed in ("question",) if short_answer else ("question", "options"):
        if needed not in used:
            raise InputError(f"The template lacks {{{needed}}}. Add it where it should appear.")


def shows_subject(template: str | None) -> bool:
    """Whether a question's subject is part of its prompt."""
    return template is not None and "{subject}" in template


def _option_lines(question: Question) -> tuple[str, ...]:
    return tuple(f"{option_label(at)}. {option.strip()}" for at, option in enumerate(question.options))


def _default_template(question: Question, *, first: bool) -> str:
    paragraphs = ["{instruction}"] if first else []
    if question.context:
        paragraphs.append("{context}")
    paragraphs.append("{question}\n{options}" if question.options else "{question}")
    return "\n\n".join(paragraphs)


def _body(question: Question, template: str | None, wording: int, *, first: bool) -> str:
    instruction = phrase(question.language, "choice" if question.options else "short", wording)
    fields = {
        "instruction": instruction,
        "context": question.context.strip(),
        "subject": question.subject.replace("_", " "),
        "question": question.text.strip(),
        "options": "\n".join(_option_lines(question)),
    }
    if template is None:
        template = _default_template(question, first=first)
    elif question.context and "{context}" not in template:
        template = template.replace("{question}", "{context}\n\n{question}", 1)
    # One pass, so that braces inside a question are never taken for fields.
    return _FIELD.sub(lambda match: fields[match[1]], template)


def _split_cue(template: str | None, language: str, wording: int) -> tuple[str | None, str]:
    """A template's last line is its answer cue, unless that line holds a field."""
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
) -> Prompt:
    """The prompt for a question, after its solved examples."""
    template, cue = _split_cue(template, question.language, wording)
    gap = "" if wording > 1 and cue.endswith(("(", "[")) else " "
    examples = tuple(
        (_body(shot, template, wording, first=index == 0), f"{cue}{gap}{shot.right_answers[0]}")
        for index, shot in enumerate(shots)
    )
    follow_ups = tuple(phrase(question.language, name, wording) for name in ("is_true", "how_sure"))
    return Prompt(
        system=system,
        examples=examples,
        question=_body(question, template, wording, first=not shots),
        cue=cue,
        gap=gap,
        cue_in_turn=wording > 1,
        labels=tuple(map(option_label, range(len(question.options)))),
        option_lines=_option_lines(question),
        follow_ups=() if question.options else follow_ups,
    )
