"""What surrounds a page, or a part of one that reruns by itself. It imports no pandas."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib.resources import files
from typing import ParamSpec

import streamlit as st

from depthcal.dashboard import browser, url
from depthcal.dashboard.page_state import NothingMoreError, explained
from depthcal.display import markup
from depthcal.records.errors import DepthcalError

Arguments = ParamSpec("Arguments")

_LOGO = files(__package__).joinpath("logo.svg").read_text(encoding="utf-8")
_STYLE = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
_STYLE += "".join(map(markup.render, ("table.css", "story.css")))
ICON = re.sub(r"<text.*</text>", "", _LOGO).replace("150", "30")


@contextmanager
def _ending_well() -> Iterator[None]:
    """Turn a DepthcalError into a message, and put the page's settings into the address bar."""
    try:
        yield
    except NothingMoreError:
        pass
    except DepthcalError as error:
        from depthcal.dashboard import show

        show.note(error.message, kind="error")
    browser.show_address(url.query())


def page(name: str, draw: Callable[[], object]) -> None:
    """Run a page."""
    st.logo(_LOGO, size="large")
    st.html(f"<style>{_STYLE}</style>")
    browser.connect()
    url.begin(name)
    explained().clear()
    with _ending_well():
        draw()


def _on_its_own(draw: Callable[[], None], known: set[str]) -> None:
    """Draw a part of a page, which explains only the terms that the page has not explained above it."""
    explained().intersection_update(known)
    with _ending_well():
        draw()


def fragment(draw: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Decorate a part of a page, so that its widgets redraw it alone."""

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        st.fragment(_on_its_own)(lambda: draw(*arguments, **keywords), set(explained()))

    return drawn


def dialog(title: str, draw: Callable[[], None], on_close: Callable[[], None]) -> None:
    """Draw a window above the page, which Escape or its cross closes."""
    st.dialog(title, width="large", on_dismiss=on_close)(_on_its_own)(draw, set(explained()))
