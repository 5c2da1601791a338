"""Parsing of an evaluation task's name into its family, language and subject."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.hashing import JsonObject

_WORD = re.compile(r"(?<![^_:-])(?:[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}[_-][A-Z]{2}|[A-Za-z]+)(?![^_:-])")


@dataclass(frozen=True, slots=True)
class TaskName:
    """The parts of a task's name: `global_mmlu_de_stem` is family `global_mmlu`, `de` and `stem`."""

    family: str
    language: str | None  # as the name spells it, or None if it does not say
    subject: str = ""


@cache
def _known_tasks() -> JsonObject:
    return tomllib.loads(files(__package__).joinpath("harness_tasks.toml").read_text(encoding="utf-8"))


def _listed(name: str) -> list[str]:
    return _known_tasks()["words"][name].split()


def mmlu_subject(name: str) -> re.Match[str] | None:
    """Find one of MMLU's subjects in the name of a task or a file."""
    subjects = "|".join(_listed("mmlu_subjects")).replace("_", "[-_ ]")
    return re.search(rf"(?<![a-z])(?:{subjects})(?![a-z])", name, re.IGNORECASE)


def _language_by_prefix(name: str) -> str | None:
    """Return the language of the longest known prefix of a task's name, or None.

    English tasks are often translated, so theirs must be a whole word, and no other word may hint at that.
    """
    starts = {start: code for code, listed in _known_tasks()["starts"].items() for start in listed.split()}
    start = max((start for start in starts if name.lower().startswith(start)), key=len, default="")
    if starts.get(start) != "en":
        return starts.get(start)
    rest = name[len(start) :]
    if start in _listed("with_english_subtasks"):
        return "en"
    if subject := mmlu_subject(rest):
        words = {word[0].lower() for word in _WORD.finditer(rest.replace(subject[0], ""))}
        return "en" if words <= set(_listed("english_variants")) else None
    words = {word[0].lower() for word in _WORD.finditer(rest)} - set(_listed("english_variants"))
    is_translated = any(
        w in _listed("translated") or languages.is_known(w) or languages.name(w) != w for w in words
    )
    return None if rest[:1].isalpha() or is_translated else "en"


def _language_code(text: str) -> str | None:
    """Return the code of a language as a task's name spells it, or None if it is unknown."""
    try:
        return languages.with_region(_known_tasks()["spellings"].get(text, text))
    except InputError:
        return None


def _without_groups(name: str, match: re.Match[str]) -> str:
    """Return a name without the parts that the match's named groups captured."""
    for start, end in sorted(
        (match.span(group) for group, text in match.groupdict().items() if text), reverse=True
    ):
        name = name[:start] + name[end:]
    return re.sub(r"[_:]+", "_", name).strip("_")


def _cut(name: str, part: re.Match[str]) -> str:
    """Return a name without one of its parts."""
    return re.sub(r"[_:]+", "_", name[: part.start()] + name[part.end() :]).strip("_")


def _parse_unknown(name: str) -> TaskName:
    """Parse a task name of no known pattern. It has a language only if exactly one word clearly names one."""
    unclear = {*_listed("also_words"), *_listed("never_languages")}
    # Three letters, as in "gre" and "run", and capitals are more often something else.
    words = [word for word in _WORD.finditer(name) if len(word[0]) != 3 and not word[0].isupper()]
    candidates = [w for w in words if languages.is_known(w[0]) and (w.start() or w[0] not in unclear)]
    if len(candidates) != 1 or candidates[0][0] in unclear:
        return TaskName(name, None)
    return TaskName(_cut(name, candidates[0]) or name, _language_code(candidates[0][0]))


def _parse_translated_mmlu(name: str) -> TaskName | None:
    """Parse a name such as `mmlu_de_anatomy`, which has a language beside one of MMLU's subjects."""
    if not (subject := mmlu_subject(name)) or "mmlu" not in re.split("[_:-]", name):
        return None
    rest, known = _cut(name, subject), (*_listed("english_variants"), *_listed("never_languages"))
    words = [word for word in _WORD.finditer(rest) if word[0] not in known and languages.is_known(word[0])]
    return (
        TaskName(_cut(rest, words[0]), _language_code(words[0][0]), subject[0]) if len(words) == 1 else None
    )


def parse(name: str) -> TaskName:
    """Split a task's name into its parts."""
    matches = (re.fullmatch(pattern, name) for pattern in _known_tasks()["patterns"])
    match = next(filter(None, matches), None)
    parts = match.groupdict() if match else {}
    if match and "language" in parts:
        language = _language_code(parts["language"])
        return TaskName(_without_groups(name, match), language, parts.get("subject") or "")
    if translated := _parse_translated_mmlu(name):
        return translated
    usual, guessed = _language_by_prefix(name), _parse_unknown(name)
    if match and (usual or not guessed.language):
        return TaskName(_without_groups(name, match), usual, parts["subject"])
    return TaskName(name, usual) if usual else guessed
