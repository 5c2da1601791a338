"""What surrounds a page, or a part of one that reruns by itself."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib.resources import files
from typing import ParamSpec

import streamlit as st

from depthcal.dashboard import browser, show, url
from depthcal.display import markup
from depthcal.records.errors import DepthcalError

Arguments = ParamSpec("Arguments")

_LOGO = files(__package__).joinpath("logo.svg").read_text(encoding="utf-8")
_STYLE = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
_STYLE += markup.TEMPLATES.get_template("table.css").render()
ICON = re.sub(r"<text.*</text>", "", _LOGO).replace("150", "30")


@contextmanager
def _ending_well() -> Iterator[None]:
    """Turn a DepthcalError into a message, and put the page's settings into the address bar."""
    try:
        yield
    except show.NothingMoreError:
        pass
    except DepthcalError as error:
        show.note(error.message, kind="error")
    browser.show_address(url.query())


def page(name: str, draw: Callable[[], object]) -> None:
    """Run a page."""
    st.logo(_LOGO, size="large")
    st.html(f"<style>{_STYLE}</style>")
    browser.connect()
    url.begin(name)
    show.explained().clear()
    with _ending_well():
        draw()


def _on_its_own(draw: Callable[[], None], known: set[str]) -> None:
    """Draw a part of a page, which explains only the terms that the page has not explained above it."""
    show.explained().intersection_update(known)
    with _ending_well():
        draw()


def fragment(draw: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Decorate a part of a page, so that its widgets redraw it alone."""

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        st.fragment(_on_its_own)(lambda: draw(*arguments, **keywords), set(show.explained()))

    return drawn


def dialog(title: str, draw: Callable[[], None], on_close: Callable[[], None]) -> None:
    """Draw a window above the page, which Escape or its cross closes."""
    st.dialog(title, width="large", on_dismiss=on_close)(_on_its_own)(draw, set(show.explained()))
