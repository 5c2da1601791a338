"""The store, and the runs that it holds."""

import json
import os
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from depthcal.records import languages
from depthcal.records.errors import InputError, setting, worded
from depthcal.records.runs import RunInfo
from depthcal.store import database, erasing, formats, leftovers
from depthcal.store.database import Connection
from depthcal.store.side_files import SideFolder


def now() -> datetime:
    """Return the time as the store keeps it."""
    return datetime.now(UTC).replace(tzinfo=None)


def read_runs(connection: Connection) -> list[RunInfo]:
    """Return every run, the one last measured or imported first."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    measured = "SELECT run, language, count(*) FROM items WHERE listed AND skipped IS NULL GROUP BY ALL"
    for run, language, count in connection.sql(measured).fetchall():
        counts[run][language] = count
    found = []
    for row in connection.sql("SELECT * FROM runs ORDER BY used DESC, run").to_arrow_table().to_pylist():
        parsed = {name: json.loads(row[name] or "null") for name in ("spec", "facts")}
        in_order = {code: counts[row["run"]][code] for code in languages.in_order(counts[row["run"]])}
        info = RunInfo.from_json(row | parsed)
        found.append(replace(info, place=row["place"], stamp=row["stamp"], counts=in_order))
    return found


def add_run(connection: Connection, info: RunInfo) -> None:
    """Add a run unless it is there already, and make it the one last used."""
    row = info.to_json() | {"place": info.place, "stamp": "", "used": now()}
    row |= {"spec": row["spec"] and json.dumps(row["spec"]), "facts": json.dumps(row["facts"])}
    names, placeholders = ", ".join(f'"{name}"' for name in row), ", ".join("?" for _ in row)
    connection.execute(
        f"INSERT INTO runs ({names}) VALUES ({placeholders}) ON CONFLICT DO UPDATE SET used = excluded.used",
        list(row.values()),
    )
    if info.imported:  # an earlier release's view does not show the names of its classes
        formats.create_view(connection)


class Store:
    """One DuckDB file. Every method takes it briefly, so that jobs and dashboards can share it."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("DEPTHCAL_STORE") or database.default_path()
        self.path = Path(chosen).expanduser().resolve()
        database.prepare(self.path)
        leftovers.clear(self.path)
        if database.exists(self.path) and self.all_metadata(erasing.NOTE):
            # If the lock is held, the command that deletes may still be running.
            with suppress(OSError), leftovers.lock(self.path, blocking=False):
                for notice in self._finish_deleting():
                    print(worded(notice), file=sys.stderr)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection for reading, for the other modules of this package."""
        with database.reading(self.path) as connection:
            yield connection

    def query(self, sql: str, parameters: Sequence[object] | Mapping[str, object] = ()) -> pa.Table:
        """Return the whole result of a query, for the other modules of this package."""
        with self.reading() as connection:
            return connection.sql(sql, params=parameters).to_arrow_table()

    @contextmanager
    def changing(self, run: str) -> Iterator[Connection]:
        """Yield one transaction that changes a run, and so gives it a new stamp."""
        with database.writing(self.path) as connection:
            yield connection
            connection.execute("UPDATE runs SET stamp = ? WHERE run = ?", [uuid.uuid4().hex, run])

    @property
    def version(self) -> tuple[int, int] | None:
        """A value that changes with every write. Reading it needs no connection."""
        with suppress(OSError):
            found = self.path.stat()
            return found.st_mtime_ns, found.st_size
        return None

    @property
    def nearest_folder(self) -> Path:
        """The store's folder, or its nearest ancestor that exists."""
        return next(folder for folder in self.path.parents if folder.exists())

    def beside(self, suffix: str) -> Path:
        """Return the folder beside the store that holds its `states`, `jobs` or `uploads`."""
        return database.sibling(self.path, suffix)

    def side_folder(self, run: str) -> SideFolder:
        """Return where a run's hidden states and attention are."""
        return SideFolder(self.beside("states") / run)

    def adding_side_files(self, run: str) -> AbstractContextManager[None]:
        """Enclose the writing of a run's side files and the transaction that points at them.

        If that is interrupted, a later command removes the files at which no item points.
        """
        return leftovers.adding_side_files(self.path, run)

    def check_writable(self) -> None:
        """Refuse a store that cannot be written, before any batch is computed."""
        folder = self.nearest_folder
        targets = [folder, self.path] if self.path.exists() else [folder]
        if not folder.is_dir() or not all(os.access(target, os.W_OK) for target in targets):
            raise InputError(
                f"The store {self.path} cannot be written to. Name another with {setting('store')}."
            )

    def runs(self) -> list[RunInfo]:
        """Return every run, the one last measured or imported first."""
        with database.reading(self.path) as connection:
            return read_runs(connection)

    def find(self, run: str | None = None) -> RunInfo:
        """Return a run by its id or the start of it; by default the one last measured or imported."""
        runs = self.runs()
        if not runs:
            raise InputError(
                f"The store {self.path} holds no runs. Measure one with `depthcal run`, "
                "or load the shipped ones with `depthcal demo`."
            )
        if run is None:
            return runs[0]
        matching = [info for info in runs if run and info.run.startswith(run)]
        if len(matching) != 1:
            problem = "Several runs start with" if matching else "There is no run"
            raise InputError(f"{problem} {run!r} in {self.path}. `depthcal runs` lists their ids.")
        return matching[0]

    def get_metadata(self, key: str) -> str | None:
        """Return the metadata under a key, or None."""
        found = self.query("SELECT value FROM remembered WHERE key = ?", [key])["value"]
        return found[0].as_py() if found else None

    def all_metadata(self, prefix: str) -> dict[str, str]:
        """Return the metadata whose keys start with a prefix."""
        found = self.query("SELECT key, value FROM remembered WHERE starts_with(key, ?)", [prefix])
        return {row["key"]: row["value"] for row in found.to_pylist()}

    def put_metadata(self, model_info: Mapping[str, str]) -> None:
        """Keep what is slow to find out again."""
        with database.writing(self.path) as connection:
            for pair in model_info.items():
                connection.execute("INSERT OR REPLACE INTO remembered VALUES (?, ?)", pair)

    def touch(self, run: str) -> None:
        """Make this the run last used."""
        with database.writing(self.path) as connection:
            connection.execute("UPDATE runs SET used = ? WHERE run = ?", [now(), run])

    def rename(self, run: str, name: str) -> None:
        """Give a run the user's own name; an empty one restores its title."""
        with self.changing(run) as connection:
            connection.execute("UPDATE runs SET name = ? WHERE run = ?", [name.strip(), run])

    def _finish_deleting(self) -> list[str]:
        noted = [key.removeprefix(erasing.NOTE) for key in self.all_metadata(erasing.NOTE)]
        return erasing.finish(self.path, noted, self.runs()) if noted else []

    def delete(self, run: str) -> list[str]:
        """Destroy a run and depthcal's copies of its text. Nothing else destroys a measurement or a grade.

        Returns a notice for each file that still holds some of that text.
        """
        deleted = [info for info in self.runs() if info.run == run]
        erasing.begin(self.path, run)
        with leftovers.lock(self.path):
            notices = self._finish_deleting()
        return notices + [
            f"The upload {file} holds the deleted run's questions. It stays because another run or a job "
            "reads it. Remove it by hand if you do not need it."
            for file in erasing.uploads(self.path)
            if any(erasing.was_measured_on(info, file) for info in deleted)
        ]
