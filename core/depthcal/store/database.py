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
from importlib.resources import files
from pathlib import Path

import duckdb
from filelock import FileLock
from platformdirs import user_data_path

from depthcal.errors import DepthcalError, InputError

FORMAT = 1
MIGRATIONS: dict[int, str] = {}  # a format -> the SQL that turns it into the next
PATIENCE = 60.0  # seconds to wait for a program that holds the file without queueing
Connection = duckdb.DuckDBPyConnection
_MUTEX = threading.Lock()
_OPTIONS = "TYPE duckdb, ROW_GROUP_SIZE 8192"
_CONFIG: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}


def default_path() -> Path:
    return user_data_path("depthcal", appauthor=False) / "store.duckdb"


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _sibling(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rpartition("Error: ")[2]


def exists(path: Path) -> bool:
    """An empty file, as a temporary-file library leaves it, is a store that is yet to be made."""
    if path.is_dir():
        raise InputError(f"The store {path} is a folder. Name a file, such as {path / 'store.duckdb'}.")
    return path.exists() and path.stat().st_size > 0


def _create_tables(connection: Connection) -> None:
    connection.execute(files(__package__).joinpath("schema.sql").read_text(encoding="utf-8"))
    connection.execute("INSERT INTO depthcal VALUES ('format', ?)", [str(FORMAT)])


def _create(path: Path) -> None:
    """Build the store beside its place, so that a kill never leaves half of one."""
    draft = _sibling(path, "new")
    for leftover in (draft, _sibling(draft, "wal")):
        leftover.unlink(missing_ok=True)
    with duckdb.connect(config=_CONFIG) as connection:
        connection.execute(f"ATTACH {_quoted(draft)} AS store ({_OPTIONS}, STORAGE_VERSION 'v1.4.0')")
        connection.execute("USE store")
        _create_tables(connection)
        connection.execute("CHECKPOINT")
    draft.replace(path)


def _not_a_store(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is not a depthcal store, or is damaged ({cause}). It was left as it is. "
        "Name another file with --store."
    )


def _attach(connection: Connection, path: Path, *, write: bool) -> None:
    mode = "" if write else ", READ_ONLY"
    started, told = time.monotonic(), False
    while True:
        try:
            connection.execute(f"ATTACH {_quoted(path)} AS store ({_OPTIONS}{mode}); USE store")
            return
        except duckdb.Error as error:
            cause = _first_line(error)
            if not any(sign in cause for sign in ("set lock", "already open", "handle conflict")):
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


def _check_format(connection: Connection, path: Path) -> int:
    try:
        [(found,)] = connection.sql("SELECT value::INT FROM depthcal WHERE key = 'format'").fetchall()
    except (duckdb.Error, ValueError) as error:
        raise _not_a_store(path, "it has no format version") from error
    if found > FORMAT:
        raise InputError(
            f"{path} was written by a newer depthcal (format {found}; this one reads up to "
            f"{FORMAT}). It was left as it is. Upgrade depthcal, or name another --store."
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
        with duckdb.connect(config=_CONFIG) as connection:
            _create_tables(connection)
            yield connection
        return
    with _turn(path, write=False), duckdb.connect(config=_CONFIG) as connection:
        _attach(connection, path, write=False)
        _check_format(connection, path)
        try:
            yield connection
        except (duckdb.IOException, duckdb.SerializationException, duckdb.CatalogException) as error:
            raise _not_a_store(path, _first_line(error)) from error


@contextmanager
def writing(path: Path) -> Iterator[Connection]:
    """One transaction. Check the file with `reading` first: opening it to write can change it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _turn(path, write=True):
            if not exists(path):
                _create(path)
            with duckdb.connect(config=_CONFIG) as connection:
                _attach(connection, path, write=True)
                connection.begin()
                yield connection
                connection.commit()
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise DepthcalError(
            f"Could not write to the store {path} ({_first_line(error)}). What it held is safe. "
            "Check that its folder is writable and the disk has room, or name another --store."
        ) from error


def prepare(path: Path) -> None:
    """Refuse anything but a store, and bring an older one up to date after making a backup."""
    with reading(path) as connection:
        found = _check_format(connection, path)
    if found == FORMAT:
        return
    backup = _sibling(path, f"format-{found}.backup")
    with writing(path) as connection:  # opening and closing folds any log into the file
        pass
    try:
        with _turn(path, write=True):  # no connection is open, so there is no lock to drop
            if not backup.exists():
                shutil.copyfile(path, draft := _sibling(backup, "new"))
                draft.replace(backup)
        with writing(path) as connection:
            for version in range(_check_format(connection, path), FORMAT):
                connection.execute(MIGRATIONS[version])
            connection.execute("UPDATE depthcal SET value = ? WHERE key = 'format'", [str(FORMAT)])
    except (OSError, duckdb.Error) as error:
        raise DepthcalError(
            f"Could not upgrade the store {path} ({_first_line(error)}). It is as it was. "
            "Check that the disk has room for a copy of it, or use the earlier depthcal."
        ) from error
