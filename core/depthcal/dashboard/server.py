"""The server around the pages: who may reach it, and what it does when it starts."""

import secrets
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.types import ASGIApp
from streamlit.cli_util import open_browser

from depthcal.dashboard import announcing, guard, warming
from depthcal.dashboard.sharing import Sharing

_KEY = secrets.token_hex(16)


def _host() -> str:
    """Return where Streamlit listens. An empty host, its own default, means every interface."""
    return st.get_option("server.address") or ""


def _guarded(app: ASGIApp) -> ASGIApp:
    """Settle what is shared, before any request can arrive, and wrap the app in the guard for that."""
    sharing = Sharing.from_environment(_host())
    Sharing.put_in_environment(sharing.share, sharing.read_only)
    if not sharing.is_shared:
        return guard.RequireLoopback(app)
    st.set_option("client.showErrorDetails", "none")  # a traceback would name files of this machine
    return guard.RequireKey(app, _KEY) if sharing.needs_key else app


MIDDLEWARE = [Middleware(_guarded)]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Print the address, open a browser at it, and start to read the first run."""
    sharing, port = Sharing.from_environment(), st.get_option("server.port")
    key = _KEY if sharing.needs_key else None
    announcing.announce(_host(), port, key, sharing)
    threading.Thread(target=warming.warm, daemon=True).start()
    if not st.get_option("server.headless"):  # Streamlit itself opens no browser for an `st.App`
        address = announcing.own_address(_host(), port, key)
        threading.Thread(target=open_browser, args=(address,), daemon=True).start()
    yield
