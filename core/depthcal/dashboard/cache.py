"""The store and everything computed from it, cached for all viewers."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import TypeVar

import streamlit as st

from depthcal.errors import InputError
from depthcal.jobs.live import LiveModel
from depthcal.jobs.queue import Queue
from depthcal.records.runs import RunInfo
from depthcal.run import Run
from depthcal.run.memo import Memo
from depthcal.store import Store, demo

T = TypeVar("T")
_MOST_OPEN_RUNS = 12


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


@st.cache_resource(show_spinner="Opening the store")
def _open(path: str | None) -> Store:
    return demo.open_store(path)


def store() -> Store:
    """The store that `depthcal serve` was given."""
    return _open(os.environ.get("DEPTHCAL_STORE"))


def queue() -> Queue:
    """Its jobs."""
    require_writable()
    return Queue(store().path)


@st.cache_resource(show_spinner=False)
def _live_model(path: str) -> LiveModel:
    return LiveModel(store())


def live_model() -> LiveModel:
    """The process that answers typed questions."""
    require_writable()
    return _live_model(str(store().path))


@st.cache_resource(show_spinner=False)
def _memo(path: str) -> Memo:
    return Memo(100)


def memo(key: Hashable, compute: Callable[[], T]) -> T:
    """For what belongs to no run. The result is shared between viewers, so it must not be changed."""
    return _memo(str(store().path))(key, compute)


def runs() -> list[RunInfo]:
    """Every run, the one last used first."""
    return memo(("runs", store().version), store().runs)


@st.cache_resource(show_spinner=False)
def _open_runs(path: str) -> tuple[dict[str, Run], threading.Lock]:
    return {}, threading.Lock()


def opened(info: RunInfo) -> Run:
    """A run with all that has been computed of it. It is read again only when it has changed."""
    held, lock = _open_runs(str(store().path))
    with lock:
        run = held.pop(info.run, None)
        if run is None or run.info.stamp != info.stamp:
            run = Run.of(store(), info, computes=False)
        held[info.run] = run
        if len(held) > _MOST_OPEN_RUNS:
            del held[next(iter(held))]
    stored = run.viewed.stored
    stored.results_seen = memo(("results", info.run, store().version), stored.results.count)
    return run


def labels(infos: list[RunInfo]) -> dict[str, str]:
    """A menu label per run id. Runs of one title are told apart by their id."""
    titles = [info.title for info in infos]
    return {
        info.run: info.title if titles.count(info.title) == 1 else f"{info.title} ({info.run[:6]})"
        for info in infos
    }
