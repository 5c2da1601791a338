"""The shipped runs. They are ordinary bundles."""

import os
from pathlib import Path

from depthcal.records import shipped
from depthcal.records.hashing import fingerprint
from depthcal.store import bundles, database
from depthcal.store.merging import Merged
from depthcal.store.store import Store

_LOADED = "demo loaded"


def _edition() -> str:
    """Return a value that changes when a release ships other runs."""
    return fingerprint(sorted((path.name, path.stat().st_size) for path in shipped.DEMO.iterdir()))


def _paths() -> list[Path]:
    return sorted(shipped.DEMO.glob(f"*{bundles.SUFFIX}"))


def run_ids() -> list[str]:
    """Return the ids of the shipped runs, starting with the one that the dashboard opens on."""
    return [bundles.run_id(path) for path in _paths()]


def load(store: Store) -> list[Merged]:
    """Load the shipped runs. The first file is loaded last, so that the dashboard opens on it."""
    loaded = [bundles.read(store, path) for path in reversed(_paths())]
    store.put_metadata({_LOADED: _edition()})
    return loaded


def open_store(path: str | os.PathLike[str] | None = None) -> Store:
    """Open a store. The default one gets each release's demo once, so a deleted demo run stays deleted."""
    store = Store(path)
    if store.path == database.default_path().resolve() and store.get_metadata(_LOADED) != _edition():
        last_used = store.runs()[:1]
        load(store)
        if last_used:  # a command without a run goes on meaning the same one
            store.touch(last_used[0].run)
    return store
