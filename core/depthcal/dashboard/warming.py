"""A cold start. Home's first picture comes first, and the libraries that compute are imported after it."""

import threading
from contextlib import suppress
from importlib import import_module

from depthcal.dashboard import opening
from depthcal.records.errors import DepthcalError

_IMPORTING = threading.Lock()


def import_what_pages_need() -> None:
    """Import under a lock, so that no thread sees a module that another has only begun to import."""
    with _IMPORTING:
        import_module("depthcal.dashboard.sidebar")


def warm() -> None:
    """Read the picture that the first visitor will see, while their browser loads Streamlit."""
    with suppress(DepthcalError):  # the page will say what is wrong
        opening.ready_made()
