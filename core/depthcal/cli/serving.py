"""Start the dashboard."""

import os
import socket
import sys
from typing import Annotated

from typer import Option

from depthcal import shipped
from depthcal.cli import options as o


def _addresses(host: str) -> list[str]:
    """The addresses at which others reach a server that listens on `host`."""
    if host not in ("0.0.0.0", "::"):
        return [f"[{host}]" if ":" in host else host]
    import psutil

    every = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
    found = [entry.address for entry in every if entry.family == socket.AF_INET]
    return [address for address in found if not address.startswith("127.")] or found


def serve(
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 8501, or the next free one.")] = None,
    host: Annotated[str, Option(help="0.0.0.0 shares it with your network.")] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Open a browser.")] = True,
    read_only: Annotated[
        bool | None,
        Option(
            "--read-only/--writable",
            help="No jobs, live questions, uploads or deletes. The default on any host but loopback.",
        ),
    ] = None,
    store: o.Store = None,
) -> None:
    """Open the dashboard.

    Example, for a class: depthcal serve --host 0.0.0.0
    """
    from depthcal.jobs.dashboard import free_port
    from depthcal.store.demo import open_store

    os.environ["DEPTHCAL_STORE"] = str(open_store(store).path)
    if read_only is not None:
        os.environ["DEPTHCAL_READ_ONLY"] = str(int(read_only))
    port = free_port(host, port)
    print(
        "depthcal is at",
        " and ".join(f"http://{address}:{port}" for address in _addresses(host)),
        "(Ctrl-C stops it)",
        flush=True,
    )
    from streamlit.web import cli

    settings = {
        "server.address": host,
        "server.port": port,
        "server.headless": not browser,
        "logger.hideWelcomeMessage": True,
    }
    sys.argv = [
        "streamlit",
        "run",
        str(shipped.APP),
        *(f"--{name}={value}" for name, value in settings.items()),
    ]
    cli.main()
