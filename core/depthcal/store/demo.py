"""The shipped runs. They are ordinary bundles."""

from depthcal import shipped
from depthcal.records import RunInfo
from depthcal.store import bundles, database
from depthcal.store.store import Store

_LOADED = "demo loaded"


def load(store: Store) -> list[tuple[RunInfo, int, int]]:
    """In reverse order of name, so that the first file is the run that the dashboard opens on."""
    paths = sorted(shipped.DEMO.glob(f"*{bundles.SUFFIX}"), reverse=True)
    loaded = [bundles.read(store, path) for path in paths]
    if loaded:
        store.write(loaded[-1][0], remember={_LOADED: "yes"})
    return loaded


def open_store(path: str | None = None) -> Store:
    """A store. The default one gets the demo once, so that a deleted demo run stays deleted."""
    store = Store(path)
    if store.path == database.default_path().resolve() and not store.recall(_LOADED):
        load(store)
    return store
