"""A real dashboard in a real Chromium, for the browser tests, the screenshots and the benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_DRAWN = """() => document.querySelector('h1')
    && document.querySelector('[data-test-script-state=notRunning]')
    && !document.querySelector('[data-testid=stSkeleton]')
    && [...document.querySelectorAll('[data-testid=stPlotlyChart]')]
        .every(e => e.querySelector('.main-svg'))"""


@contextmanager
def serving(store, *flags, command=(sys.executable, "-m", "depthcal"), **settings):
    """The server's address, and its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    arguments = [*command, "--no-browser", "--port", str(port), "--store", str(store), *flags]
    with subprocess.Popen(
        arguments, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=subprocess.DEVNULL, **settings
    ) as server:
        try:
            while server.poll() is None:
                try:
                    urllib.request.urlopen(f"{address}/_stcore/health").close()
                    break
                except OSError:
                    time.sleep(0.05)
            yield address, server
        finally:
            server.kill()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def settle(page):
    page.wait_for_function(_DRAWN, polling=100)
    faults = page.locator("[data-testid=stException]").all_inner_texts()
    assert not faults, faults
