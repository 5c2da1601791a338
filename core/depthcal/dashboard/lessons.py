"""The lessons on the Learn page. They run in the browser, and show just what their download holds."""

from importlib.resources import files

import streamlit as st

from depthcal.api.exports import lessons, writing
from depthcal.api.exports.settings import Export
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import cache
from depthcal.display.lessons import SCRIPT, STYLE
from depthcal.records.hashing import JsonObject

_SCRIPT = SCRIPT + files(__package__).joinpath("lessons.js").read_text(encoding="utf-8")
_STYLE = STYLE + ".course { --chrome: 18rem; }"  # the height of the page above and below the picture


def _content_of(run: ViewedRun, export: Export) -> JsonObject:
    return lessons.content(writing.within_scope(run, export), export)


def content(run: ViewedRun | None, *, text: bool | None) -> JsonObject:
    """Return the lessons' content for a run, or else for the demo. It is cached for all viewers."""
    if run is None:
        return cache.memo(lessons.demo_content)
    return cache.memo(_content_of, run, Export(format="lessons", text=text))


def embed(shown: JsonObject, lesson: str) -> None:
    """Draw the lessons. They open at the lesson of this number, or else where the reader left them."""
    component = st.components.v2.component("depthcal_lessons", js=_SCRIPT, css=_STYLE)
    component(key="dc-lessons", data={"content": shown, "lesson": lesson})
