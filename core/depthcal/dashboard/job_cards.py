"""The jobs of the queue, a card each. Of those that have ended, only the latest is in sight."""

import shlex
from collections.abc import Sequence

import streamlit as st

from depthcal.dashboard import cache, show
from depthcal.dashboard.job_queue import ACTIVE, Job
from depthcal.display.sentences.words import counted, duration

_UNDER_WAY = "Measuring "  # starts the notice that names the machine, which is untrue of an ended job


def _active(job: Job) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        show.text(f"{job.title}: {job.status}")
        st.button("Cancel", key=f"cancel-{job.id}", on_click=lambda: cache.queue().cancel(job))
    if job.status == "running":
        done, total, left = job.progress.done, job.progress.total, job.progress.left
        said = f"{done:,} of {total:,} · {job.progress.speed}" if total else "Loading"
        st.progress(done / total if total else 0.0, said + (f" · {duration(left)} left" if left else ""))
        show.small(" ".join([*job.progress.notices, "It goes on when this tab is closed."]))


def _outcome(job: Job, items: int) -> str:
    """Say what the store holds of an ended job's run. Other jobs than measuring have no run."""
    if job.arguments[:1] != ["run"]:
        return ""
    if not items:
        return "Nothing was stored."
    holds = f"The run holds {counted(items, 'measured question')}."
    return holds if job.status == "done" else f"{holds} They are kept, and Resume measures only the rest."


def _ended(job: Job) -> None:
    items = next((info.items for info in cache.runs() if info.run == job.progress.run), 0)
    about, actions = st.columns([3, 2], vertical_alignment="center")
    with about:
        show.text(f"{job.title}: {job.status}. {_outcome(job, items)}")
    with actions, st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        if items:
            link = {"run": job.progress.run}
            st.page_link(
                "pages/overview.py", label="See the result", icon=":material/table_chart:", query_params=link
            )
        if job.status != "done":
            st.button("Resume", key=f"resume-{job.id}", on_click=lambda: cache.queue().resume(job))
        st.button("Dismiss", key=f"dismiss-{job.id}", on_click=lambda: cache.queue().dismiss(job))
    if job.cause:
        show.note(job.cause, kind="error")
    notices = [notice for notice in job.progress.notices if not notice.startswith(_UNDER_WAY)]
    show.folded(
        f"Its command, and {counted(len(notices), 'notice')}" if notices else "Its command",
        notices,
        code=[shlex.join(["depthcal", *job.arguments])],
        kind="warning" if notices else "",
    )


def _cards(jobs: Sequence[Job]) -> None:
    for job in jobs:
        with st.container(border=True):
            (_active if job.status in ACTIVE else _ended)(job)


def _earlier(jobs: Sequence[Job]) -> None:
    """Fold ended jobs into one line, which counts those that did not finish."""

    def dismiss_all() -> None:
        for job in jobs:
            cache.queue().dismiss(job)

    unfinished = sum(job.status != "done" for job in jobs)
    line = counted(len(jobs), "earlier job") + (f", {unfinished} unfinished" if unfinished else "")
    with st.expander(line):
        _cards(jobs)
        st.button("Dismiss these", on_click=dismiss_all)


@st.fragment(run_every=1.5)
def draw() -> None:
    """Draw the cards. They refresh themselves, and the whole page when a job changes its status."""
    found = cache.queue().jobs()
    statuses = [(job.id, job.status) for job in found]
    before, st.session_state["statuses"] = st.session_state.get("statuses", statuses), statuses
    if before != statuses:
        st.rerun()
    active = [job for job in found if job.status in ACTIVE]
    ended = [job for job in reversed(found) if job.status not in ACTIVE]
    _cards([*active, *ended[:1]])
    if ended[1:]:
        _earlier(ended[1:])
