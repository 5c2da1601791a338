"""Every name under which a short answer is right, and whether a name gives its answer away."""

import json
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from depthcal.questions.atlas.facts import data_file, name

_ENGLISH_NOUNS = {"languages": ("language",), "scripts": ("script", "alphabet")}
_SHARED_LETTERS, _SHARED_IDEOGRAPHS = 4, 2


@cache
def _cldr_alternatives() -> dict[str, dict[str, dict[str, list[str]]]]:
    """By language, table and code. `scripts/atlas_names.py` writes the file."""
    return json.loads(files(__package__).joinpath("cldr-names.json").read_text(encoding="utf-8"))


def _in_cldr(table: str, code: str, language: str) -> list[str]:
    names = [name(table, code, language), *_cldr_alternatives()[language].get(table, {}).get(code, [])]
    return names + [re.sub(r"\s*[(（].*[)）]$", "", found) for found in names]


def _in_english(table: str, code: str) -> list[str]:
    names = _in_cldr(table, code, "en") + data_file("common-names.toml")[table].get(code, [])
    names += [found.replace("&", "and").replace("St. ", "Saint ") for found in names]
    return names + [f"{found} {noun}" for found in names if found for noun in _ENGLISH_NOUNS.get(table, ())]


def accepted(table: str, code: str, language: str) -> list[str]:
    """CLDR's usual, short and variant names in the language, and every English one."""
    return _in_cldr(table, code, language) + _in_english(table, code)


@cache
def _pieces(text: str) -> frozenset[str]:
    """The runs of a few characters within its words, without case or accents."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", text.casefold()) if not "\u0300" <= c <= "\u036f"
    )
    plain = unicodedata.normalize("NFC", plain)
    size = _SHARED_IDEOGRAPHS if unicodedata.east_asian_width(plain[0]) == "W" else _SHARED_LETTERS
    return frozenset(word[at : at + size] for word in plain.split() for at in range(len(word) - size + 1))


def _shared(first: str, second: str) -> int:
    """How many pieces two names share. One that begins the other, as Lao begins Laos, shares one at least."""
    begins = first.startswith(second) or second.startswith(first)
    return max(len(_pieces(first) & _pieces(second)), int(begins))


def gives_away(about: str, options: Sequence[str], gold: int) -> bool:
    """Whether the right option shares more of its spelling with the topic than any other does."""
    shared = [_shared(about, option) for option in options]
    return shared[gold] > max(count for index, count in enumerate(shared) if index != gold)
