"""One run as it was at one moment."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy

import pyarrow as pa

from depthcal.records.caching import Cache
from depthcal.records.errors import InputError
from depthcal.records.privacy import ExportScope
from depthcal.records.questions import ItemKey
from depthcal.store import sharing
from depthcal.store.database import Connection
from depthcal.store.results import StoredResults
from depthcal.store.store import Store, read_runs

_LARGE_RUN = 500_000  # items times layers, from which only a few of a run's arrays stay in memory
_AS_LISTED = (
    "(SELECT items.* REPLACE (true AS listed, pinned.subject AS subject, pinned.skipped AS skipped) "
    "FROM store.items JOIN pinned_items pinned USING (run, language, item, digest))"
)


class Snapshot:
    """A run's list of items and its grades, with a cache for all that is computed from them.

    Measurements are read when they are needed. The store keeps every version of every question until the run
    is deleted, so they still match this list after the run has been extended or edited.

    Attributes:
        scope: Which text can be read. It is all text, except in a copy that `within` made for an export.
        defers_slow_work: Whether results that need the side files or the model are left to a job.
    """

    def __init__(self, store: Store, run: str, *, defers_slow_work: bool = False) -> None:
        self.store, self.defers_slow_work, self.scope = store, defers_slow_work, ExportScope()
        with store.reading() as connection:
            infos = [info for info in read_runs(connection) if info.run == run]
            self._items: pa.Table = connection.sql(
                "SELECT run, language, item, digest, subject, skipped FROM items WHERE run = ? AND listed",
                params=[run],
            ).to_arrow_table()
            self._grades = connection.sql("FROM grades WHERE run = ?", params=[run]).to_arrow_table()
        if not infos:
            raise _deleted(run)
        [self.info] = infos
        self.results = StoredResults(store, run)
        self._start_caches()

    def _start_caches(self) -> None:
        self._small = Cache(400)
        self._large = Cache(10 if self.info.items * self.info.layers > _LARGE_RUN else 100)

    def cache(self, *, large: bool) -> Cache:
        """Return the cache for small results, or the one for arrays of the whole run's size."""
        return self._large if large else self._small

    def within(self, scope: ExportScope) -> "Snapshot":
        """Return the same snapshot, in which only the text within an export's scope can be read."""
        limited = copy(self)
        limited.scope = scope
        limited._start_caches()
        return limited

    @property
    def keys(self) -> list[ItemKey]:
        """The keys of the listed items, in order. Skipped items are among them."""
        columns = (self._items[name].to_pylist() for name in ("language", "item", "digest"))
        return sorted(zip(*columns, strict=True))

    def _pin(self, connection: Connection) -> dict[str, str]:
        """Return what stands for the tables `items` and `grades`, if the run has changed since."""
        stamp = connection.execute("SELECT stamp FROM runs WHERE run = ?", [self.info.run]).fetchall()
        if stamp == [(self.info.stamp,)]:
            return {}
        connection.register("pinned_items", self._items)
        connection.register("pinned_grades", self._grades)
        if connection.execute(f"SELECT count(*) FROM {_AS_LISTED}").fetchall() != [(len(self._items),)]:
            raise _deleted(self.info.run)
        return {"items": _AS_LISTED, "grades": "pinned_grades"}

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection on which the tables show the run as it was, and within the scope."""
        with self.store.reading() as connection:
            pinned = self._pin(connection)
            views = {table: f"FROM {source}" for table, source in pinned.items()}
            for table, query in (views | sharing.views(connection, self.scope, **pinned)).items():
                connection.execute(f"CREATE TEMP VIEW {table} AS {query}")
            yield connection

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> pa.Table:
        """Return the result of a query, in which `$run` is the run's id."""
        with self.reading() as connection:
            return connection.sql(sql, params={"run": self.info.run, **(parameters or {})}).to_arrow_table()


def _deleted(run: str) -> InputError:
    return InputError(f"The run {run} has been deleted. Open another, or measure it again.")
