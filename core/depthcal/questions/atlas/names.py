"""The names that are accepted as a short answer, and whether spelling gives an answer away."""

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
    """Read the alternative names by language, table and code. `scripts/atlas_names.py` writes the file."""
    return json.loads(files(__package__).joinpath("cldr-names.json").read_text(encoding="utf-8"))


def _in_cldr(table: str, code: str, language: str) -> list[str]:
    names = [name(table, code, language), *_cldr_alternatives()[language].get(table, {}).get(code, [])]
    return names + [re.sub(r"\s*[(（].*[)）]$", "", variant) for variant in names]


def _in_english(table: str, code: str) -> list[str]:
    names = _in_cldr(table, code, "en") + data_file("common-names.toml")[table].get(code, [])
    names += [variant.replace("&", "and").replace("St. ", "Saint ") for variant in names]
    return names + [
        f"{variant} {noun}" for variant in names if variant for noun in _ENGLISH_NOUNS.get(table, ())
    ]


def accepted(table: str, code: str, language: str) -> list[str]:
    """Return CLDR's usual, short and variant names in the language, and all English names."""
    return _in_cldr(table, code, language) + _in_english(table, code)


@cache
def _ngrams(text: str) -> frozenset[str]:
    """Return the character n-grams within a text's words, ignoring case and accents."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", text.casefold()) if not "\u0300" <= c <= "\u036f"
    )
    plain = unicodedata.normalize("NFC", plain)
    size = _SHARED_IDEOGRAPHS if unicodedata.east_asian_width(plain[0]) == "W" else _SHARED_LETTERS
    return frozenset(
        word[start : start + size] for word in plain.split() for start in range(len(word) - size + 1)
    )


def _shared_ngrams(first: str, second: str) -> int:
    """Count the n-grams that two names share. A prefix, as Lao is of Laos, counts as at least one."""
    begins = first.startswith(second) or second.startswith(first)
    return max(len(_ngrams(first) & _ngrams(second)), int(begins))


def gives_away(about: str, options: Sequence[str], gold: int) -> bool:
    """Return whether the right option shares more spelling with the topic than any other option does."""
    shared = [_shared_ngrams(about, option) for option in options]
    return shared[gold] > max(count for index, count in enumerate(shared) if index != gold)
