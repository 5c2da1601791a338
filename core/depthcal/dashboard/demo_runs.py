"""The demo's runs side by side. Their models tell different stories, and Home draws one at a time."""

import pandas as pd
import streamlit as st

from depthcal.api import methods, tables
from depthcal.dashboard import cache, show, url
from depthcal.display import columns
from depthcal.display.sentences import runs, verdict
from depthcal.records.runs import Kind, RunInfo
from depthcal.store import demo


def _row(info: RunInfo) -> dict[str, str]:
    run = cache.opened(info)
    literal = tables.as_the_paper_reads(run)
    found = methods.method_summary.stored(run)
    return {
        "Run": cache.labels()[info.run],
        "Is a middle layer better calibrated?": runs.best_calibrated_in_brief(
            tables.mean_by_layer(literal), tables.best_calibrated_layer(literal)
        ),
        "What does looking inside gain?": verdict.layers_in_brief(found.verdict) if found else "Not compared",
    }


def _demo_around(shown: RunInfo) -> list[RunInfo]:
    """Return the demo's multiple-choice runs that the store holds.

    Empty if the run shown is not the demo's.
    """
    ids = cache.memo(demo.run_ids)
    in_store = {info.run: info for info in cache.runs() if info.kind is Kind.CHOICE}
    return [in_store[run] for run in ids if run in in_store] if shown.run in ids else []


def offer_others(shown: RunInfo) -> None:
    """Draw on a run of the demo: a button that shows this page for each of the others."""
    if others := [info.run for info in _demo_around(shown) if info.run != shown.run]:
        with st.container(horizontal=True):
            for run in others:
                st.button(f"Show {cache.labels()[run]}", on_click=url.put, args=("run", run))


def side_by_side(shown: RunInfo) -> None:
    """Show what each run of the demo finds, if the run shown is one of them."""
    infos = _demo_around(shown)
    if len(infos) < 2:
        return
    show.section(
        "Is it the same on other models?",
        "These are the demo's runs on all their questions. The middle layer is read as the paper reads it, "
        "through the raw lens. The gain is against the best method that reads the last layer alone.",
    )
    table = pd.DataFrame(map(_row, infos))
    show.bare_table(table, [columns.text(key, key) for key in table])
    offer_others(shown)
