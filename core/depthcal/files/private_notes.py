"""Notes that belong to one user on one machine, such as the folder that a model is in.

Stores and exports are passed on to other people, so these notes are kept apart from them, in the user's
state folder. Losing a note loses no result.
"""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from depthcal.files.writing import replacing
from depthcal.records.hashing import fingerprint


def _path(key: str) -> Path:
    return user_state_path("depthcal", appauthor=False) / "notes" / fingerprint(key)


def get(key: str) -> str | None:
    """Return the note under a key, or None."""
    with suppress(OSError):
        return _path(key).read_text(encoding="utf-8", errors="surrogateescape")
    return None


def put(key: str, value: str) -> None:
    """Save a note, unless the state folder cannot be written to."""
    if get(key) == value:
        return
    with suppress(OSError):
        _path(key).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(_path(key), durable=False) as draft:
            draft.write_text(value, encoding="utf-8", errors="surrogateescape")
