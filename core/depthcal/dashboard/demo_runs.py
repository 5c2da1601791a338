"""The demo's runs side by side. Their models tell different stories, and Home draws one at a time."""

import pandas as pd
import streamlit as st

from depthcal.dashboard import cache, show, url
from depthcal.records.runs import Kind, RunInfo
from depthcal.reports import columns
from depthcal.run import opening
from depthcal.sentences import runs, verdict
from depthcal.store import demo


def _row(info: RunInfo) -> dict[str, str]:
    run = cache.opened(info)
    literal = run.scores.as_the_paper_reads()
    found = opening.headline(run.methods())
    return {
        "Run": cache.labels()[info.run],
        "Is a middle layer better calibrated?": runs.best_calibrated_in_brief(
            literal.mean_by_layer(), literal.best_calibrated_layer()
        ),
        "What does looking inside gain?": verdict.layers_in_brief(found.verdict) if found else "Not compared",
    }


def side_by_side(shown: RunInfo) -> None:
    """If the run that is shown is one of the demo's: what each of them finds, and the way to the others."""
    ids = cache.memo("demo runs", demo.run_ids)
    in_store = {info.run: info for info in cache.runs() if info.kind is Kind.CHOICE}
    infos = [in_store[run] for run in ids if run in in_store]
    others = [info for info in infos if info.run != shown.run]
    if shown.run not in ids or not others:
        return
    show.section(
        "Is it the same on other models?",
        "These are the demo's runs on all their questions. The middle layer is read as the paper reads it, "
        "through the raw lens. The gain is against the best method that reads the last layer alone.",
    )
    table = pd.DataFrame(map(_row, infos))
    show.bare_table(table, [columns.text(key, key) for key in table])
    with st.container(horizontal=True):
        for info in others:
            st.button(f"Show {cache.labels()[info.run]}", on_click=url.put, args=("run", info.run))
