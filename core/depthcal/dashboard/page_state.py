"""What the parts of a page share while it is drawn."""

import streamlit as st


class NothingMoreError(Exception):
    """Ends a page early, when there is nothing more to show."""


def explained() -> set[str]:
    """Return the terms that this page has explained so far."""
    return st.session_state.setdefault("explained", set())
