"""What the name of an evaluation's task says about its family, its language and its subject."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.hashing import JsonObject

# Codes that are also words or abbreviations, and so prove nothing in a name that is not known here.
_WORDS = frozenset(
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
    """`global_mmlu_de_stem` is of the family `global_mmlu`, in `de`, on `stem`."""

    family: str
    language: str | None  # as the name spells it, or None if it does not say
    subject: str = ""


@cache
def _known() -> JsonObject:
    return tomllib.loads(files(__package__).joinpath("harness_tasks.toml").read_text(encoding="utf-8"))


def _by_start(name: str) -> str | None:
    starts = {start: code for code, listed in _known()["starts"].items() for start in listed.split()}
    return starts.get(max((start for start in starts if name.lower().startswith(start)), key=len, default=""))


def _spelled(text: str) -> str | None:
    try:
        return languages.with_region(_known()["spellings"].get(text, text))
    except InputError:
        return None


def _without(name: str, match: re.Match[str]) -> str:
    for start, end in sorted(
        (match.span(group) for group, text in match.groupdict().items() if text), reverse=True
    ):
        name = name[:start] + name[end:]
    return re.sub(r"[_:]+", "_", name).strip("_")


def _unknown(name: str) -> TaskName:
    """A user's own task has a language only if exactly one word of its name can be nothing else."""
    words = re.finditer(
        r"(?<![^_:-])(?P<language>[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}|[A-Za-z]{5,})(?![^_:-])", name
    )
    found = [
        word for word in words if languages.is_known(word[0]) and (word.start() or word[0] not in _WORDS)
    ]
    if len(found) == 1 and found[0][0] not in _WORDS:
        return TaskName(_without(name, found[0]) or name, _spelled(found[0][0]))
    return TaskName(name, None)


def parse(name: str) -> TaskName:
    """A task's name in its parts."""
    for pattern in _known()["patterns"]:
        if match := re.fullmatch(pattern, name):
            parts = match.groupdict()
            language = _spelled(parts["language"]) if "language" in parts else _by_start(name)
            return TaskName(_without(name, match), language, parts.get("subject") or "")
    own = _unknown(name)
    usual = _by_start(name)
    if usual == "en" and own.language not in (None, "en") and not name.startswith("agieval"):
        return own  # a translation of an English task
    has_a_code = usual == "en" and bool(_WORDS & set(re.split("[_:-]", name)[1:]) - {"qa", "lr", "mc"})
    return own if usual is None or has_a_code else TaskName(name, usual)
