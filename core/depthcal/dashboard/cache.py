"""The store and everything computed from it, cached for all viewers."""

import os
import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

import streamlit as st

from depthcal import charts
from depthcal.errors import InputError
from depthcal.jobs.live import LiveModel
from depthcal.jobs.queue import Queue
from depthcal.records.runs import RunInfo
from depthcal.records.views import View
from depthcal.run import Run, opening
from depthcal.run.figures import Chart
from depthcal.run.memo import Memo
from depthcal.run.stored import StoredRun
from depthcal.run.viewed import ViewedRun
from depthcal.sentences.titles import titles
from depthcal.store import Store, demo

T = TypeVar("T")
_MOST_OPEN_RUNS = 12
_LASTING, _RECENT = Memo(1000), Memo(100)
_OPEN_RUNS: dict[Hashable, StoredRun] = {}
_OPENING = threading.Lock()


def read_only() -> bool:
    """As `serve` was told; otherwise true on any address but loopback."""
    if told := os.environ.get("DEPTHCAL_READ_ONLY"):
        return told != "0"
    address = st.get_option("server.address") or ""
    return not (address in ("localhost", "::1") or address.startswith("127."))


def require_writable() -> None:
    """Every action that changes something calls this, whatever the page shows."""
    if read_only():
        raise InputError("This dashboard is read-only. Start your own with `depthcal serve` to do that.")


def store() -> Store:
    """The store that `depthcal serve` was given."""
    path = os.environ.get("DEPTHCAL_STORE")
    return _LASTING(("store", path), partial(demo.open_store, path))


def queue() -> Queue:
    """Its jobs."""
    require_writable()
    return Queue(store().path)


def live_model() -> LiveModel:
    """The process that answers typed questions."""
    require_writable()
    return _LASTING(("live model", store().path), partial(LiveModel, store()))


def memo(key: Hashable, compute: Callable[[], T]) -> T:
    """For what belongs to no run. The result is shared between viewers, so it must not be changed."""
    return _RECENT((store().path, key), compute)


def runs() -> list[RunInfo]:
    """Every run, the one last used first."""
    return memo(("runs", store().version), store().runs)


def labels() -> dict[str, str]:
    """Every run's title by its id, in an order that does not move while a job runs."""
    return dict(sorted(titles(runs()).items(), key=lambda pair: pair[1]))


def stored(info: RunInfo) -> StoredRun:
    """A run with all that has been computed of it. It is read again only when it has changed."""
    key = store().path, info.run
    with _OPENING:
        run = _OPEN_RUNS.pop(key, None)
        if run is None or run.info.stamp != info.stamp:
            run = StoredRun(store(), info, computes=False)
        _OPEN_RUNS[key] = run
        if len(_OPEN_RUNS) > _MOST_OPEN_RUNS:
            del _OPEN_RUNS[next(iter(_OPEN_RUNS))]
    run.results_seen = memo(("results", info.run, store().version), run.results.count)
    return run


def opened(info: RunInfo, view: View | None = None) -> Run:
    """That run under a view."""
    run = stored(info)
    return Run(ViewedRun(run, view or run.plainest_view))


def first_picture(info: RunInfo, view: View) -> Chart:
    """Confidence against accuracy in each language. The run is read only if the store has not kept this."""
    run = stored(info)

    def draw() -> Chart:
        summary = opening.summary(run, view, lambda: opened(info, view).scores.summary())
        return Chart(charts.confidence_against_accuracy(summary), summary)

    return run.small(("first picture", view), draw)
