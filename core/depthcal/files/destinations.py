"""Where an export may be written: on a new file, or on an earlier export that nobody has edited.

An export is recognised by the digest of its bytes, which is noted when it is written.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from depthcal.files import private_notes
from depthcal.files.writing import replacing
from depthcal.records.errors import InputError, setting


def _note_key(path: Path) -> str:
    with path.open("rb") as file:
        return f"export {hashlib.file_digest(file, 'sha256').hexdigest()}"


def is_replaceable(path: Path) -> bool:
    """Return whether nobody's work would be lost: the file is absent, empty or an unedited export."""
    try:
        return not path.is_file() or not path.stat().st_size or bool(private_notes.get(_note_key(path)))
    except OSError:
        return False


def check(path: Path, *, force: bool) -> None:
    """Refuse to replace anything but an unedited export, unless `force` is on."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file, so it cannot be written. Name a file.")
    if not force and not is_replaceable(path):
        raise InputError(
            f"{path} was edited after it was exported, or is not an export that depthcal wrote here. Nothing "
            f"was written. Name another file, or replace it with {setting('force', True)}."
        )


@contextmanager
def exporting(path: Path, *, force: bool) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path` if `check` allows that."""
    check(path, force=force)
    try:
        with replacing(path) as draft:
            yield draft
            private_notes.put(_note_key(draft), "unedited")
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror}. Name another file.") from error
