"""Parsers for one cell of text: a number, a truth value, a list or an id."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from depthcal.files.formats import cell_text

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:e([+-]?\d{1,3}))?(%?)")
_TRUTH_WORDS = {
    True: "true t yes y 1 1.0 1,0 correct right wahr vrai verdadero verdadeiro vero waar ja oui sí ✓",
    False: "false f no n 0 0.0 0,0 incorrect wrong falsch faux falso onwaar nein non ✗",
}
_TRUTH_BY_WORD = {word: value for value, words in _TRUTH_WORDS.items() for word in words.split()}
_QUOTED = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""
_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=[^)]+)?\)", re.DOTALL)
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@])")
_SIGNS = str.maketrans({",": ".", "٫": ".", "٪": "%", "−": "-", " ": None, "'": None})


def number(text: str) -> float:
    """Parse a number with a decimal point or comma and an optional percent sign. Return NaN on failure.

    One cell cannot show whether its comma marks thousands, so `separators` takes those out beforehand.
    """
    try:
        value = float(text)
        return value if math.isfinite(value) and "_" not in text else math.nan
    except ValueError:
        match = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).lower().translate(_SIGNS))
    if not match:
        return math.nan
    value = float(f"{match[1]}e{int(match[2] or 0) - 2 * len(match[3])}")
    return value if math.isfinite(value) else math.nan


def folded(name: str) -> str:
    """Return what the spellings of a name or a label share, apart from case, spacing and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each name to the most common of the spellings that are `folded` alike."""
    usual: dict[str, str] = {}
    counts = Counter(names)
    ranked = sorted(counts, key=lambda name: (-counts[name], name.isupper(), len(name), name))
    return {name: usual.setdefault(folded(name), name) for name in ranked}


def truth(text: str) -> bool | None:
    """Parse a yes or no in one of several languages. Return None if the cell is neither."""
    return _TRUTH_BY_WORD.get(folded(text))


def _python_literal(text: str) -> object:
    """Parse what pandas writes for a list, an array or a dict. Return None on failure."""
    text = _ARRAY.sub(r"\1", text)
    # NumPy prints no commas, and Python would join such strings into one.
    if re.fullmatch(rf"\[(\s*({_QUOTED}))+\s*\]", text):
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text) if len(text) < 50_000 else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=8)
def structure(text: str) -> list[object] | dict[str, object] | None:
    """Parse a list or object in JSON or Python syntax, keeping numbers as text, or return None.

    The result is cached, so do not modify it.
    """
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        value = _python_literal(text)
    return json.loads(cell_text(value)) if isinstance(value, list | dict) else None


def as_list(text: str) -> list[str] | None:
    """Return a list's items, or an object's values sorted by key. Return None for any other cell."""
    value = structure(text)
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    return None if value is None else [cell_text(item).strip() for item in value]


def number_list(text: str) -> list[str]:
    """Split a list of numbers, as JSON, Python, NumPy, torch or a person writes it, into its entries."""
    inner = re.sub(
        r"^(?:array|tensor)?[(\[]+|[)\]]+(?:,\s*(?:dtype|device)=.*)?$|np\.float\d+|[()\"']", "", text
    )
    separator = next((mark for mark in (";", "|", ", ", ",") if mark in inner), None)
    return ["" if entry.strip() in ("null", "None") else entry.strip() for entry in inner.split(separator)]


def score(text: str) -> float:
    """Parse like `number`, but also accept minus infinity, the logarithm of 0."""
    return -math.inf if text.lower().replace("−", "-") in ("-inf", "-infinity", "-∞") else number(text)


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    """Undo `guarded`."""
    return text.removeprefix("'") if _FORMULA.match(text) else text


def identifier(text: str) -> str:
    """Return an id without the ".0" that a spreadsheet or pandas adds to a whole number."""
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text
