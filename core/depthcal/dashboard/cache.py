"""The store and everything computed from it, cached for all viewers."""

import os
import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

from depthcal.api import opening
from depthcal.api.figures import Chart
from depthcal.api.run import Run
from depthcal.api.stored import StoredRun
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard.job_queue import Queue
from depthcal.dashboard.live_model import LiveModel
from depthcal.dashboard.sharing import Sharing
from depthcal.dashboard.shown import Shown, open_shown, without_paths
from depthcal.display import charts
from depthcal.display.sentences.titles import titles
from depthcal.records.caching import Memo
from depthcal.records.errors import InputError
from depthcal.records.runs import RunInfo
from depthcal.records.settings import View
from depthcal.store import Store

T = TypeVar("T")
_MOST_OPEN_RUNS = 12
_LASTING, _RECENT = Memo(1000), Memo(100)
_OPEN_RUNS: dict[Hashable, StoredRun] = {}
_OPENING = threading.Lock()


def read_only() -> bool:
    """Whether jobs, live questions, uploads, renames and deletes are refused."""
    return Sharing.from_environment().read_only


def is_shared() -> bool:
    """Whether the viewer may be someone other than the store's owner."""
    return Sharing.from_environment().is_shared


def for_viewer(text: str) -> str:
    """Return a message as the viewer may read it: a shared dashboard does not say where its stores are."""
    return without_paths(text) if is_shared() else text


def require_writable() -> None:
    """Every action that changes something calls this, whatever the page shows."""
    if read_only():
        raise InputError("This dashboard is read-only. Start your own with `depthcal serve` to do that.")


def _shown() -> Shown:
    sharing = Sharing.from_environment()
    return _LASTING(("shown", os.environ.get("DEPTHCAL_STORE"), sharing), partial(open_shown, sharing))


def _shown_runs() -> dict[str, tuple[RunInfo, Store]]:
    shown = _shown()
    return memo(("runs", shown, shown.version), shown.runs)


def store() -> Store:
    """Return the store in which this dashboard keeps new runs, jobs and uploads."""
    return _shown().working


def store_of(info: RunInfo) -> Store:
    """Return the store that holds a run."""
    if found := _shown_runs().get(info.run):
        return found[1]
    raise InputError(f"The run {info.run} has been deleted. Pick another.")


def can_change(info: RunInfo) -> bool:
    """Whether the viewer may rename or delete a run, or start a job on it."""
    return not read_only() and store_of(info).path == store().path


def queue() -> Queue:
    """Its jobs."""
    require_writable()
    return Queue(store().path)


def live_model(of_run: RunInfo | None) -> LiveModel:
    """Return the process that answers typed questions, if need be in the way of a run."""
    require_writable()
    holder = store_of(of_run) if of_run else store()
    return _LASTING(("live model", holder.path), partial(LiveModel, holder))


def memo(key: Hashable, compute: Callable[[], T]) -> T:
    """For what belongs to no run. The result is shared between viewers, so it must not be changed."""
    return _RECENT((store().path, key), compute)


def runs() -> list[RunInfo]:
    """Return every run that the viewer may see, the one last used first. Pages know runs only from here."""
    return [info for info, _ in _shown_runs().values()]


def labels() -> dict[str, str]:
    """Every run's title by its id, in an order that does not move while a job runs."""
    return dict(sorted(titles(runs()).items(), key=lambda pair: pair[1]))


def stored(info: RunInfo) -> StoredRun:
    """A run with all that has been computed of it. It is read again only when it has changed."""
    holder = store_of(info)
    key = holder.path, info.run
    with _OPENING:
        run = _OPEN_RUNS.pop(key, None)
        if run is None or run.info.stamp != info.stamp:
            run = StoredRun(holder, info, computes=False)
        _OPEN_RUNS[key] = run
        if len(_OPEN_RUNS) > _MOST_OPEN_RUNS:
            del _OPEN_RUNS[next(iter(_OPEN_RUNS))]
    run.results_seen = memo(("results", key, holder.version), run.results.count)
    return run


def opened(info: RunInfo, view: View | None = None) -> Run:
    """That run under a view."""
    run = stored(info)
    return Run(ViewedRun(run, view or run.default_view))


def first_picture(info: RunInfo, view: View) -> Chart:
    """Confidence against accuracy in each language. The run is read only if the store has not kept this."""
    run = stored(info)

    def draw() -> Chart:
        summary = opening.summary(run, view, lambda: opened(info, view).scores.summary())
        return Chart(charts.confidence_against_accuracy(summary), summary)

    return run.small(("first picture", view), draw)
