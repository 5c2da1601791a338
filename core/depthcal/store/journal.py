"""A rollback journal for the blocks that a DuckDB checkpoint overwrites in place.

A checkpoint writes data to free blocks, rewrites the metadata blocks where they are, and then
switches to the new state by writing one of two headers. A metadata block that is half written fails
its checksum, and the whole file no longer opens. The journal holds those blocks and the headers as
they were before the write.

Recovery puts back only what fails its checksum, and only while no checkpoint has been completed
since the journal was saved. So a journal that is left over cannot undo anyone's later work.

Call these functions only while this process has no connection to the file: closing any other handle
to it drops the process's lock.
"""

import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from depthcal.files.writing import replacing
from depthcal.records.errors import DepthcalError

HEADER_SIZE = 4096
FIRST_BLOCK = 3 * HEADER_SIZE  # after the file's own header and the two that checkpoints take in turn
_ENTRY = struct.Struct("<QQ")  # the offset and the size of the bytes that follow


def path_of(store: Path) -> Path:
    """Return where the journal of a store lies."""
    return store.with_name(f"{store.name}.journal")


def _is_intact(block: bytes) -> bool:
    """Check a block or a header against DuckDB's checksum, which is its first eight bytes."""
    if not block or len(block) % 8:
        return False
    words = np.frombuffer(block, "<u8")
    return int(words[0]) == 5381 ^ int(np.bitwise_xor.reduce(words[1:] * np.uint64(0xBF58476D1CE4E5B9)))


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def save(store: Path, blocks: Iterable[int], block_size: int) -> None:
    """Durably save the headers, and the blocks of these numbers."""
    ranges = [(offset, HEADER_SIZE) for offset in range(0, FIRST_BLOCK, HEADER_SIZE)]
    ranges += [(FIRST_BLOCK + block * block_size, block_size) for block in blocks]
    with store.open("rb") as file, replacing(path_of(store), like=store) as draft, draft.open("wb") as out:
        for offset, size in ranges:
            content = _read_at(file, offset, size)
            out.write(_ENTRY.pack(offset, len(content)) + content)


def _load(store: Path) -> dict[int, bytes]:
    """Return the journal's intact blocks by their offsets in the store."""
    saved, rest = {}, memoryview(path_of(store).read_bytes())
    while len(rest) > _ENTRY.size:
        offset, size = _ENTRY.unpack_from(rest)
        block, rest = bytes(rest[_ENTRY.size :][:size]), rest[_ENTRY.size :][size:]
        if _is_intact(block):
            saved[offset] = block
    return saved


def _torn(file: BinaryIO, saved: dict[int, bytes]) -> list[int]:
    """Return the offsets to restore. There are none if a header shows a later checkpoint."""
    found = {offset: _read_at(file, offset, len(block)) for offset, block in saved.items()}
    changed = {offset: _is_intact(found[offset]) for offset in saved if found[offset] != saved[offset]}
    headers = [intact for offset, intact in changed.items() if offset < FIRST_BLOCK]
    if any(headers) or len(headers) > 1:  # one write can tear only one header
        return []
    return [offset for offset, intact in changed.items() if not intact]


def _restore(store: Path, saved: dict[int, bytes]) -> None:
    with store.open("rb+") as file:
        if sys.platform != "win32":  # there, a file that DuckDB holds does not open
            import fcntl

            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # the lock that DuckDB itself takes
        for offset in _torn(file, saved):
            file.seek(offset)
            file.write(saved[offset])
        file.flush()
        os.fsync(file.fileno())


def recover(store: Path) -> None:
    """Repair what an interrupted write has torn, and remove the journal.

    Raises:
        BlockingIOError: Another program holds the store.
        DepthcalError: The store needs a repair and cannot be written to.
    """
    try:
        saved = _load(store)
        with store.open("rb") as file:
            is_torn = bool(_torn(file, saved))
        if is_torn:
            _restore(store, saved)
    except FileNotFoundError:
        return
    except OSError as error:
        if isinstance(error, BlockingIOError | PermissionError) and os.access(store, os.W_OK):
            raise BlockingIOError("It is already open.") from error
        raise DepthcalError(
            f"A write to the store {store} was interrupted, and it cannot be repaired here "
            f"({error.strerror}). Nothing is lost. Make its disk writable and give it room, or copy all "
            f"files whose names start with {store.name} to another disk and use the copy."
        ) from error
    with suppress(OSError):  # on a read-only disk it stays, and does no harm
        path_of(store).unlink()
