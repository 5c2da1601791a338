"""How quick the dashboard is, in Chromium on the same machine: python benchmarks/dashboard.py

The peer is a Streamlit app of one chart and one slider, which is the least that Streamlit allows.
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from common import paper_scale, spread
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from depthcal.records import shipped
from depthcal.store import Store, demo

sys.path.insert(0, str(shipped.ROOT / "tests"))
import browsing

VIEWERS, TURNS, MOVES = 30, 3, 5
SLIDERS = [
    ("overview", "Layer"),
    ("layers", "Layer"),
    ("abstention", "The error rate"),
    ("reliability", "Layer"),
    ("reliability", "Number of bins"),
]
# Notes each key press, and the frame after each change to the page. Streamlit's own "running" state
# cannot mark the end, because a quick run never shows it.
WATCH = """() => {
    addEventListener("keydown", () => { window.pressed = window.drawn = performance.now(); }, true);
    new MutationObserver(() => {
        requestAnimationFrame(() => setTimeout(() => { window.drawn = performance.now(); }));
    }).observe(
        document.querySelector("[data-testid=stMain]"),
        {subtree: true, childList: true, characterData: true, attributes: true},
    );
}"""
STILL = """() => performance.now() - window.drawn > 1000
    && document.querySelector("[data-test-script-state=notRunning]")"""
# Whether the peer's chart, or the lines of Home's first picture, can be seen.
FIRST_PICTURE = """() => {
    const lines = document.querySelector(".dc-player img");
    return document.querySelector(".main-svg") || (lines?.complete && lines.checkVisibility());
}"""
PEER = """
import streamlit as st
st.title("Peer")
layer = st.select_slider("Layer", range(1, 25), 24)
st.header(f"Layer {layer}")
st.plotly_chart({"data": [{"y": [1, layer]}]})
"""
# Takes depthcal's flags, and starts the peer in its place.
PEER_COMMAND = (
    "import sys; from streamlit.web import cli; sys.argv = ['streamlit', 'run', sys.argv[1], "
    "'--server.headless=true', '--server.address=127.0.0.1', '--browser.gatherUsageStats=false', "
    "'--server.port=' + sys.argv[4]]; cli.main()"
)


class Visit(NamedTuple):
    """A page that shows a server's first chart."""

    page: Any
    address: str
    server: int  # its process id
    first_chart: float  # seconds


def view(address: str, name: str) -> bool:
    """Run a page as a browser would, without drawing it. Whether it finished with no error."""
    request = BackMsg()
    request.rerun_script.page_name = name
    with connect(
        f"{address.replace('http', 'ws')}/_stcore/stream", max_size=None, open_timeout=300
    ) as socket:
        socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(socket.recv(timeout=600, decode=False))
            element = message.delta.new_element
            if element.HasField("exception") or 'class="dc-note error"' in element.html.body:
                return False
            if message.HasField("script_finished"):
                return message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY


def move_seconds(page: Any, slider: str) -> float:
    """The median time from a key press on a slider until the page stops changing."""
    page.evaluate(WATCH)
    times = []
    for _ in range(MOVES):
        handle = page.get_by_role("slider", name=slider)
        handle.focus()
        page.keyboard.press("ArrowLeft")
        page.wait_for_function(STILL, polling=100)
        times.append(page.evaluate("(window.drawn - window.pressed) / 1000"))
    return statistics.median(times)


@contextmanager
def cold_start(browser: Any, store: Path, **settings: Any) -> Iterator[Visit]:
    """A new server, in a browser that has nothing cached."""
    page = browser.new_page()
    page.set_default_timeout(600_000)
    started = time.perf_counter()
    with browsing.serving(store, **settings) as (address, server):
        page.goto(address)
        page.wait_for_function(FIRST_PICTURE)
        first_chart = time.perf_counter() - started
        browsing.settle(page)
        yield Visit(page, address, server.pid, first_chart)
        page.close()


def sliders(visit: Visit, peer: float) -> None:
    """Print each slider's time, and the server's memory after them all."""
    for path, slider in SLIDERS:
        visit.page.goto(f"{visit.address}/{path}")
        browsing.settle(visit.page)
        taken = move_seconds(visit.page, slider)
        print(f"  {slider} on /{path}: {taken:.2f} s, {taken / peer:.1f} times the peer's", flush=True)
    print(f"  server memory: {psutil.Process(visit.server).memory_info().rss / 1e9:.2f} GB", flush=True)


def crowd(address: str) -> None:
    """Print how long a class takes to be served."""
    names = ["", "overview", "reliability", "layers", "methods", "learn"] * (VIEWERS // 6)
    started = time.perf_counter()
    with ThreadPoolExecutor(VIEWERS) as pool:
        served = sum(pool.map(view, [address] * VIEWERS, names))
    print(f"  {served} of {VIEWERS} viewers at once served in {time.perf_counter() - started:.1f} s")


def main(folder: Path, browser: Any) -> None:
    """Take turns at a cold start, and then at the sliders."""
    (peer := folder / "peer.py").write_text(PEER)
    demo.load(small := Store(folder / "demo.duckdb"))
    starts = {
        "peer": partial(cold_start, browser, peer, command=(sys.executable, "-c", PEER_COMMAND, str(peer))),
        "demo": partial(cold_start, browser, small.path),
        "paper scale": partial(cold_start, browser, paper_scale(folder / "paper.duckdb").path),
    }
    first_charts = defaultdict(list)
    for name, start in [*starts.items()] * TURNS:
        with start() as visit:
            first_charts[name].append(visit.first_chart)
    for name, start in starts.items():
        ratios = [own / its for own, its in zip(first_charts[name], first_charts["peer"], strict=True)]
        print(f"{name}: first chart in {spread(first_charts[name])} s, {spread(ratios)} times the peer's")
        with start() as visit:
            if name == "peer":
                browsing.settle(visit.page)
                print(f"  slider: {(peer_slider := move_seconds(visit.page, 'Layer')):.2f} s")
            else:
                sliders(visit, peer_slider)
            if name == "demo":
                crowd(visit.address)


with tempfile.TemporaryDirectory() as temporary, browsing.chromium() as chromium:
    main(Path(temporary), chromium)
