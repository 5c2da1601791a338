"""Short, locked connections to the DuckDB file.

DuckDB lets one process write, and then no other may even read. So nobody keeps the file open:
each operation queues for it, connects, and closes. Nothing else may open the file while DuckDB has
it, since closing any other handle to it would drop this process's lock.
"""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
from filelock import FileLock
from platformdirs import user_data_path

from depthcal.files.writing import clear_drafts, copy_permissions, replacing
from depthcal.records.errors import DepthcalError, InputError, setting
from depthcal.store import formats, journal

PATIENCE = 60.0  # seconds to wait for a program that holds the file without queueing
Connection = duckdb.DuckDBPyConnection
_MUTEX = threading.Lock()
_OPTIONS = "TYPE duckdb, ROW_GROUP_SIZE 8192"
_NEW_FILE = f"{_OPTIONS}, STORAGE_VERSION 'v1.4.0'"
# Windows words its own part in the user's language, and DuckDB names the holder on a later line.
_SIGNS_OF_A_HOLDER = ("set lock", "already open", "handle conflict", "used by another process")
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    # In DuckDB 2.0.1 it sorts a sum over a join in the integer type of one summand, so that 250 becomes -6.
    "disabled_optimizers": "compressed_materialization",
}


def default_path() -> Path:
    """Return where the store is unless the user names another."""
    return user_data_path("depthcal", appauthor=False) / "store.duckdb"


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def sibling(path: Path, suffix: str) -> Path:
    """Return the file or folder beside a store that has its name and this suffix."""
    return path.with_name(f"{path.name}.{suffix}")


def first_line(error: Exception) -> str:
    """Return the cause, without the kind of error and the query that DuckDB puts around it."""
    return str(error).partition("\n")[0].rpartition("Error: ")[2]


def exists(path: Path) -> bool:
    """Return whether a store exists. An empty file, as a temporary-file library leaves it, is none."""
    if path.is_dir():
        raise InputError(f"The store {path} is a folder. Name a file, such as {path / 'store.duckdb'}.")
    return path.exists() and path.stat().st_size > 0


def _create(path: Path) -> None:
    for leftover in (sibling(path, "wal"), journal.path_of(path)):  # of a store that was removed
        leftover.unlink(missing_ok=True)
    with replacing(path) as draft, duckdb.connect(config=_CONFIG) as connection:
        connection.execute(f"ATTACH {_quoted(draft)} AS store ({_NEW_FILE})")
        connection.execute("USE store")
        formats.create(connection)
        connection.execute("CHECKPOINT")


@contextmanager
def in_memory() -> Iterator[Connection]:
    """Yield a new, empty store that is no file."""
    with duckdb.connect(config=_CONFIG) as connection:
        formats.create(connection)
        yield connection


@cache
def _empty() -> Connection:
    """Return the one empty store that stands for every missing one. It is only read."""
    connection = duckdb.connect(config=_CONFIG)
    formats.create(connection)
    return connection


def _not_a_store(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is not a depthcal store, or is damaged ({cause}). It was left as it is. "
        f"Name another file with {setting('store')}."
    )


def _attach(connection: Connection, path: Path, *, write: bool) -> None:
    mode = "" if write else ", READ_ONLY"
    started, told = time.monotonic(), False
    while True:
        try:
            if not write:  # every write starts by reading, and the journal that it then saves must stay
                journal.recover(path)
            connection.execute(f"ATTACH {_quoted(path)} AS store ({_OPTIONS}{mode}); USE store")
            return
        except (duckdb.Error, BlockingIOError) as error:
            cause = first_line(error)
            if not any(sign in str(error) for sign in _SIGNS_OF_A_HOLDER):
                if write:
                    raise
                raise _not_a_store(path, cause) from error
            holder = f"Another program holds {path}: {cause.split(' See also')[0]}"
            if time.monotonic() - started > PATIENCE:
                raise DepthcalError(f"{holder} Close it and try again.") from error
            if not told:
                print(f"{holder} Waiting for it to close.", file=sys.stderr)
                told = True
            time.sleep(0.25)


