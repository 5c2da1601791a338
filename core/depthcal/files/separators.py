"""Whether a comma or a point in a file's numbers marks the decimals or the thousands."""

import re
from collections.abc import Sequence

from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import DecimalMark

_MARKS: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_UNCLEAR = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}\s*%?")  # 1,200 and -9.999 can be read either way
_GROUPED = {
    "point": re.compile(r"[+−-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*%?"),
    "comma": re.compile(r"[+−-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?\s*%?"),
}


def _decimal_mark(texts: Sequence[str], unclear: list[str], place: str) -> DecimalMark | None:
    """Return the decimal mark that the other numbers show, or None if the unclear ones have decimals."""
    clear = [text for text in texts if not _UNCLEAR.fullmatch(text) and re.search(r"\d", text)]
    shown = [name for name, mark in _MARKS.items() if any(re.search(rf"\d\{mark}\d", t) for t in clear)]
    if len(shown) == 1:
        return shown[0]
    has_comma = any("," in text for text in unclear)
    among_whole_numbers = not shown and any(len(text) > 1 for text in clear)
    if among_whole_numbers and any(text.endswith("0") for text in unclear):
        return "point" if has_comma else "comma"  # who writes 300 would write 1.2, and not 1.200
    if not shown and not (among_whole_numbers and has_comma):
        return None
    raise InputError(
        f"In {place}, {unclear[0]!r} may have decimals or thousands. Say which mark the decimals have with "
        f"{setting('decimal', 'point')} or {setting('decimal', 'comma')}."
    )


def without_thousands_marks(texts: Sequence[str], decimal: DecimalMark | None, place: str) -> Sequence[str]:
    """Return numbers that belong together without their thousands marks. `place` names them in an error."""
    is_plain = "," not in "".join(texts) and any(text.startswith(("0.", "-0.")) for text in texts)
    if is_plain and not decimal:
        return texts
    # A number with two marks, such as 1,200.5 or 1.200.000, is clear by itself.
    for name, pattern in _GROUPED.items():
        other = "," if name == "point" else "."
        texts = [
            text.replace(other, "") if pattern.fullmatch(text) and not _UNCLEAR.fullmatch(text) else text
            for text in texts
        ]
    unclear = [text for text in texts if _UNCLEAR.fullmatch(text)]
    if not unclear or not (decimal := decimal or _decimal_mark(texts, unclear, place)):
        return texts
    thousands = "," if decimal == "point" else "."
    return [text.replace(thousands, "") if _UNCLEAR.fullmatch(text) else text for text in texts]
