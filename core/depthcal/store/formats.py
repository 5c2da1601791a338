"""The store's tables, and the migrations from earlier formats."""

from collections.abc import Callable
from importlib.resources import files

from duckdb import DuckDBPyConnection as Connection

from depthcal.records.runs import Kind
from depthcal.store.regrading import regrade

FORMAT = 3
# The table that holds each kind's measurements, and every table that holds a part of a run.
MEASUREMENTS = {Kind.CHOICE: "choices", Kind.SHORT_ANSWER: "short_answers", Kind.STATED: "confidences"}
PARTS = ("items", *MEASUREMENTS.values(), "grades", "examples", "results")
PARTS_OF_FORMAT_1 = ("items", "skipped", "results")


def _execute_file(connection: Connection, name: str) -> None:
    connection.execute(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def create_view(connection: Connection) -> None:
    """Make the view `predictions`, in the place of an earlier release's."""
    _execute_file(connection, "predictions.sql")


def create(connection: Connection) -> None:
    """Make the tables that a store lacks."""
    _execute_file(connection, "schema.sql")
    create_view(connection)
    connection.execute("INSERT OR IGNORE INTO depthcal VALUES ('format', ?)", [str(FORMAT)])


def fill_from_format_1(connection: Connection) -> None:
    """Fill empty tables from `runs_1`, `items_1`, `skipped_1` and `results_1`."""
    _execute_file(connection, "from-format-1.sql")


def _fill_from_format_2(connection: Connection) -> None:
    for table in ("runs", "short_answers"):
        connection.execute(f"INSERT INTO {table} BY NAME FROM {table}_2")


# For each earlier format, the tables that have changed since, and what fills today's from them.
_CHANGED: dict[int, tuple[tuple[str, ...], Callable[[Connection], None]]] = {
    1: (("runs", *PARTS_OF_FORMAT_1), fill_from_format_1),
    2: (("runs", "short_answers"), _fill_from_format_2),
}


def migrate(connection: Connection, found: int) -> None:
    """Turn a store of the format `found` into one of today's, and grade its short answers anew."""
    tables, fill = _CHANGED[found]
    connection.execute("DROP VIEW predictions")
    for table in tables:
        connection.execute(f"ALTER TABLE {table} RENAME TO {table}_{found}")
    create(connection)
    fill(connection)
    for table in tables:
        connection.execute(f"DROP TABLE {table}_{found}")
    for (run,) in connection.sql("SELECT DISTINCT run FROM short_answers").fetchall():
        regrade(connection, run)
        connection.execute("UPDATE runs SET stamp = stamp || ' regraded' WHERE run = ?", [run])
    connection.execute("UPDATE depthcal SET value = ? WHERE key = 'format'", [str(FORMAT)])
