"""The one atomic write."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TRIES = 50


def _move(draft: Path, path: Path) -> None:
    for _ in range(_TRIES):
        with suppress(PermissionError):  # Windows refuses while someone reads the old file
            draft.replace(path)
            return
        time.sleep(0.02)
    draft.replace(path)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path`.

    A reader sees the old content or all of the new. Unless `durable` is off, that holds after a
    power cut too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.parent / f".{uuid.uuid4().hex}.draft"
    try:
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        _move(draft, path)
    finally:
        draft.unlink(missing_ok=True)