@cache
def _engine() -> Connection:
    """Return the one in-memory DuckDB instance, since starting it takes longer than most queries."""
    engine = duckdb.connect(config=_CONFIG)
    # A journal covers one checkpoint, so DuckDB must start none of its own.
    engine.execute("PRAGMA disable_checkpoint_on_shutdown; SET checkpoint_threshold = '1000TB'")
    return engine


@contextmanager
def _attached(path: Path, *, write: bool) -> Iterator[Connection]:
    engine = _engine()
    try:
        with engine.cursor() as connection:
            _attach(connection, path, write=write)
            yield connection
        engine.execute("DETACH store")
    except BaseException:  # closing the engine lets go of the file, whatever state it is in
        _engine.cache_clear()
        engine.close()
        raise


def _check_format(connection: Connection, path: Path) -> int:
    try:
        [(found,)] = connection.sql("SELECT value::INT FROM depthcal WHERE key = 'format'").fetchall()
    except (duckdb.Error, ValueError) as error:
        raise _not_a_store(path, "it has no format version") from error
    if found > formats.FORMAT:
        raise InputError(
            f"{path} was written by a newer depthcal (format {found}; this one reads up to "
            f"{formats.FORMAT}). It was left as it is. Upgrade depthcal, or name another {setting('store')}."
        )
    return found


@contextmanager
def _turn(path: Path, *, write: bool) -> Iterator[None]:
    """Wait for the file. Whoever waits holds the queue lock, so the holder cannot cut back in."""
    with _MUTEX, ExitStack() as stack:
        # On a read-only disk nobody writes, and no lock file can be made.
        if write or os.access(path.parent, os.W_OK):
            with FileLock(sibling(path, "queue")):
                stack.enter_context(FileLock(sibling(path, "lock")))
        yield


@contextmanager
def reading(path: Path) -> Iterator[Connection]:
    """Yield a read-only connection. A missing store reads as an empty one, and is not created."""
    if not exists(path):
        with _MUTEX, _empty().cursor() as connection:
            yield connection
        return
    with _turn(path, write=False), _attached(path, write=False) as connection:
        _check_format(connection, path)
        try:
            yield connection
        except (duckdb.IOException, duckdb.SerializationException, duckdb.CatalogException) as error:
            raise _not_a_store(path, first_line(error)) from error


def _has_log(path: Path) -> bool:
    """Return whether DuckDB's write-ahead log may hold changes that the file itself lacks."""
    try:
        return sibling(path, "wal").stat().st_size > 0
    except FileNotFoundError:
        return False


@contextmanager
def _journaled(path: Path) -> Iterator[Connection]:
    """Connect to write, under a journal that lets one checkpoint be interrupted."""
    if not os.access(path, os.W_OK):
        raise PermissionError("the file is read-only")
    with _attached(path, write=False) as connection:
        blocks = connection.sql("SELECT block_id FROM pragma_metadata_info('store')").fetchall()
        [(block_size,)] = connection.sql(
            "SELECT block_size FROM pragma_database_size() WHERE database_name = 'store'"
        ).fetchall()
    journal.save(path, [block for (block,) in blocks], block_size)
    log = sibling(path, "wal")
    try:
        with _attached(path, write=True) as connection:
            if os.name != "nt" and not log.exists():  # DuckDB would let everyone read it
                log.touch(0o600)
                copy_permissions(path, log)
            try:
                yield connection
            finally:
                if os.name != "nt" and not _has_log(path):
                    log.unlink(missing_ok=True)
    finally:
        with suppress(BlockingIOError):  # another program was quick to open it, so the next reader does this
            journal.recover(path)


