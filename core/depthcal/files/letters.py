"""The letters that label options, in the alphabets of exam papers."""

import re
import string
import unicodedata
from collections.abc import Sequence

_ALPHABETS = {
    "Latin": string.ascii_lowercase,
    "Cyrillic": "абвгдежз",
    "Greek": "αβγδεζηθ",
    "Arabic": "أبجده",
    "Hebrew": "אבגדה",
    "Devanagari": "कखगघङ",
    "Bengali": "কখগঘঙ",
    "Thai": "กขคงจ",
    "Hangul": "가나다라마",
    "Katakana": "アイウエオ",
    "Chinese": "甲乙丙丁戊",
}
_PLACES = {
    letter: (alphabet, index)
    for alphabet, letters in _ALPHABETS.items()
    for index, letter in enumerate(letters)
}
ANY = f"[{''.join(_PLACES)}]"  # a pattern for one of them, in lower case
# "(A)6", "A. 6", "A: 6", "A 6", "1) 6" or "① 6", but not "1.5" or "2 apples".
_LABELLED = re.compile(
    r"[(\[（]?(?:([^\W\d_])(?: ?[)\]）.．:：、]| - |\s)|(\d\d?)(?:[)\]）、]|[.:]\s)|([①-⑳]))\s*(\S.*)",
    re.DOTALL,
)


def _fold(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold()


def alphabet(label: str) -> str | None:
    """Return the name of the alphabet that a letter is from, or None if it labels no option."""
    return _PLACES.get(_fold(label), (None, 0))[0]


def index(label: str) -> int | None:
    """Return a letter's position in its alphabet, from 0, or None if it labels no option."""
    return _PLACES.get(_fold(label), (None, None))[1]


def are_in_order(labels: Sequence[str]) -> bool:
    """Return whether these are the first letters of an alphabet, or the first numbers from 0 or 1."""
    count = len(labels)
    numbers = [[str(number) for number in range(first, first + count)] for first in (0, 1)]
    return count > 1 and (
        list(map(index, labels)) == list(range(count)) or list(map(_fold, labels)) in numbers
    )


def split_labels(options: Sequence[str]) -> dict[str, str] | None:
    """Return each option's text by its label if all start with their own, as "(A) 6" does, or else None."""
    matches = [match for option in options if (match := _LABELLED.fullmatch(option))]
    labels = [match[1] or match[2] or match[3] for match in matches]
    if len(matches) < len(options) or not are_in_order(labels):
        return None
    return {label: match[4] for label, match in zip(labels, matches, strict=True)}
