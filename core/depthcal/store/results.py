"""Results that are slow to compute or need the side files. They travel in a bundle."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from depthcal.records.errors import DepthcalError
from depthcal.store import database
from depthcal.store.store import Store

Arrays = dict[str, NDArray]
FOR_PAGES = "page/"  # starts the key of a finished table, which no method or lens is computed from


class StoredResults:
    """One run's cache of named arrays. What has been read stays in memory."""

    def __init__(self, store: Store, run: str) -> None:
        self._store, self._run = store, run
        self._held: dict[str, Arrays] = {}
        self._written: set[str] = set()

    def get(self, keys: Sequence[str]) -> dict[str, Arrays]:
        """Return the results that are cached under any of these keys."""
        if unread := [key for key in keys if key not in self._held]:
            found = self._store.query(
                "SELECT key, payload FROM results WHERE run = ? AND key IN (SELECT unnest(?::VARCHAR[]))",
                [self._run, unread],
            )
            for row in found.to_pylist():
                with suppress(SafetensorError):
                    self._held[row["key"]] = load(row["payload"])
        return {key: self._held[key] for key in keys if key in self._held}

    def put(self, results: Mapping[str, Arrays]) -> None:
        """Cache results. A store that cannot be written to only means computing them again."""
        self._held |= results
        self._written.update(results)
        payloads = [
            save({name: array.copy(order="C") for name, array in arrays.items()})
            for arrays in results.values()
        ]
        given = pa.table({"key": list(results), "payload": pa.array(payloads, pa.large_binary())})
        with suppress(DepthcalError), database.writing(self._store.path) as connection:
            connection.register("given", given)
            connection.execute(
                "INSERT OR REPLACE INTO results SELECT run, key, payload FROM runs, given WHERE run = ?",
                [self._run],
            )

    def refresh(self) -> int:
        """Forget the tables that a job may have replaced, and count the other results that jobs stored."""
        self._held = {key: arrays for key, arrays in self._held.items() if not key.startswith(FOR_PAGES)}
        found = self._store.query(
            "SELECT key FROM results WHERE run = ? AND NOT starts_with(key, ?)", [self._run, FOR_PAGES]
        )
        return len(set(found["key"].to_pylist()) - self._written)
