"""Reading a file's bytes and decoding them as text."""

import gzip
import io
import re
import zlib
from pathlib import Path

from depthcal.files import limits
from depthcal.records.errors import InputError, setting


def damaged(path: Path, kind: str, cause: object) -> InputError:
    """Return the error for a file that starts like a `kind` of file but cannot be parsed as one."""
    return InputError(f"{path.name} cannot be read as {kind}: {str(cause)[:200]}. Fix it, or save it again.")


def read_bytes(path: Path) -> bytes:
    """Read a file's content, unpacking it if it is gzipped."""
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
    """Return the decoded text, and a notice if a legacy encoding had to be guessed."""
    import chardet  # on use, since a calibrator loads with NumPy alone

    codec = (
        encoding
        or chardet.detect(
            data,
            max_bytes=max(len(data), 1),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
        )["encoding"]
    )
    way_out = f"Name its encoding with {setting('encoding')}, or save the file as UTF-8."
    if codec is None:
        raise InputError(f"{path.name} does not look like text. Check that it is the right file. {way_out}")
    try:
        text = data.decode(codec).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path.name} cannot be read as {codec} ({str(error)[:120]}). {way_out}") from error
    if encoding or text.isascii() or codec.lower().startswith("utf"):
        return text, []
    return text, [
        f"{path.name} was read as {codec}, by a guess. If that is wrong, use {setting('encoding')}."
    ]


def unfenced(text: str) -> str:
    """Remove the code fence around text that was copied from a chat or a Markdown page."""
    fence = re.match(r"\s*```\w*", text)
    return text[fence.end() :].rstrip().removesuffix("```") if fence else text


def read_text(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Read a file, and return its text and notices as `decode` does."""
    return decode(read_bytes(path), path, encoding)
