"""Parsing of an evaluation task's name into its family, language and subject."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.hashing import JsonObject

# Language codes that are also words or abbreviations, so they prove nothing in an unknown task's name.
_AMBIGUOUS_CODES = frozenset(
    [
        "am",
        "an",
        "as",
        "be",
        "by",
        "cs",
        "he",
        "hi",
        "id",
        "is",
        "it",
        "lo",
        "lr",
        "mc",
        "ml",
        "mt",
        "my",
        "nn",
        "no",
        "oc",
        "or",
        "os",
        "qa",
        "so",
        "st",
        "to",
        "ts",
        "ue",
    ]
)


@dataclass(frozen=True, slots=True)
class TaskName:
    """The parts of a task's name: `global_mmlu_de_stem` is family `global_mmlu`, `de` and `stem`."""

    family: str
    language: str | None  # as the name spells it, or None if it does not say
    subject: str = ""


@cache
def _known_tasks() -> JsonObject:
    return tomllib.loads(files(__package__).joinpath("harness_tasks.toml").read_text(encoding="utf-8"))


def _language_by_prefix(name: str) -> str | None:
    """Return the language of the longest known prefix of a task's name, or None."""
    starts = {start: code for code, listed in _known_tasks()["starts"].items() for start in listed.split()}
    return starts.get(max((start for start in starts if name.lower().startswith(start)), key=len, default=""))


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


def _parse_unknown(name: str) -> TaskName:
    """Parse a user's own task name. It has a language only if exactly one word clearly names one."""
    words = re.finditer(
        r"(?<![^_:-])(?P<language>[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}|[A-Za-z]{5,})(?![^_:-])", name
    )
    candidates = [
        word
        for word in words
        if languages.is_known(word[0]) and (word.start() or word[0] not in _AMBIGUOUS_CODES)
    ]
    if len(candidates) == 1 and candidates[0][0] not in _AMBIGUOUS_CODES:
        return TaskName(_without_groups(name, candidates[0]) or name, _language_code(candidates[0][0]))
    return TaskName(name, None)


def parse(name: str) -> TaskName:
    """Split a task's name into its parts."""
    for pattern in _known_tasks()["patterns"]:
        if match := re.fullmatch(pattern, name):
            parts = match.groupdict()
            language = _language_code(parts["language"]) if "language" in parts else _language_by_prefix(name)
            return TaskName(_without_groups(name, match), language, parts.get("subject") or "")
    guessed = _parse_unknown(name)
    usual = _language_by_prefix(name)
    if usual == "en" and guessed.language not in (None, "en") and not name.startswith("agieval"):
        return guessed  # a translation of an English task
    has_a_code = usual == "en" and bool(
        _AMBIGUOUS_CODES & set(re.split("[_:-]", name)[1:]) - {"qa", "lr", "mc"}
    )
    return guessed if usual is None or has_a_code else TaskName(name, usual)
