"""What a cell of text means: a number, a truth value, a list, a language or an id."""

import ast
import json
import math
import re
import unicodedata
import warnings

from depthcal import languages
from depthcal.files.formats import cell_text
from depthcal.records.files import FileOptions

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:e([+-]?\d{1,3}))?(%?)")
_TRUTH = {
    True: "true t yes y 1 1.0 1,0 correct right wahr vrai verdadero verdadeiro vero waar ja oui sí ✓",
    False: "false f no n 0 0.0 0,0 incorrect wrong falsch faux falso onwaar nein non ✗",
}
_TRUTHS = {word: value for value, words in _TRUTH.items() for word in words.split()}
_SIGNS = str.maketrans({",": ".", "٫": ".", "٪": "%", "−": "-", " ": None, "'": None})


def number(text: str) -> float:
    """A probability or a count, with a decimal point or comma and perhaps a percent sign; or NaN.

    No number that depthcal reads reaches a thousand, so a comma is never a thousands mark.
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


def truth(text: str) -> bool | None:
    """Whether a cell says yes or no, in several languages; None if it says neither."""
    return _TRUTHS.get(text.casefold())


def as_list(text: str) -> list[str] | None:
    """The items of a JSON or Python list, or of an object of options; None for anything else."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    try:
        value = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        # NumPy prints no commas, and Python would join such strings into one.
        spaced = re.fullmatch(r"""\[(\s*('[^'\\]*'|"[^"\\]*"))+\s*\]""", text)
        if spaced:
            return [item[1:-1].strip() for item in re.findall(r"""'[^']*'|"[^"]*\"""", text)]
        try:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text) if len(text) < 50_000 else None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    if isinstance(value, dict):  # {"A": ..., "B": ...}, or ARC's {"text": [...], "label": [...]}
        value = value.get("text") or [value[key] for key in sorted(value, key=str)]
    return [cell_text(item).strip() for item in value] if isinstance(value, list) else None


def language(text: str, options: FileOptions) -> str:
    """The code of the language that a cell names, or that the user gave for empty cells."""
    return languages.normalise(text or options.language or languages.UNDETERMINED)


def identifier(text: str) -> str:
    """An id, without the ".0" that a spreadsheet or pandas adds to a whole number."""
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text
