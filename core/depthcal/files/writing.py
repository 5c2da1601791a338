"""Replace a file atomically, and clear the drafts that killed commands left.

A draft lies in a private folder beside its destination. Its writer first takes a lock beside that folder,
which the system releases when the writer dies. A draft whose lock is free is therefore abandoned.
"""

import errno
import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_TRIES = 50
_DRAFT_NAME = re.compile(r"(\.[0-9a-f]{32}\.draft)(\.lock|\.wal)?")
_DAY = 86_400
# What filelock raises when a lock is held, or when the file system has no locks.
_NO_LOCK = (OSError, NotImplementedError)


def copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the mode of `source`, and its owner and group as far as this user may."""
    with suppress(FileNotFoundError):
        wanted = source.stat()
        mode = stat.S_IMODE(wanted.st_mode)
        if hasattr(os, "chown"):
            for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
                with suppress(OSError):
                    os.chown(target, owner, group)
        if target.stat().st_gid != wanted.st_gid:  # another group gets only what everyone had
            mode &= ~0o070 | (mode & 0o007) << 3
        with suppress(PermissionError):  # a FAT disk has no modes
            target.chmod(mode)


def _clear(draft: Path) -> None:
    """Remove a draft's folder and lock file. Raises if its writer is alive."""
    lock = draft.with_name(f"{draft.name}.lock")
    with FileLock(lock, blocking=False):
        shutil.rmtree(draft, ignore_errors=True)
        lock.unlink(missing_ok=True)  # Windows refuses, and filelock removes it there


def clear_drafts(folder: Path) -> None:
    """Remove the drafts in a folder whose writers have died."""
    for found in folder.glob(".*.draft*"):
        with suppress(*_NO_LOCK):
            if not (name := _DRAFT_NAME.fullmatch(found.name)):
                continue
            if found.suffix == ".lock" or found.is_dir():
                _clear(folder / name[1])
            elif time.time() - found.lstat().st_mtime > _DAY:  # earlier releases wrote a file, with no lock
                found.unlink()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold a new lock file, where the file system has locks, and remove it afterwards."""
    lock = FileLock(path)
    try:
        with suppress(*_NO_LOCK):
            lock.acquire()
            while not path.exists():  # `clear_drafts` came between its creation and its locking
                lock.release()
                lock.acquire()
        yield
    finally:
        lock.release()
        with suppress(OSError):
            path.unlink()


@contextmanager
def _draft_in(parent: Path) -> Iterator[Path]:
    """Yield the path of a draft in a new private folder, which is removed afterwards."""
    folder = parent / f".{uuid.uuid4().hex}.draft"
    with ExitStack() as stack:
        stack.enter_context(_locked(folder.with_name(f"{folder.name}.lock")))
        # On Windows 0o700 becomes an access list, which the finished file would take along.
        folder.mkdir(0o777 if os.name == "nt" else 0o700)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder / "content"


def _move(draft: Path, path: Path) -> None:
    """Move a draft into place, retrying for about a second."""
    for _ in range(_TRIES):
        with suppress(PermissionError):  # Windows refuses while someone reads the old file
            draft.replace(path)
            return
        time.sleep(0.02)
    draft.replace(path)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network disks cannot do this
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path, *, durable: bool = True, like: Path | None = None) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path`, or of its target if it is a link.

    A reader sees the old content or all of the new. Nobody else can read the draft.

    Args:
        path: The file to write. It need not exist.
        durable: Whether the result must also survive a power cut.
        like: The file whose permissions the result gets. By default it is the file that is replaced.
    """
    path = Path(os.path.realpath(path))
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise OSError(errno.EINVAL, "It is a device or a pipe, not a file", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_drafts(path.parent)
    with _draft_in(path.parent) as draft:
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        copy_permissions(like or path, draft)
        _move(draft, path)
    if durable:
        _sync_folder(path.parent)
