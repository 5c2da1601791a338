"""The store and everything computed from it, cached for all viewers.

Home's first picture needs this module, so what needs pandas or a model is imported on use.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from depthcal.dashboard.job_queue import Queue
from depthcal.dashboard.sharing import Sharing
from depthcal.dashboard.shown import Shown, open_shown, without_paths
from depthcal.display.sentences.titles import in_reading_order, titles
from depthcal.records.caching import Cache
from depthcal.records.errors import InputError
from depthcal.records.runs import RunInfo
from depthcal.records.settings import Settings
from depthcal.store import Store
from depthcal.store.snapshot import Snapshot

if TYPE_CHECKING:
    from depthcal.api.viewed import ViewedRun
    from depthcal.dashboard.live_model import LiveModel

T = TypeVar("T")
Arguments = ParamSpec("Arguments")
_LASTING, _RECENT, _SNAPSHOTS = Cache(1000), Cache(100), Cache(12)


def memo(function: Callable[Arguments, T], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
    """Return a call's result, cached for all viewers. It must not be changed."""
    return _RECENT.call(function, *args, **kwargs)


def read_only() -> bool:
    """Return whether jobs, live questions, uploads, renames and deletes are refused."""
    return Sharing.from_environment().read_only


def is_shared() -> bool:
    """Return whether the viewer may be someone other than the store's owner."""
    return Sharing.from_environment().is_shared


def for_viewer(text: str) -> str:
    """Return a message as the viewer may read it: a shared dashboard does not say where its stores are."""
    return without_paths(text) if is_shared() else text


def require_writable() -> None:
    """Refuse if the dashboard is read-only. Every action that changes something calls this."""
    if read_only():
        raise InputError("This dashboard is read-only. Start your own with `depthcal serve` to do that.")


def _open_shown(sharing: Sharing, _store: str | None) -> Shown:
    return open_shown(sharing)


def _shown() -> Shown:
    return _LASTING.call(_open_shown, Sharing.from_environment(), os.environ.get("DEPTHCAL_STORE"))


def _runs_at(shown: Shown, _version: object) -> dict[str, tuple[RunInfo, Store]]:
    return shown.runs()


def _shown_runs() -> dict[str, tuple[RunInfo, Store]]:
    return memo(_runs_at, _shown(), _shown().version)


def store() -> Store:
    """Return the store in which this dashboard keeps new runs, jobs and uploads."""
    return _shown().working


def store_of(info: RunInfo) -> Store:
    """Return the store that holds a run."""
    if found := _shown_runs().get(info.run):
        return found[1]
    raise InputError(f"The run {info.run} has been deleted. Pick another.")


def can_change(info: RunInfo) -> bool:
    """Return whether the viewer may rename or delete a run, or start a job on it."""
    return not read_only() and store_of(info).path == store().path


def queue() -> Queue:
    """Return the queue of this dashboard's jobs."""
    require_writable()
    return Queue(store().path)


def live_model(of_run: RunInfo | None) -> LiveModel:
    """Return the process that answers typed questions, if need be in the way of a run."""
    from depthcal.dashboard.live_model import LiveModel

    require_writable()
    holder = store_of(of_run) if of_run else store()
    return _LASTING.call(LiveModel, holder)


def runs() -> list[RunInfo]:
    """Return every run that the viewer may see, the one last used first. Pages know runs only from here."""
    return [info for info, _ in _shown_runs().values()]


def labels() -> dict[str, str]:
    """Return every run's title by its id, in an order that does not move while a job runs."""
    return dict(sorted(titles(runs()).items(), key=lambda pair: in_reading_order(pair[1])))


def _take_snapshot(holder: Store, run: str, _stamp: str) -> Snapshot:
    return Snapshot(holder, run, defers_slow_work=True)


def snapshot(info: RunInfo) -> Snapshot:
    """Return a run with all that has been computed of it. It is read again only when it has changed."""
    return _SNAPSHOTS.call(_take_snapshot, store_of(info), info.run, info.stamp)


def _results_at(taken: Snapshot, _version: object) -> int:
    return taken.results.refresh()


def opened(info: RunInfo, settings: Settings | None = None) -> ViewedRun:
    """Return a run under these settings."""
    from depthcal.api.viewed import ViewedRun

    taken = snapshot(info)
    stored_results = taken.cache(large=False).call(_results_at, taken, taken.store.version)
    return replace(ViewedRun.of(taken, settings), stored_results=stored_results)
