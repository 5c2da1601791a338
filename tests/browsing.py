"""A real dashboard in a real Chromium, for the browser tests, the screenshots and the benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_DRAWN = """() => document.querySelector('h1')
    && document.querySelector('[data-test-script-state=notRunning]')
    && !document.querySelector('[data-testid=stSkeleton]')
    && [...document.querySelectorAll('[data-testid=stPlotlyChart]')]
        .every(e => e.querySelector('.main-svg'))"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(arguments, port, stdout=subprocess.DEVNULL, **settings):
    """The loopback address and the process of a server, once it answers."""
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        arguments, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=stdout, **settings
    ) as server:
        try:
            while server.poll() is None:
                try:
                    urllib.request.urlopen(f"{address}/_stcore/health").close()
                    break
                except urllib.error.HTTPError:  # it asks for its key
                    break
                except OSError:
                    time.sleep(0.05)
            yield address, server
        finally:
            server.kill()


def serving(store, *flags, command=(sys.executable, "-m", "depthcal"), **settings):
    """Start `depthcal serve` on a store."""
    port = free_port()
    arguments = [*command, "--no-browser", "--port", str(port), "--store", str(store), *flags]
    return started(arguments, port, **settings)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


@contextmanager
def chromium_with_profile(folder):
    """A browser context that keeps its compiled scripts, so that later pages load sooner."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch_persistent_context(folder, executable_path=CHROMIUM, args=_FLAGS)


def settle(page):
    page.wait_for_function(_DRAWN, polling=100)
    faults = page.locator("[data-testid=stException]").all_inner_texts()
    assert not faults, faults
