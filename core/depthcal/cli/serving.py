"""Start the dashboard."""

import os
import sys
from typing import Annotated

from typer import Option

from depthcal.cli import options as o
from depthcal.records import shipped


def serve(
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 8501, or the next free one.")] = None,
    host: Annotated[str, Option(help="0.0.0.0 shows the demo to your network.")] = "127.0.0.1",
    share: Annotated[
        str | None,
        Option(
            metavar="RUN,...|all",
            help="Show these runs beside the demo, to whoever has the key in the printed address. "
            "`demo` shares the demo alone, as any host but loopback does by default.",
        ),
    ] = None,
    browser: Annotated[bool, Option(help="Open a browser.")] = True,
    read_only: Annotated[
        bool | None,
        Option(
            "--read-only/--writable",
            help="No jobs, live questions, uploads or deletes. The default when the dashboard is shared.",
        ),
    ] = None,
    store: o.Store = None,
) -> None:
    """Open the dashboard.

    Example, for a class: depthcal serve --host 0.0.0.0
    """
    from depthcal.api.serving import free_port
    from depthcal.dashboard import shown
    from depthcal.dashboard.sharing import Sharing
    from depthcal.store import Store

    own = Store(store)
    os.environ["DEPTHCAL_STORE"] = str(own.path)
    names = [] if share is None else [name.strip() for name in share.split(",")]
    Sharing.put_in_environment(shown.resolve_share(names, own), read_only)
    port = free_port(host, port)
    shown.open_shown(Sharing.from_environment(host))  # so that a failure is told here, and not to a visitor
    from streamlit.web import cli

    settings = {"server.address": host, "server.port": port, "server.headless": not browser}
    sys.argv = [
        "streamlit",
        "run",
        str(shipped.APP),
        *(f"--{name}={value}" for name, value in settings.items()),
    ]
    cli.main()
