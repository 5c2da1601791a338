"""Bytes to text, for files as editors and spreadsheets save them."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path

from depthcal.errors import InputError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Windows code pages, and the languages that are saved in each.
_PAGES = {
    "cp1252": "af ca da de en es eu fi fr ga gl id is it ms nb nl no pt sv sw",
    "cp1250": "cs hr hu pl ro sk sl sq",
    "cp1251": "be bg mk ru sr uk",
    "cp1253": "el",
    "cp1254": "tr",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "gb18030": "zh",
    "cp949": "ko",
    "cp950": "zh-HK zh-TW",
}
# Letters beyond ASCII that one language uses, for the code pages that are hard to tell apart.
_ALPHABETS = {
    "cp1252": ("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíóúñüªº", "áàâãçéêíóôõúüªº", "àèéìòù", "åäöæøé"),
    "cp1250": ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "cp1254": ("çğıöşüâîi̇",),
}
_SIGNS = set("\xa0‘’‚“”„«»–—…€£¥§°±²³µ·×÷¼½¾©®™•¿¡´")
_SAMPLE = 200_000


def _try(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None


def _reads_as_latin(text: str, page: str, *, mixed: bool = False) -> bool:
    """Whether the letters are one language's, in words that are mostly ASCII."""
    text = text[:_SAMPLE].lower()
    letters = {character for character in text if not character.isascii()} - _SIGNS
    alphabets = ["".join(_ALPHABETS[page])] if mixed else _ALPHABETS[page]
    garbled = re.search(r"[^\W\x00-\x7f]{5}|[a-z][£¥³±¼½¾¿¡§][a-z]", text)
    return not garbled and any(letters <= set(alphabet) for alphabet in alphabets)


def _guess(data: bytes, named_languages: Callable[[str], set[str]]) -> str | None:
    readable = {page: text for page in _PAGES if (text := _try(data, page)) is not None}
    named = named_languages(data.decode("latin-1")) - {"en", "id", "sw", "und"}
    hinted = [page for page in readable if named and named <= set(_PAGES[page].split())]
    if hinted:
        return hinted[0]
    latin = [p for p in _ALPHABETS if p in readable and _reads_as_latin(readable[p], p)]
    if latin:
        # French in cp1252 can pass for Czech in cp1250, but hardly ever the other way round.
        agree = len({readable[page] for page in latin}) == 1
        return latin[0] if agree or latin[0] == "cp1252" else None
    if "cp1252" in readable and _reads_as_latin(readable["cp1252"], "cp1252", mixed=True):
        return "cp1252"
    from charset_normalizer import from_bytes

    # Headers and ids are English, and would drown the evidence.
    foreign = b" ".join(re.findall(rb"[^\x00-\x3f]*[\x80-\xff][^\x00-\x3f]*", data[:_SAMPLE]))
    candidates = [page for page in readable if page not in _ALPHABETS]
    matches = [m for m in from_bytes(foreign, cp_isolation=candidates) if m.chaos < 0.1] if candidates else []
    clear = matches and len(foreign) >= 40 and matches[0].coherence > 0.15
    if clear and all(other.coherence < matches[0].coherence - 0.1 for other in matches[1:]):
        return matches[0].encoding
    return None


def decode(
    data: bytes,
    path: Path,
    encoding: str | None = None,
    named_languages: Callable[[str], set[str]] = lambda _: set(),
) -> tuple[str, str | None]:
    """The text, and the code page if one had to be guessed.

    `named_languages` finds the languages that the file says it holds, which is the best hint.
    """
    guessed = None
    encoding = encoding or next((name for bom, name in _BOMS if data.startswith(bom)), None)
    if encoding is None and data[:400].count(0) > len(data[:400]) // 8:
        encoding = "utf-16-le" if data[1:400:2].count(0) > data[:400:2].count(0) else "utf-16-be"
    if encoding is None:
        if (text := _try(data, "utf-8")) is not None:
            return text, None
        # UTF-8 with a few stray bytes is no code page: reading it as one would garble it all.
        rough = data[:_SAMPLE].decode("utf-8", "replace")
        if len(re.findall(r"[^\x00-\x7f\ufffd]", rough)) <= rough.count("\ufffd"):
            encoding = guessed = _guess(data, named_languages)
    if encoding is None:
        raise InputError(
            f"{path.name} is not UTF-8, and its encoding cannot be told. Name it with --encoding "
            "(such as cp1252, cp1251 or cp932), or save the file as UTF-8."
        )
    try:
        return data.decode(encoding).removeprefix("\ufeff"), guessed
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path.name} cannot be read as {encoding} ({str(error)[:120]}). "
            "Name its encoding with --encoding, or save the file as UTF-8."
        ) from error
