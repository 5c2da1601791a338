"""The runs that a dashboard shows, and the store that holds each.

A shared dashboard takes the demo from a store that holds only the shipped bundles. So nothing that the user
added to their own copy of a demo run is shown, unless they share that run.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from depthcal.dashboard.sharing import ALL, DEMO, Sharing
from depthcal.records import shipped
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import RunInfo
from depthcal.store import Store, database, demo


@dataclass(frozen=True, slots=True)
class Source:
    """A store, and the ids of the runs that are shown from it. None shows them all."""

    store: Store
    only: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Shown:
    """The stores of one dashboard."""

    sources: tuple[Source, ...]  # of two runs with one id, the earlier source's is shown
    working: Store  # the only one that jobs, uploads, renames and deletes can change

    @property
    def version(self) -> tuple[object, ...]:
        """A value that changes whenever one of the stores does."""
        return tuple(source.store.version for source in self.sources)

    def runs(self) -> dict[str, tuple[RunInfo, Store]]:
        """Return each run that is shown, with its store, by the run's id."""
        found: dict[str, tuple[RunInfo, Store]] = {}
        for source in self.sources:
            for info in source.store.runs():
                if source.only is None or info.run in source.only:
                    found.setdefault(info.run, (info, source.store))
        return found


def _own_path() -> Path:
    return Path(os.environ.get("DEPTHCAL_STORE") or database.default_path()).expanduser().resolve()


def _cache_folder() -> Path:
    return user_cache_path("depthcal", appauthor=False).resolve()


def _demo_path() -> Path:
    """Return a path in the user's cache that differs for each edition of the demo."""
    edition = fingerprint(sorted((path.name, path.stat().st_size) for path in shipped.DEMO.iterdir()))
    return _cache_folder() / f"demo-{edition[:12]}.duckdb"


def visitors_path() -> Path:
    """Return where visitors' runs are kept when they may write but not see the user's whole store."""
    return Path(f"{_own_path()}.visitors.duckdb")


def _with_demo(path: Path) -> Store:
    store = Store(path)
    if not set(demo.run_ids()) <= {info.run for info in store.runs()}:
        demo.load(store)
    return store


def open_shown(sharing: Sharing) -> Shown:
    """Open the stores of a dashboard. The user's own is not opened if none of its runs is shared."""
    if not sharing.is_shared or sharing.share == (ALL,):
        own = demo.open_store(_own_path())
        shipped_runs = [Source(_with_demo(_demo_path()))] if sharing.is_shared else []
        return Shown((Source(own), *shipped_runs), own)
    working = _with_demo(_demo_path() if sharing.read_only else visitors_path())
    chosen = [] if sharing.share == (DEMO,) else [Source(Store(_own_path()), sharing.share)]
    return Shown((*chosen, Source(working)), working)


def resolve_share(names: Sequence[str], store: Store) -> tuple[str, ...]:
    """Turn the names that the user gave into the `share` of a `Sharing`. The start of an id is enough."""
    if list(names) in ([DEMO], [ALL]):
        return tuple(names)
    try:
        return tuple(store.find(name).run for name in names)
    except InputError as error:
        raise InputError(
            f"{error.message} {setting('share')} takes run ids between commas, or one of the words "
            f"{ALL} and {DEMO}."
        ) from error


def without_paths(text: str) -> str:
    """Replace the stores' paths in a message that a visitor will read."""
    return text.replace(str(_own_path()), "STORE").replace(str(_cache_folder()), "CACHE")
