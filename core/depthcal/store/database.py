"""Short, locked connections to the DuckDB file.

DuckDB lets one process write, and then no other may even read. So nobody keeps the file open:
each operation queues for it, connects, and closes. Nothing but DuckDB may open the file, since
closing any other handle to it would drop this process's lock.
"""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import duckdb
from filelock import FileLock
from platformdirs import user_data_path

from depthcal.errors import DepthcalError, InputError, setting
from depthcal.files.writing import replacing
from depthcal.store import formats

PATIENCE = 60.0  # seconds to wait for a program that holds the file without queueing
Connection = duckdb.DuckDBPyConnection
_MUTEX = threading.Lock()
_OPTIONS = "TYPE duckdb, ROW_GROUP_SIZE 8192"
# Windows words its own part in the user's language, and DuckDB names the holder on a later line.
_SIGNS_OF_A_HOLDER = ("set lock", "already open", "handle conflict", "used by another process")
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    # In DuckDB 2.0.1 it sorts a sum over a join in the integer type of one summand, so that 250 becomes -6.
    "disabled_optimizers": "compressed_materialization",
}


def default_path() -> Path:
    """Where the store is unless the user names another."""
    return user_data_path("depthcal", appauthor=False) / "store.duckdb"


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _sibling(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def first_line(error: Exception) -> str:
    """The cause, without the kind of error and the query that DuckDB puts around it."""
    return str(error).partition("\n")[0].rpartition("Error: ")[2]


def exists(path: Path) -> bool:
    """An empty file, as a temporary-file library leaves it, is a store that is yet to be made."""
    if path.is_dir():
        raise InputError(f"The store {path} is a folder. Name a file, such as {path / 'store.duckdb'}.")
    return path.exists() and path.stat().st_size > 0


def _create(path: Path) -> None:
    with replacing(path) as draft, duckdb.connect(config=_CONFIG) as connection:
        connection.execute(f"ATTACH {_quoted(draft)} AS store ({_OPTIONS}, STORAGE_VERSION 'v1.4.0')")
        connection.execute("USE store")
        formats.create(connection)
        connection.execute("CHECKPOINT")


@contextmanager
def in_memory() -> Iterator[Connection]:
    """An empty store that is no file."""
    with duckdb.connect(config=_CONFIG) as connection:
        formats.create(connection)
        yield connection


def is_database(path: Path) -> bool:
    """Whether a file is a DuckDB database, such as a store."""
    if not path.is_file():
        return False
    with _MUTEX, path.open("rb") as file:  # no connection is open, so there is no lock to drop
        return file.read(12)[8:] == b"DUCK"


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
            connection.execute(f"ATTACH {_quoted(path)} AS store ({_OPTIONS}{mode}); USE store")
            return
        except duckdb.Error as error:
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
    """Starting DuckDB takes longer than most queries. It is started once, and holds no file between them."""
    return duckdb.connect(config=_CONFIG)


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
            with FileLock(_sibling(path, "queue")):
                stack.enter_context(FileLock(_sibling(path, "lock")))
        yield


@contextmanager
def reading(path: Path) -> Iterator[Connection]:
    """A store that does not exist yet reads as an empty one, and is not created."""
    if not exists(path):
        with in_memory() as connection:
            yield connection
        return
    with _turn(path, write=False), _attached(path, write=False) as connection:
        _check_format(connection, path)
        try:
            yield connection
        except (duckdb.IOException, duckdb.SerializationException, duckdb.CatalogException) as error:
            raise _not_a_store(path, first_line(error)) from error


@contextmanager
def writing(path: Path) -> Iterator[Connection]:
    """One transaction. Check the file with `reading` first: opening it to write can change it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _turn(path, write=True):
            if not exists(path):
                _create(path)
            with _attached(path, write=True) as connection:
                connection.begin()
                yield connection
                connection.commit()
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise DepthcalError(
            f"Could not write to the store {path} ({first_line(error)}). What it held is safe. "
            f"Check that its folder is writable and the disk has room, or name another {setting('store')}."
        ) from error


def prepare(path: Path) -> None:
    """Refuse anything but a store, and bring an older one up to date after making a backup."""
    with reading(path) as connection:
        found = _check_format(connection, path)
    if found == formats.FORMAT:
        return
    backup = _sibling(path, f"format-{found}.backup")
    with writing(path) as connection:  # opening and closing folds any log into the file
        pass
    try:
        with _turn(path, write=True):  # no connection is open, so there is no lock to drop
            if not backup.exists():
                with replacing(backup) as draft:
                    shutil.copyfile(path, draft)
        with writing(path) as connection:
            for version in range(_check_format(connection, path), formats.FORMAT):
                formats.MIGRATIONS[version](connection)
            connection.execute("UPDATE depthcal SET value = ? WHERE key = 'format'", [str(formats.FORMAT)])
    except (OSError, duckdb.Error) as error:
        raise DepthcalError(
            f"Could not upgrade the store {path} ({first_line(error)}). It is as it was. "
            "Check that the disk has room for a copy of it, or use the earlier depthcal."
        ) from error
