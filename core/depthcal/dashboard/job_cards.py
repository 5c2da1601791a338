"""The jobs of the queue, a card each."""

import shlex

import streamlit as st

from depthcal.dashboard import cache, show
from depthcal.dashboard.job_queue import ACTIVE, Job
from depthcal.display.sentences.words import duration


def _job(job: Job) -> None:
    about, actions = st.columns([5, 2], vertical_alignment="center")
    with about:
        show.text(f"{job.title}: {job.status}")
        if job.status == "running":
            done, total, left = job.progress.done, job.progress.total, job.progress.left
            said = f"{done:,} of {total:,} · {job.progress.speed}" if total else "Loading"
            st.progress(done / total if total else 0.0, said + (f" · {duration(left)} left" if left else ""))
        if job.progress.notices:
            show.note(*job.progress.notices)
        if job.cause:
            show.note(job.cause, kind="error")
        show.small(f"`{shlex.join(['depthcal', *job.arguments])}`")
    with actions, st.container(horizontal=True, horizontal_alignment="right"):
        if job.status in ACTIVE:
            st.button("Cancel", key=f"cancel-{job.id}", on_click=lambda: cache.queue().cancel(job))
            return
        if job.progress.run in cache.labels():
            link = {"run": job.progress.run}
            st.page_link(
                "pages/overview.py", label="See the result", icon=":material/table_chart:", query_params=link
            )
        if job.status != "done":
            st.button("Resume", key=f"resume-{job.id}", on_click=lambda: cache.queue().resume(job))
        st.button("Dismiss", key=f"dismiss-{job.id}", on_click=lambda: cache.queue().dismiss(job))


@st.fragment(run_every=1.5)
def draw() -> None:
    """Draw the cards. They refresh themselves, and the whole page when a job changes its status."""
    found = cache.queue().jobs()
    statuses = [(job.id, job.status) for job in found]
    before, st.session_state["statuses"] = st.session_state.get("statuses", statuses), statuses
    if before != statuses:
        st.rerun()
    if found:
        show.section(
            "Jobs",
            "Jobs run one after another, and go on when this tab is closed. The other pages show what "
            "is measured so far.",
        )
    for job in reversed(found):
        with st.container(border=True):
            _job(job)
