"""What the rule `lenient` knows of a language: its small words, its affixes, its numbers and its months."""

import tomllib
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import NoRuleForNumberError

from depthcal.questions.grading.matching import locale_of, plain_text

_SPELLED = (*range(101), *range(200, 1000, 100), 1000, 10**6, 10**9)
_TONAL = ("vi", "yo")  # where accents tell words apart


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The words of one language, together with the English ones, in `folded` form."""

    roles: dict[str, str]  # the name of each word's list in words.toml
    prefixes: list[str]  # the longest first
    endings: list[str]
    numbers: dict[str, int]  # spelled without spaces and hyphens
    months: dict[str, int]


def folded(word: str, language: str) -> str:
    """Remove case and, unless they mark tones, the accents of Latin, Greek and Cyrillic letters."""
    word = word.casefold()
    if language in _TONAL:
        return word
    bare = "".join(c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")
    return unicodedata.normalize("NFC", bare).translate(str.maketrans("ıøłđ", "iold"))


@cache
def _lists() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))


def _listed(language: str, kind: str) -> list[str]:
    """Return one of a language's lists.

    A language without lists, as an undetermined one, borrows what cannot be mistaken for its own
    words: those in other scripts than Latin. It also borrows every "not" and "or", to be safe.
    """
    if language in _lists():
        return [folded(word, language) for word in plain_text(_lists()[language].get(kind, ""), "en").split()]
    every = (word for code in _lists() for word in _listed(code, kind))
    return [word for word in every if kind in ("not", "or") or "LATIN" not in unicodedata.name(word[0])]


def _roles(language: str) -> dict[str, str]:
    return {
        word: role for role in ("title", "who", "filler", "not", "or") for word in _listed(language, role)
    }


def _numbers(language: str) -> dict[str, int]:
    """Return CLDR's cardinal and ordinal words, in all their genders and cases."""
    if language not in RbnfEngine.get_supported_languages():
        return {}
    engine, numbers = RbnfEngine.for_language(language), {}
    for purpose in (FormatPurpose.ORDINAL, FormatPurpose.CARDINAL):
        with suppress(ValueError, NoRuleForNumberError):  # some languages have no ordinals
            for number in _SPELLED:
                for spelled in engine.format_number(number, purpose).text_by_ruleset.values():
                    parts = folded(plain_text(spelled, language), language).replace("-", " ").split()
                    numbers["".join(parts).replace("\u200b", "")] = number
                    if number >= 100 and len(parts) == 2 and numbers.get(parts[0]) == 1:
                        numbers[parts[1]] = number  # "million", from "one million"
    return numbers


def _months(language: str) -> dict[str, int]:
    return {
        folded(name, language).rstrip("."): number
        for widths in locale_of(language).months.values()
        for width in ("wide", "abbreviated")
        for number, name in widths[width].items()
    }


@cache
def vocabulary(language: str) -> Vocabulary:
    """Return the vocabulary for a language code without a region. Models often answer in English."""
    is_listed = language in _lists()
    endings = _listed(language, "endings") + ([] if is_listed else _listed("en", "endings"))
    return Vocabulary(
        roles=_roles("en") | _roles(language) if is_listed else _roles(language) | _roles("en"),
        prefixes=sorted(_listed(language, "prefixes"), key=len, reverse=True),
        endings=sorted(endings, key=len, reverse=True),
        numbers=_numbers(language) or _numbers("en"),
        months=_months("en") | _months(language),
    )
