"""The store's tables, and the migrations from earlier formats."""

from collections.abc import Callable
from importlib.resources import files

from duckdb import DuckDBPyConnection as Connection

from depthcal.records.runs import Kind

FORMAT = 2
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
    """Make the tables of an empty store."""
    _execute_file(connection, "schema.sql")
    create_view(connection)
    connection.execute("INSERT OR IGNORE INTO depthcal VALUES ('format', ?)", [str(FORMAT)])


def fill_from_format_1(connection: Connection) -> None:
    """Fill empty tables from `runs_1`, `items_1`, `skipped_1` and `results_1`."""
    _execute_file(connection, "from-format-1.sql")


def _migrate_format_1(connection: Connection) -> None:
    old = ("runs", *PARTS_OF_FORMAT_1)
    connection.execute("DROP VIEW predictions")
    for table in old:
        connection.execute(f"ALTER TABLE {table} RENAME TO {table}_1")
    create(connection)
    fill_from_format_1(connection)
    for table in old:
        connection.execute(f"DROP TABLE {table}_1")


# For each earlier format, what turns a store into the next.
MIGRATIONS: dict[int, Callable[[Connection], None]] = {1: _migrate_format_1}
