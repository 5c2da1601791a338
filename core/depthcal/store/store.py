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


def _put_results(connection: Connection, run: str, results: Mapping[str, bytes]) -> None:
    for key, payload in results.items():
        connection.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", [run, key, payload])


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Store:
    """Every method takes the file briefly, so that jobs and dashboards can share it."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("DEPTHCAL_STORE") or database.default_path()
        self.path = Path(chosen).expanduser().resolve()
        database.prepare(self.path)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        with database.reading(self.path) as connection:
            return connection.sql(sql, params=parameters).to_arrow_table()

    @property
    def nearest_folder(self) -> Path:
        """Its own folder; before that is made, the one in which it will be."""
        return next(folder for folder in self.path.parents if folder.exists())

    def check_writable(self) -> None:
        """Fail now, and not after the first batch has been computed."""
        folder = self.nearest_folder
        targets = [folder, self.path] if self.path.exists() else [folder]
        if not folder.is_dir() or not all(os.access(target, os.W_OK) for target in targets):
            raise InputError(f"The store {self.path} cannot be written to. Name another with --store.")

    def states(self, run: str) -> StateFiles:
        return StateFiles(self.path, run)

    def runs(self) -> list[RunInfo]:
        """The run that was last measured or imported comes first."""
        with database.reading(self.path) as connection:
            found = connection.sql(
                "SELECT run, model, benchmark, layers, spec, details, stamp FROM runs ORDER BY used DESC, run"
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
            _put_results(connection, info.run, results or {})
            for pair in (remember or {}).items():
                connection.execute("INSERT OR REPLACE INTO remembered VALUES (?, ?)", pair)

    def attach_text(self, run: str, rows: pa.Table) -> int:
        """Give text to the items that lack it and were measured on these very questions."""
        with database.writing(self.path) as connection:
            connection.register("given", rows)
            [(count,)] = connection.execute(
                "UPDATE items SET question = given.question, context = given.context, "
                "options = given.options, accepted = given.accepted, gold = given.gold "
                f"FROM given WHERE {_MATCH.format('items')} "
                "AND items.digest = given.digest AND items.question IS NULL",
                {"run": run},
            ).fetchall()
            _restamp(connection, run)
        return count

    def grade(self, run: str, verdicts: pa.Table) -> None:
        """Set a user's own verdicts (columns language, item, graded) over the automatic scores."""
        with database.writing(self.path) as connection:
            connection.register("given", verdicts)
            update = f"UPDATE items SET graded = given.graded FROM given WHERE {_MATCH.format('items')}"
            connection.execute(update, {"run": run})
            _restamp(connection, run)

    def rename(self, run: str, name: str) -> None:
        details = self.find(run).details | {"name": name.strip()}
        with database.writing(self.path) as connection:
            connection.execute("UPDATE runs SET details = ? WHERE run = ?", [json.dumps(details), run])
            _restamp(connection, run)

    def item(self, run: str, language: str, item: str) -> dict[str, Any]:
        """Everything stored about one item."""
        where = "run = ? AND language = ? AND item = ?"
        return self.query(f"SELECT * FROM items WHERE {where}", [run, language, item]).to_pylist()[0]

    def texts(self, run: str, items: Sequence[str] | None = None, language: str | None = None) -> pa.Table:
        """The question and the short answer of the named items, or else of one language's."""
        sql = "SELECT language, item, question, answer FROM items WHERE run = ?"
        if items is not None:
            return self.query(f"{sql} AND item IN (SELECT unnest(?::VARCHAR[]))", [run, list(items)])
        return self.query(f"{sql} AND language = ?", [run, language])

    def count_results(self, run: str) -> int:
        return self.query("SELECT count(*) AS n FROM results WHERE run = ?", [run])["n"][0].as_py()

    def tallies(self, run: str) -> list[dict[str, Any]]:
        """Per language, the counts behind the health checks."""
        return self.query(
            "SELECT * FROM (SELECT language, sum(tokens)::BIGINT AS tokens, "
            "sum(unknown_tokens)::BIGINT AS unknown_tokens, avg(gold_unlisted::INT) AS unlisted, "
            "avg((verbalized IS NULL)::INT) FILTER (verbal_reply IS NOT NULL) AS unparsed "
            "FROM items WHERE run = $1 GROUP BY ALL) FULL JOIN "
            "(SELECT language, count(*) FILTER (reason = 'too long') AS too_long, "
            "count(*) FILTER (reason = 'not finite') AS not_finite "
            "FROM skipped WHERE run = $1 GROUP BY ALL) USING (language)",
            [run],
        ).to_pylist()

    def results(self, run: str, keys: Sequence[str]) -> dict[str, bytes]:
        found = self.query(
            "SELECT key, payload FROM results WHERE run = ? AND key IN (SELECT unnest(?::VARCHAR[]))",
            [run, list(keys)],
        )
        return dict(zip(found["key"].to_pylist(), found["payload"].to_pylist(), strict=True))

    def save_results(self, run: str, results: Mapping[str, bytes]) -> None:
        with database.writing(self.path) as connection:
            _put_results(connection, run, results)

    def index(self, run: str) -> list[dict[str, Any]]:
        """What a run already holds, measured or skipped."""
        return self.query(
            "SELECT language, item, digest, state_file, question IS NOT NULL AS has_text, "
            "coalesce(len(samples), 0) AS samples, graded, answer, NULL AS reason FROM items WHERE run "
            "= $1 UNION ALL "
            "SELECT language, item, digest, NULL, true, 0, NULL, NULL, reason "
            "FROM skipped WHERE run = $1",
            [run],
        ).to_pylist()

    def delete(self, run: str) -> None:
        with database.writing(self.path) as connection:
            for table in ("items", "skipped", "results", "runs"):
                connection.execute(f"DELETE FROM {table} WHERE run = ?", [run])
        self.states(run).remove()
