"""A file's bytes, and its text."""

import gzip
import io
import re
import zlib
from pathlib import Path

import chardet

from depthcal.files import limits
from depthcal.records.errors import InputError, setting


def damaged(path: Path, kind: str, cause: object) -> InputError:
    """The error for a file that is not the `kind` of file that it starts as."""
    return InputError(f"{path.name} cannot be read as {kind}: {str(cause)[:200]}. Mend it, or save it again.")


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzip."""
    try:
        limits.check(path, "bytes", path.stat().st_size, limits.FILE_BYTES)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as file:  # measure first, keeping nothing
            size = 0
            while chunk := file.read(1 << 22):
                size += len(chunk)
                limits.check(path, "bytes unpacked", size, limits.FILE_BYTES)
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise damaged(path, "gzip", error) from error


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text, and a notice if its code page had to be guessed."""
    found = (
        encoding
        or chardet.detect(
            data,
            max_bytes=max(len(data), 1),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
        )["encoding"]
    )
    way_out = f"Name its encoding with {setting('encoding')}, or save the file as UTF-8."
    if found is None:
        raise InputError(f"{path.name} does not look like text. Check that it is the right file. {way_out}")
    try:
        text = data.decode(found).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path.name} cannot be read as {found} ({str(error)[:120]}). {way_out}") from error
    if encoding or text.isascii() or found.lower().startswith("utf"):
        return text, []
    return text, [
        f"{path.name} was read as {found}, by a guess. If that is wrong, use {setting('encoding')}."
    ]


def unfenced(text: str) -> str:
    """Without the fence around a text that was copied from a chat or a Markdown page."""
    fence = re.match(r"\s*```\w*", text)
    return text[fence.end() :].rstrip().removesuffix("```") if fence else text


def read_text(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """`decode` for a file."""
    return decode(read_bytes(path), path, encoding)
