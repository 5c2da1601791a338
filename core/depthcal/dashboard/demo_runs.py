"""The way from one run of the demo to the others, whose models tell different stories."""

import re
from collections.abc import Iterable

import streamlit as st

from depthcal.api import story
from depthcal.dashboard import cache, url
from depthcal.records.runs import Kind, RunInfo
from depthcal.store import demo


def _demo_around(shown: RunInfo) -> list[RunInfo]:
    """Return the demo's multiple-choice runs without thinking that the store holds.

    Empty if the run shown is not the demo's.
    """
    ids = cache.memo(demo.run_ids)
    in_store = {info.run: info for info in cache.runs() if info.kind is Kind.CHOICE and not info.think}
    return [in_store[run] for run in ids if run in in_store] if shown.run in ids else []


def _label(run: str) -> str:
    """Return a run's title for a button, which would read a name that the user gave it as Markdown."""
    return re.sub(r"[\\`*_\[\]<>$~:]", r"\\\g<0>", cache.labels()[run])


def offer_others(shown: RunInfo) -> None:
    """Draw on a run of the demo: a button that shows this page for each of the others."""
    if others := [info.run for info in _demo_around(shown) if info.run != shown.run]:
        with st.container(horizontal=True):
            for run in others:
                st.button(f"Show {_label(run)}", on_click=url.put, args=("run", run))


def _offer(label: str, infos: Iterable[RunInfo]) -> None:
    """Draw a link to the story of each of these runs."""
    if runs := [info.run for info in infos]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(label)
            for run in runs:
                if st.button(_label(run), key=f"story-{run}"):
                    url.forget("languages", "subjects", "fit_on")
                    url.put("run", run)
                    st.rerun()


def offer_other_outcomes(shown: RunInfo) -> None:
    """Draw on a run of the demo: the runs without the paper's effect and, if it is one, those with it."""
    depths = [(info, story.findings(cache.opened(info)).depth) for info in _demo_around(shown)]
    present = [info for info, depth in depths if depth and depth.better]
    absent = [info for info, depth in depths if depth and not depth.better]
    _offer("No better middle layer shows in", (info for info in absent if info != shown))
    if shown not in present:
        _offer("One does show in", present)
