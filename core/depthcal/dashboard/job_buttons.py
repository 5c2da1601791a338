"""What a page cannot wait for: a result that a job computes, or the engine's installation."""

import streamlit as st

from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import cache, show
from depthcal.dashboard.job_queue import ACTIVE
from depthcal.models import installing
from depthcal.models.base import no_engine
from depthcal.records import commands


def offer(label: str, run: ViewedRun, **wanted: object) -> None:
    """Draw a button that starts `depthcal precompute`, and then waits. `wanted` says what it computes."""
    if not cache.can_change(run.info):
        show.small("This run is read-only here, so the dashboard cannot compute that.")
        return
    settings = run.with_settings(bins=None, binning=None).changed_settings
    arguments = commands.arguments("precompute", run.id, settings=settings | wanted)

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
        cache.queue().submit(f"Results for {run.info.title}", arguments)
        st.rerun()


def show_missing_engine() -> None:
    """Say why no model can run here. While the engine is being installed, this follows its progress."""

    @st.fragment(run_every=2)
    def follow() -> None:
        state = installing.state()
        if state is None or not state.is_running:
            st.rerun()
        show.note(no_engine())

    state = installing.state()
    if state and state.is_running:
        follow()
    else:
        show.note(no_engine(), kind="error" if state else "")
