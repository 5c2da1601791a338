"""The store and everything computed from it, cached for all viewers."""

import os
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

import streamlit as st

from depthcal.errors import InputError
from depthcal.measure.jobs import Queue
from depthcal.measure.live import LiveModel
from depthcal.records import RunInfo, View
from depthcal.store import Store, demo, loading
from depthcal.trajectories import Trajectories

T = TypeVar("T")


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
    return _open(os.environ.get("DEPTHCAL_STORE"))


def queue() -> Queue:
    require_writable()
    return Queue(store().path)


@st.cache_resource(show_spinner=False)
def _live_model(path: str) -> LiveModel:
    return LiveModel(store())


def live_model() -> LiveModel:
    require_writable()
    return _live_model(str(store().path))


@st.cache_resource(max_entries=400, show_spinner=False)
def _small(key: Hashable, _compute: Callable[[], Any]) -> Any:
    return _compute()


@st.cache_resource(max_entries=6, show_spinner="Working")
def _large(key: Hashable, _compute: Callable[[], Any]) -> Any:
    return _compute()


def memo(key: Hashable, compute: Callable[[], T], *, large: bool = False) -> T:
    """The result is shared between viewers, so it must not be changed."""
    return (_large if large else _small)(repr((str(store().path), key)), compute)


def _version() -> object:
    """Changes with every write, and costs no connection."""
    with suppress(OSError):
        found = store().path.stat()
        return found.st_mtime_ns, found.st_size
    return None


def runs() -> list[RunInfo]:
    return memo(("runs", _version()), store().runs)


def cached_results(info: RunInfo) -> int:
    """How many slow results a run has. It grows when a job finishes."""
    return memo(("results", info.run, _version()), lambda: store().count_results(info.run))


def is_large(info: RunInfo) -> bool:
    return info.items * info.layers > 500_000


def trajectories(info: RunInfo, view: View) -> Trajectories:
    return memo(
        ("run", info.run, info.stamp, view), lambda: loading.load(store(), info, view), large=is_large(info)
    )


def labels(infos: list[RunInfo]) -> dict[str, str]:
    """A menu label per run id. Runs of one title are told apart by their id."""
    titles = [info.title for info in infos]
    return {info.run: info.title + f" ({info.run[:6]})" * (titles.count(info.title) > 1) for info in infos}
