"""The store's tables, and the migrations from earlier formats."""

from importlib.resources import files

from duckdb import DuckDBPyConnection as Connection

from depthcal.records.runs import Kind
from depthcal.store.regrading import regrade

FORMAT = 4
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


# For each earlier format, the tables that have changed since.
_CHANGED = {1: ("runs", *PARTS_OF_FORMAT_1), 2: ("runs", "items", "short_answers"), 3: ("items",)}


def migrate(connection: Connection, found: int) -> None:
    """Turn a store of the format `found` into one of today's. Short answers before format 3 are regraded."""
    connection.execute("DROP VIEW predictions")
    for table in _CHANGED[found]:
        connection.execute(f"ALTER TABLE {table} RENAME TO {table}_{found}")
    create(connection)
    if found == 1:
        fill_from_format_1(connection)
    for table in _CHANGED[found]:
        if found > 1:
            connection.execute(f"INSERT INTO {table} BY NAME FROM {table}_{found}")
        connection.execute(f"DROP TABLE {table}_{found}")
    for (run,) in connection.sql("SELECT DISTINCT run FROM short_answers").fetchall() if found < 3 else ():
        regrade(connection, run)
        connection.execute("UPDATE runs SET stamp = stamp || ' regraded' WHERE run = ?", [run])
    connection.execute("UPDATE depthcal SET value = ? WHERE key = 'format'", [str(FORMAT)])
