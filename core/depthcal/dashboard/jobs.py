"""Offer to compute, as a job, what a page cannot wait for."""

import streamlit as st

from depthcal import commands
from depthcal.dashboard import cache, show
from depthcal.jobs.queue import ACTIVE
from depthcal.records.runs import RunInfo
from depthcal.records.views import DEFAULT_FITTING, Fitting, View
from depthcal.run.provenance import changed_settings


def offer(
    label: str, info: RunInfo, view: View, fitting: Fitting = DEFAULT_FITTING, **wanted: object
) -> None:
    """A button that starts `depthcal precompute`, and then waits for it. `wanted` says what it computes."""
    if cache.read_only():
        show.small("This dashboard is read-only, so it cannot compute that.")
        return
    arguments = commands.arguments(
        "precompute", info.run, settings=changed_settings(info, view, fitting) | wanted
    )

    def is_running() -> bool:
        return any(job.arguments == arguments and job.status in ACTIVE for job in cache.queue().jobs())

    @st.fragment(run_every=2)
    def wait() -> None:
        if not is_running():
            st.rerun()
        show.small("Computing, as a job. The page updates when it is done.")

    if is_running():
        wait()
    elif st.button(label, icon=":material/play_arrow:"):
        cache.queue().submit(f"Results for {info.title}", arguments)
        st.rerun()
