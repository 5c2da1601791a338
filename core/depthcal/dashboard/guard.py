"""ASGI middleware that decides which requests reach Streamlit: pages, websocket, downloads and uploads."""

import html
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from depthcal.dashboard.sharing import KEY_PARAMETER, is_loopback
from depthcal.records.commands import as_flag
from depthcal.records.errors import setting, worded

_PAGE = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>depthcal</title><body style="font: 1.1rem/1.5 sans-serif; max-width: 34rem; margin: 15vh auto;
padding: 0 1rem"><h1>{title}</h1><p>{advice}</p></body></html>"""


async def _refuse(title: str, advice: str, scope: Scope, receive: Receive, send: Send) -> None:
    page = _PAGE.format(title=title, advice=html.escape(worded(advice, as_flag)))
    refusal = HTMLResponse(page, 403, {"Cache-Control": "no-store"})
    await (refusal if scope["type"] == "http" else WebSocketClose())(scope, receive, send)


class RequireKey:
    """Serve only requests that carry the key, in their address or in the cookie that this then sets."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key

    def _is_key(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self._key.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or refuse it."""
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        cookie = f"depthcal-key-{scope['server'][1]}"  # a browser sends a host's cookies to all its ports

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Set-Cookie", f"{cookie}={self._key}; Path=/; HttpOnly; SameSite=Lax")
                headers["Cache-Control"] = "no-store"
            await send(message)

        if self._is_key(request.query_params.get(KEY_PARAMETER, "")):
            await self._app(scope, receive, send_with_cookie)
        elif self._is_key(request.cookies.get(cookie, "")):
            await self._app(scope, receive, send)
        else:
            advice = (
                f"Open the whole address that depthcal printed, which ends in ?{KEY_PARAMETER}=…, or scan "
                "its QR code. Whoever started the dashboard can give it to you. The key changes each time "
                "the dashboard starts, and your browser must accept a cookie to keep it."
            )
            await _refuse("This dashboard needs a key", advice, scope, receive, send)


class RequireLoopback:
    """Serve only requests that were addressed to loopback and arrived there.

    A web page can point its own name at 127.0.0.1 (DNS rebinding), but its requests still carry that name.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or refuse it."""
        if scope["type"] == "lifespan" or (
            is_loopback(_named_host(scope)) and is_loopback(scope["server"][0])
        ):
            await self._app(scope, receive, send)
            return
        advice = (
            "Open it at 127.0.0.1 or localhost. To reach it under another name, such as through a tunnel or "
            f"a proxy, start it with depthcal serve {setting('share', 'all')} and use the key that it prints."
        )
        await _refuse("This dashboard is not shared", advice, scope, receive, send)


def _named_host(scope: Scope) -> str:
    """Return the Host header without its port, and without the brackets of an IPv6 address."""
    host = HTTPConnection(scope).headers.get("host", "")
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
