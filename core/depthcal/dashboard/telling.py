"""A run's story on Home, from its first step on."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from depthcal.api import methods, story, tables
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import cache, demo_runs, opening, show, sidebar
from depthcal.display.sentences import health
from depthcal.display.sentences.words import counted
from depthcal.display.story.step import Link


def _address(run: ViewedRun) -> dict[str, str]:
    """Return the parameters with which another page opens this run under these settings."""
    return {"run": run.id} | {
        name: ",".join(part.replace(",", ";") for part in value) if isinstance(value, tuple) else str(value)
        for name, value in run.changed_settings.items()
    }


def _draw_links(run: ViewedRun, links: Sequence[Link]) -> None:
    with st.container(horizontal=True):
        for link in links:
            if link.page != "runs" or not cache.read_only():
                st.page_link(
                    f"pages/{link.page}.py",
                    label=f":primary[{link.label}]",
                    icon=":material/arrow_forward:",
                    query_params=_address(run) | link.parameters,
                )


def _draw_cautions(run: ViewedRun) -> None:
    """Draw a short line for the gravest reason to distrust the run, and one if settings were changed."""
    if findings := tables.findings(story.plainly_read(run)):
        line = f"⚠ {counted(len(findings), 'caution')}: {health.headline(findings[0])}."
        show.folded(line, [health.warning(finding) for finding in findings], kind="warning")
    if run.changed_settings:
        show.small("This follows the sidebar's changed settings.")


def tell(first_place: DeltaGenerator) -> None:
    """Draw the sidebar, and the picked run's story. `first_place` is that of its first step."""
    picked = sidebar.pick(fitting=True)
    run = picked.unread
    with st.spinner("Reading the layers"):
        summary = methods.method_summary.stored(run)
        question, trust, depth, advice, trying = story.steps(run, summary)
    first_place.html(opening.html(picked.info, question))
    _draw_links(run, question.links)
    cautions = st.container()
    for step in (trust, depth, advice, trying):
        st.html(step.html())
        if step is advice and summary is None and st.button("Compare them now", type="primary"):
            picked.fit()
            st.rerun()
        _draw_links(run, step.links)
        if step is depth:
            demo_runs.offer_other_outcomes(picked.info)
    with cautions:  # last, because they need the measurements
        _draw_cautions(run)
