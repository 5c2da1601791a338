"""The little that only the browser can do or know: its address, its scroll position and its width."""

import json
import uuid
from importlib.resources import files

import streamlit as st

from depthcal.display import markup

_SCRIPT = files(__package__).joinpath("browser.js").read_text(encoding="utf-8")
_SCRIPT += markup.TEMPLATES.get_template("player.js").render()
_KEY = "dc-browser"


def is_narrow() -> bool:
    """Return whether the screen is as narrow as a phone's."""
    return bool(st.session_state.get(_KEY, {}).get("narrow"))


def connect() -> None:
    """Add the component through which the browser reports its width. Call it once on each page."""
    component = st.components.v2.component("depthcal_browser", js=_SCRIPT)
    component(key=_KEY, data={"narrow": is_narrow()}, on_narrow_change=lambda: None)


def _execute(statement: str) -> None:
    """Run a script in the browser, once. Streamlit runs it again whenever it redraws the element."""
    name = f"dc_{uuid.uuid4().hex}"
    script = f"<script class='dc-script'>if (!window.{name}) {{ window.{name} = true; {statement} }}</script>"
    st.html(script, unsafe_allow_javascript=True)


def show_address(query: str) -> None:
    """Put an encoded query into the address bar. Streamlit's own way adds to the history, and traps Back."""
    _execute(
        f"history.replaceState(history.state, '', location.pathname + {json.dumps(query and f'?{query}')})"
    )


def scroll_to_top() -> None:
    """Scroll to the top, as when a new page opens."""
    _execute("document.querySelector('[data-testid=stMain]').scrollTo(0, 0)")
