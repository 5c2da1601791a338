"""Language codes, names, scripts and the paper's groups."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from depthcal.records.errors import InputError

UNDETERMINED = "und"
SEVERAL = "mul"
PAPER_LANGUAGES = (
    "en", "ar", "bn", "de", "es", "fr", "hi", "id", "it", "ja", "ko", "pt", "sw", "yo", "zh",
)  # fmt: skip
LOW_RESOURCE = frozenset({"ar", "bn", "hi", "id", "sw", "yo"})
_CHINESE = {"tw": "zh-TW", "hant": "zh-TW", "hk": "zh-HK"}
_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,4}){0,2}")


def cldr(table: Any) -> Any:  # noqa: ANN401 (Babel types neither)
    """Return one of the Unicode CLDR tables that Babel ships."""
    from babel.core import get_global

    return get_global(table)


def _english() -> Any:  # noqa: ANN401
    """Return CLDR's English names. Babel is imported on use, since a calibrator can do without it."""
    from babel import Locale

    return Locale("en")


@cache
def _english_names() -> dict[str, str]:
    return dict(_english().languages) | {"bn": "Bengali"}  # as the benchmarks call it


@cache
def _codes_by_name() -> dict[str, str]:
    names = {name.casefold(): code for code, name in _english_names().items()}
    return names | {"bangla": "bn", "farsi": "fa", "mandarin": "zh", "oriya": "or", "north macedonian": "mk"}


def _usual_script(base: str) -> str | None:
    likely = cldr("likely_subtags").get(base)
    return likely.split("_")[1] if likely else None


def _tag(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).strip().rstrip(".").casefold()
    return _codes_by_name().get(folded.replace("_", " "), folded).lower().replace("_", "-")


@cache
def normalise(text: str) -> str:
    """Turn `de`, `DE_DE`, `deu_Latn` or `German` into `de`.

    A region is dropped, except for Chinese, where it decides the script. A script stays when it
    is not the language's usual one, as in `hi-Latn`.
    """
    tag = _tag(text)
    if not _TAG.fullmatch(tag):
        raise InputError(
            f"{text!r} is not a language that depthcal knows. "
            "Give a code such as 'de' or 'deu_Latn', or an English name such as 'German'."
        )
    base, *rest = tag.split("-")
    if base in (UNDETERMINED, "all"):  # tables call the mean over the languages "all"
        return SEVERAL if base == "all" else base
    base = cldr("language_aliases").get(base, base).split("_")[0]
    if base == "zh":
        return next((_CHINESE[part] for part in reversed(rest) if part in _CHINESE), "zh")
    written = next((part.title() for part in rest if len(part) == 4), None)
    usual = _usual_script(base)
    if written and usual and written != usual and (written, usual) != ("Hang", "Kore"):
        return f"{base}-{written}"
    return base


def with_region(text: str) -> str:
    """Return a language's code with its region: `pt_br` and `Brazilian Portuguese` become `pt-BR`."""
    code = normalise(text)
    regions = [part.upper() for part in _tag(text).split("-")[1:] if len(part) == 2 or part.isdecimal()]
    return f"{code}-{regions[0]}" if regions and code.isalpha() and code != "zh" else code


def kept_apart(texts: Iterable[str]) -> dict[str, str]:
    """Return each text's code. It keeps its region only where the texts name several of that language."""
    full = {text: with_region(text) for text in set(texts)}
    regions: dict[str, set[str]] = defaultdict(set)
    for text, code in full.items():
        plain = normalise(text)
        usual = cldr("likely_subtags").get(plain, "").rpartition("_")[2]
        regions[plain].add(usual if code == plain else code.rpartition("-")[2])
    return {
        text: code if len(regions[normalise(text)]) > 1 else normalise(text) for text, code in full.items()
    }


def among(text: str, offered: Collection[str]) -> str:
    """Return the code by which a run or a calibrator that has these languages would know this one."""
    return with_region(text) if with_region(text) in offered else normalise(text)


def is_known(text: str) -> bool:
    """Return whether a word is a language's English name, or a code that is widely used."""
    if text.casefold().replace("_", " ") in _codes_by_name():
        return len(text) > 3
    if not _TAG.fullmatch(tag := _tag(text)):
        return False
    first, *rest = tag.split("-")
    english = _english()
    has_parts = all(part.upper() in english.territories or part.title() in english.scripts for part in rest)
    code = first if len(first) == 2 else normalise(first)
    return has_parts and code in english.languages and (len(code) == 2 or bool(rest))


def name(code: str) -> str:
    """Return the English name, or the code itself where CLDR has none."""
    base, _, variant = code.partition("-")
    known = "Unnamed language" if base == UNDETERMINED else _english_names().get(base, base)
    return f"{known} ({variant})" if variant else known


def label(code: str) -> str:
    """Return a language's name, or the title of the row for all languages."""
    return "All languages" if code == "all" else name(code)


def script(code: str) -> str | None:
    """Return the ISO 15924 code of the script that the language is written in."""
    base, _, variant = code.partition("-")
    if len(variant) == 4:
        return variant
    return None if base == UNDETERMINED else _usual_script(base)


def in_order(codes: Iterable[str]) -> list[str]:
    """Return the codes with English first, as the reference, and the others sorted."""
    return sorted(set(codes), key=lambda code: (code != "en", code))


def groups(codes: Iterable[str], *, paper_scripts: bool = False) -> dict[str, list[str]]:
    """Return the paper's four groups, with their members among `codes`. Empty groups are left out.

    The paper gives a resource level only to its own 15 languages, so others are in neither
    resource group. With `paper_scripts`, Swahili and Yoruba count as non-Latin, as printed there.
    """
    codes = list(codes)
    moved = {"sw", "yo"} if paper_scripts else set()
    latin = [code for code in codes if script(code) == "Latn" and code not in moved]
    members = {
        "Low-resource": [code for code in codes if normalise(code) in LOW_RESOURCE],
        "High-resource": [code for code in codes if normalise(code) in set(PAPER_LANGUAGES) - LOW_RESOURCE],
        "Latin script": latin,
        "Non-Latin script": [code for code in codes if script(code) and code not in latin],
    }
    return {group: found for group, found in members.items() if found}