def _checkpoint(connection: Connection, path: Path) -> None:
    try:
        connection.execute("CHECKPOINT store")
    except duckdb.Error as error:
        raise DepthcalError(
            f"Could not finish writing to the store {path} ({first_line(error)}). What it held is safe, but "
            f"its latest changes are only in {path.name}.wal, so keep the two files together. Make room on "
            "the disk, and the next command moves the changes into the store."
        ) from error


@contextmanager
def _turn_to_write(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _turn(path, write=True):
            yield
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise DepthcalError(
            f"Could not write to the store {path} ({first_line(error)}). What it held is safe. "
            f"Check that its folder is writable and the disk has room, or name another {setting('store')}."
        ) from error


@contextmanager
def writing(path: Path) -> Iterator[Connection]:
    """Yield one transaction. When it ends without an error, the DuckDB file alone holds all of it."""
    with _turn_to_write(path):
        if not exists(path):
            _create(path)
        with _journaled(path) as connection:
            connection.begin()
            yield connection
            connection.commit()
            _checkpoint(connection, path)


def _fold_log(path: Path) -> None:
    """Move what a killed or failed write left in the write-ahead log into the file."""
    if _has_log(path):
        with _journaled(path) as connection:
            _checkpoint(connection, path)


def compact(path: Path, forget: Sequence[str] = ()) -> None:
    """Replace a store with a fresh copy, in whose bytes no deleted row is left.

    The copy has the user's own tables too. It lacks the keys `forget` of the table `remembered`.
    """
    with _turn_to_write(path), ExitStack() as source:
        _fold_log(path)
        connection = source.enter_context(_attached(path, write=False))  # which keeps other writers out
        [(needed,)] = connection.sql(
            "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = 'store'"
        ).fetchall()
        if shutil.disk_usage(path.parent).free < needed:
            raise OSError(f"a fresh copy of it needs about {needed / 1e6:,.0f} MB")
        if _has_log(path):  # it would be replayed into the copy
            raise OSError("another program has just written to it")
        with replacing(path) as draft:
            try:
                connection.execute(f"ATTACH {_quoted(draft)} AS fresh ({_NEW_FILE})")
                connection.execute("COPY FROM DATABASE store TO fresh")
                for key in forget:
                    connection.execute("DELETE FROM fresh.remembered WHERE key = ?", [key])
                connection.execute("CHECKPOINT fresh; DETACH fresh")
            except duckdb.Error as error:
                raise OSError(first_line(error)) from error
            if os.name == "nt":  # Windows does not replace a file that is open
                source.close()


def _migrate(path: Path, found: int) -> None:
    backup = sibling(path, f"format-{found}.backup")
    try:
        with _turn_to_write(path):  # no connection is open, so there is no lock to drop
            _fold_log(path)
            if not backup.exists():
                with replacing(backup, like=path) as draft:
                    shutil.copyfile(path, draft)
        with writing(path) as connection:
            if (still := _check_format(connection, path)) < formats.FORMAT:  # another command may be first
                formats.migrate(connection, still)
    except duckdb.Error as error:
        raise DepthcalError(
            f"Could not upgrade the store {path} ({first_line(error)}). It is as it was. "
            "Check that the disk has room for a copy of it, or use the earlier depthcal."
        ) from error


def prepare(path: Path) -> None:
    """Refuse anything but a store, upgrade an older one after a backup, and finish an interrupted write."""
    with reading(path) as connection:
        found = _check_format(connection, path)
    clear_drafts(path.parent)
    if found < formats.FORMAT:
        _migrate(path, found)
    elif exists(path) and _has_log(path):
        try:
            with _turn_to_write(path):
                _fold_log(path)
        except DepthcalError:  # reading goes on, on a full or read-only disk too
            print(
                f"The latest changes to {path} are only in {path.name}.wal, so keep the two files together. "
                "A command moves them into the store once its disk is writable and has room.",
                file=sys.stderr,
            )
