"""The store: runs and their items, in one DuckDB file."""

import json
import os
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from depthcal import languages
from depthcal.errors import InputError
from depthcal.records import RunInfo
from depthcal.store import database
from depthcal.store.database import Connection
from depthcal.store.states import StateFiles

_MATCH = "{0}.run = $run AND {0}.language = given.language AND {0}.item = given.item"


def _delete_given(connection: Connection, run: str, keys: pa.Table) -> None:
    connection.register("given", keys.select(["language", "item"]))
    for table in ("items", "skipped"):
        connection.execute(f"DELETE FROM {table} USING given WHERE {_MATCH.format(table)}", {"run": run})


def _restamp(connection: Connection, run: str) -> None:
    connection.execute("UPDATE runs SET stamp = ? WHERE run = ?", [uuid.uuid4().hex, run])


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Store:
    """Every method takes the file briefly, so that jobs and dashboards can share it."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("DEPTHCAL_STORE") or database.default_path()
        self.path = Path(chosen).expanduser().resolve()
        with database.reading(self.path):
            pass  # refuse anything but a store before a write could touch it

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        with database.reading(self.path) as connection:
            return connection.sql(sql, params=parameters).to_arrow_table()

    def states(self, run: str) -> StateFiles:
        return StateFiles(self.path, run)

    def runs(self) -> list[RunInfo]:
        """The run that was last measured or imported comes first."""
        with database.reading(self.path) as connection:
            found = connection.sql(
                "SELECT run, model, benchmark, layers, spec, details, stamp FROM runs "
                "ORDER BY used DESC, run"
            ).fetchall()
            counted = connection.sql("SELECT run, language, count(*) FROM items GROUP BY ALL").fetchall()
        counts: dict[str, dict[str, int]] = {row[0]: {} for row in found}
        for run, language, count in counted:
            counts[run][language] = count
        return [
            RunInfo(
                run=run,
                model=model,
                benchmark=benchmark,
                layers=layers,
                spec=json.loads(spec),
                details=json.loads(details),
                counts={code: counts[run][code] for code in languages.in_order(counts[run])},
                stamp=stamp,
            )
            for run, model, benchmark, layers, spec, details, stamp in found
        ]

    def find(self, run: str | None = None) -> RunInfo:
        """A run by its id or the start of it; by default the one last measured or imported."""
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

    def recall(self, key: str) -> str | None:
        found = self.query("SELECT value FROM remembered WHERE key = ?", [key])["value"]
        return found[0].as_py() if found else None

    def write(
        self,
        info: RunInfo,
        *,
        items: pa.Table | None = None,
        skipped: pa.Table | None = None,
        dropped: pa.Table | None = None,
        results: Mapping[str, bytes] | None = None,
        remember: Mapping[str, str] | None = None,
    ) -> None:
        """In one transaction: add or replace rows, and make this the run last used."""
        with database.writing(self.path) as connection:
            connection.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, '', ?) "
                "ON CONFLICT DO UPDATE SET used = excluded.used",
                [
                    *(info.run, info.model, info.benchmark, info.layers),
                    *(json.dumps(info.spec), json.dumps(info.details), _now()),
                ],
            )
            for table, rows in ((None, dropped), ("skipped", skipped), ("items", items)):
                if not rows:
                    continue
                _delete_given(connection, info.run, rows)
                _restamp(connection, info.run)
                if table:
                    connection.register("given", rows)
                    insert = f"INSERT INTO {table} BY NAME SELECT ? AS run, * FROM given"
                    connection.execute(insert, [info.run])
            for key, payload in (results or {}).items():
                connection.execute(
                    "INSERT OR REPLACE INTO results VALUES (?, ?, ?)", [info.run, key, payload]
                )
            for pair in (remember or {}).items():
                connection.execute("INSERT OR REPLACE INTO remembered VALUES (?, ?)", pair)

    def attach_text(self, run: str, rows: pa.Table) -> int:
        """Give text to the items that lack it and were measured on these very questions."""
        with database.writing(self.path) as connection:
            connection.register("given", rows)
            [(count,)] = connection.execute(
                "UPDATE items SET question = given.question, context = given.context, "
                f"options = given.options FROM given WHERE {_MATCH.format('items')} "
                "AND items.digest = given.digest AND items.question IS NULL",
                {"run": run},
            ).fetchall()
            _restamp(connection, run)
        return count

    def index(self, run: str) -> list[dict[str, Any]]:
        """What a run already holds, measured or skipped."""
        return self.query(
            "SELECT language, item, digest, state_file, question IS NOT NULL AS has_text, "
            "NULL AS reason FROM items WHERE run = $1 UNION ALL "
            "SELECT language, item, digest, NULL, true, reason FROM skipped WHERE run = $1",
            [run],
        ).to_pylist()

    def delete(self, run: str) -> None:
        with database.writing(self.path) as connection:
            for table in ("items", "skipped", "results", "runs"):
                connection.execute(f"DELETE FROM {table} WHERE run = ?", [run])
        self.states(run).remove()
