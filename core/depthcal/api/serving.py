"""A dashboard that Python starts. It ends with the program that started it."""

import atexit
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from depthcal.records.errors import DepthcalError, InputError, setting

FIRST_PORT = 8501
_LOOPBACK = "127.0.0.1"
_PATIENCE = 120.0  # seconds
_STARTED: dict[Path, tuple[subprocess.Popen[bytes], int]] = {}


def free_port(host: str, wanted: int | None = None) -> int:
    """Return the wanted port if it is free, or by default the first free one from 8501."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 50):
        try:
            with socket.create_server((host, port), family=family):
                return port
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    raise InputError(
        f"Cannot serve on {host}, port {port}: {cause}. Choose another {setting('port')} or "
        f"{setting('host')}."
    )


def _wait_until_it_listens(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((_LOOPBACK, port)) == 0:
                return
        time.sleep(0.1)
    process.kill()
    raise DepthcalError("The dashboard did not start. Run `depthcal serve` in a terminal to see why.")


def address_of(store: Path) -> str:
    """Return where this program's dashboard of a store is. The first call starts it."""
    if store not in _STARTED or _STARTED[store][0].poll() is not None:
        port = free_port(_LOOPBACK)
        command = [
            sys.executable,
            "-m",
            "depthcal",
            "serve",
            "--no-browser",
            f"--port={port}",
            f"--store={store}",
        ]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        atexit.register(process.kill)
        _wait_until_it_listens(process, port)
        _STARTED[store] = process, port
    return f"http://{_LOOPBACK}:{_STARTED[store][1]}"
