"""While the first browser loads Streamlit, the server imports its libraries and reads the first run."""

import threading
from contextlib import suppress
from importlib import import_module

from depthcal.records.errors import DepthcalError

_IMPORTING = threading.Lock()


def import_what_pages_need() -> None:
    """Import under a lock, so that no thread sees a module that another has only begun to import."""
    with _IMPORTING:
        import_module("depthcal.dashboard.sidebar")
        import_module("depthcal.dashboard.frame")


def warm() -> None:
    """Import the libraries, and draw the picture that the first visitor will see."""
    import_what_pages_need()
    from depthcal.dashboard import cache

    with suppress(DepthcalError):  # the page will say what is wrong
        for info in [info for info in cache.runs() if info.items][:1]:
            cache.first_chart(cache.opened(info)).figure.to_json()
