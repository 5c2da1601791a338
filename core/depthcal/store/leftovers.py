"""Clear the drafts and side files that killed commands left beside a store.

A side file is written before the transaction that points at it. For that time its writer holds the
lock `.states.lock`, and a marker `.RUN.unfinished` names the run. A marker found while the lock is free
belongs to a command that died or failed. Only marked runs are cleared, so a `.states` folder that
outlived its store, as when the store was moved, loses nothing.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from depthcal.files.writing import clear_drafts
from depthcal.records.errors import DepthcalError
from depthcal.store import database
from depthcal.store.database import sibling


def lock(store: Path, *, blocking: bool = True) -> FileLock:
    """Return the lock under which side files are added and removed."""
    return FileLock(sibling(store, "states.lock"), blocking=blocking)


def _markers(store: Path) -> list[Path]:
    return list(store.parent.glob(f"{glob.escape(store.name)}.{'[0-9a-f]' * 12}.unfinished"))


def _clear_side_files(store: Path) -> None:
    """Remove the side files of marked runs at which no item points. The caller holds the lock."""
    for marker in _markers(store):
        folder = sibling(store, "states") / marker.name.split(".")[-2]
        with database.reading(store) as connection:
            used = connection.execute("SELECT DISTINCT side_file FROM items WHERE run = ?", [folder.name])
            kept = {name for (name,) in used.fetchall()}
        clear_drafts(folder)
        for file in folder.glob("*.safetensors"):
            if file.name not in kept:
                file.unlink()
        with suppress(OSError):  # it has files, or was never made
            folder.rmdir()
        marker.unlink()


@contextmanager
def adding_side_files(store: Path, run: str) -> Iterator[None]:
    """Mark a run as unfinished until the block ends without an error."""
    marker = sibling(store, f"{run}.unfinished")
    with ExitStack() as stack:
        try:
            marker.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock(store))
            _clear_side_files(store)
            marker.touch()
        except OSError as error:
            raise DepthcalError(
                f"Could not write beside the store {store} ({error.strerror}). What it held is safe. "
                "Check that its folder is writable and the disk has room."
            ) from error
        yield
        marker.unlink(missing_ok=True)


def clear(store: Path) -> None:
    """Remove what dead commands left in the folders beside a store, as far as the disk allows."""
    for folder in (sibling(store, "jobs"), *sibling(store, "uploads").glob("*/")):
        clear_drafts(folder)
    if _markers(store) and os.access(store.parent, os.W_OK):
        with suppress(OSError), lock(store, blocking=False):
            _clear_side_files(store)
