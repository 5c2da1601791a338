"""The top of Home, which is sent before pandas and SciPy are imported."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from depthcal.api import first_picture
from depthcal.dashboard import cache, url
from depthcal.display import markup
from depthcal.display.story import question
from depthcal.display.story.step import LEAD, TITLE, Step
from depthcal.records.runs import RunInfo
from depthcal.store import demo

_CHANGE_THE_EXAMPLE = ("languages", "subjects", "readout", "confidence", "match")


def html(info: RunInfo, first: Step) -> str:
    """Return the story's first step, under the name of its run."""
    is_picked = cache.memo(demo.run_ids)[:1] == [info.run]
    return markup.render("story/run.html", title=cache.labels()[info.run], is_picked=is_picked) + first.html()


def ready_made(run: str = "") -> str | None:
    """Return `html` if the store holds the first picture of this run, or by default of the one last used."""
    for info in [info for info in cache.runs() if info.items and run in ("", info.run)][:1]:
        if quoted := first_picture.get(cache.snapshot(info)):
            return html(info, question.step(quoted))
    return None


def draw() -> DeltaGenerator:
    """Draw the title, and the first step if it is ready. Returns the place of that step."""
    st.title(TITLE, anchor=False)
    st.html(markup.render("story/lead.html", lead=LEAD))
    st.sidebar.empty()  # so that the picture does not move when the sidebar is filled
    place = st.empty()
    if not any(map(url.get, _CHANGE_THE_EXAMPLE)) and (first := ready_made(url.get("run"))):
        place.html(first)
    return place
