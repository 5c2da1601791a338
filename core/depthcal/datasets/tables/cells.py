"""What a cell of text means: a number, a truth value, a list, a language or a gold answer."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Sequence
from functools import lru_cache

from depthcal import languages
from depthcal.datasets.tables.formats import cell_text
from depthcal.datasets.tables.reading import Table
from depthcal.errors import InputError
from depthcal.records import LETTERS, FileOptions, Numbering

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:e([+-]?\d{1,3}))?(%?)")
_LETTER = re.compile(r"(?:option |choice )?\(?([a-z])[).:]?")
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
    return languages.normalise(text or options.language or languages.UNDETERMINED)


def identifier(text: str) -> str:
    """An id, without the ".0" that a spreadsheet or pandas adds to a whole number."""
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=4096)
def _as_label(answer: str) -> tuple[int | None, int | None]:
    """What an answer says as a letter (from 0), and as a whole number."""
    letter, value = _LETTER.fullmatch(_fold(answer)), number(answer)
    whole = int(value) if value.is_integer() and "%" not in answer else None
    return (LETTERS.index(letter[1].upper()) if letter else None), whole


def _readings(answer: str, options: Sequence[str]) -> dict[Numbering, int]:
    """The option that an answer means, under each convention that fits it."""
    letter, whole = _as_label(answer)
    found: dict[Numbering, int | None] = {
        "letters": letter,
        "from-0": whole,
        "from-1": None if whole is None else whole - 1,
    }
    if answer and any(options):
        exact = [index for index, option in enumerate(options) if option == answer]
        loose = [i for i, option in enumerate(options) if _fold(option) == _fold(answer)]
        both = [
            i for i, o in enumerate(options) if re.fullmatch(rf"\(?{LETTERS[i]}[).:] *{re.escape(o)}", answer)
        ]
        if len(matches := exact or loose or both) == 1:
            found["text"] = matches[0]
    return {way: at for way, at in found.items() if at is not None and 0 <= at < len(options)}


def gold_indices(
    table: Table, answers: Sequence[str], options: Sequence[Sequence[str]], told: Numbering | None
) -> list[int | None]:
    """Each answer's option, or None where it is no option. The file as a whole sets the convention."""
    readings = [_readings(*pair) for pair in zip(answers, options, strict=True)]
    if told:
        return [reading.get(told) for reading in readings]
    usable = [reading for reading in readings if reading]
    ways: tuple[Numbering, ...] = ("letters", "text", "from-0", "from-1")
    fitting = [way for way in ways if all(way in reading for reading in usable)]
    if fitting and (fitting[0] == "letters" or all(len({r[w] for w in fitting}) == 1 for r in usable)):
        return [reading.get(fitting[0]) for reading in readings]
    numbered = [r for r in usable if not {"letters", "text"} & set(r)]
    conflict = any(r["letters"] != r["text"] for r in usable if {"letters", "text"} <= set(r))
    if fitting or conflict or len(numbered) > len(usable) / 2:
        choices = " or ".join(fitting if fitting else ways[:2] if conflict else ways[2:])
        raise InputError(
            f"The answers in {table.path.name} can be read in more than one way, as numbers from 0 "
            f"or from 1, letters or option text. Say which with --answers: {choices}."
        )
    return [reading.get("letters", reading.get("text")) for reading in readings]
