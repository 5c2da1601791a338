"""How quick the dashboard is, in Chromium on the same machine: python benchmarks/dashboard.py [start|widgets]

The peer is a Streamlit app of one chart and one widget of each kind: the least that Streamlit allows.
"""

import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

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
Kind = Literal["slider", "buttons", "menu"]
# The page, the kind and the label of each widget. A slider is moved to the left.
WIDGETS: list[tuple[str, Kind, str]] = [
    ("", "slider", "Layer"),
    ("overview", "slider", "Layer"),
    ("overview", "buttons", "Metric"),
    ("reliability", "slider", "Layer"),
    ("reliability", "slider", "Number of bins"),
    ("reliability", "menu", "Language"),
    ("layers", "slider", "Layer"),
    ("layers?x=layer", "buttons", "Metric"),
    ("layers", "buttons", "Read each layer through the lens"),
    ("flips", "slider", "Compare the last with layer"),
    ("flips", "menu", "Question"),
    ("methods", "menu", "Scored in"),
    ("methods?view=reliability", "menu", "Method"),
    ("methods?view=hand&alpha=0.9", "slider", "Alpha"),
    ("abstention", "slider", "The error rate"),
    ("abstention", "menu", "Language"),
    ("learn?lesson=3", "slider", "Temperature"),
    ("paper?view=published", "menu", "Table"),
    ("reliability", "menu", "Languages"),  # the sidebar's
]
# Notes each key press or click, and the frame after each change to the page. Streamlit's own "running"
# state cannot mark the end, because a quick run never shows it.
WATCH = """() => {
    for (const input of ["keydown", "pointerup"])
        addEventListener(input, () => { window.pressed = window.drawn = performance.now(); }, true);
    const observer = new MutationObserver(() => {
        requestAnimationFrame(() => setTimeout(() => { window.drawn = performance.now(); }));
    });
    const main = document.querySelector("[data-testid=stMain]");
    for (const root of [main, ...[...main.querySelectorAll("*")].flatMap(each => each.shadowRoot ?? [])])
        observer.observe(root, {subtree: true, childList: true, characterData: true, attributes: true});
}"""
STILL = """() => performance.now() - window.drawn > 700
    && document.querySelector("[data-test-script-state=notRunning]")"""
# Whether the peer's chart, or the lines of Home's first picture, can be seen.
FIRST_PICTURE = """() => {
    const lines = document.querySelector(".dc-player img");
    return document.querySelector(".main-svg") || (lines?.complete && lines.checkVisibility());
}"""
PEER = """
import streamlit as st
st.title("Peer")
slid = st.select_slider("slider", range(1, 25), 24)
pressed = st.segmented_control("buttons", range(6), default=0, required=True)
chosen = st.selectbox("menu", range(6))
st.header(f"{slid}, {pressed}, {chosen}")
st.plotly_chart({"data": [{"y": [slid, pressed, chosen]}]})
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


def move(page: Any, kind: Kind, label: str, turn: int) -> None:
    """Give a widget its next value. Buttons and menus start again after their last."""
    if kind == "slider":
        page.get_by_role("slider", name=label).first.focus()
        page.keyboard.press("ArrowLeft")
        return
    if kind == "menu":
        page.keyboard.press("Escape")  # a menu of several choices stays open
        page.get_by_role("combobox", name=re.compile(rf"{label}\b")).last.click()
        options = page.get_by_role("option")
        options.first.wait_for()
    else:
        options = page.get_by_role("radiogroup", name=label).get_by_role("radio")
    options.nth(turn % options.count()).click()


def move_seconds(page: Any, kind: Kind, label: str) -> list[float]:
    """The times from a key press or a click on a widget until the page stops changing."""
    page.evaluate(WATCH)
    times = []
    for turn in range(1, MOVES + 1):
        move(page, kind, label, turn)
        page.wait_for_function(STILL, polling=100)
        times.append(page.evaluate("(window.drawn - window.pressed) / 1000"))
    return times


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


def widgets(visit: Visit, peer: Visit) -> None:
    """Print each widget's time beside that of the peer's widget of its kind, and the server's memory."""
    usual = {kind: statistics.median(move_seconds(peer.page, kind, kind)) for kind in get_args(Kind)}
    print("  the peer's " + ", ".join(f"{kind}: {taken:.2f} s" for kind, taken in usual.items()))
    for path, kind, label in WIDGETS:
        visit.page.goto(f"{visit.address}/{path}")
        browsing.settle(visit.page)
        if path.startswith("learn"):  # its slider comes with the second step
            visit.page.locator(".pager .primary").click()
            visit.page.get_by_role("slider", name=label).press("End")
        times = move_seconds(visit.page, kind, label)
        ratio = statistics.median(times) / usual[kind]
        print(f"  /{path}, {kind} {label}: {spread(times)} s, {ratio:.1f} times the peer's", flush=True)
    print(f"  server memory: {psutil.Process(visit.server).memory_info().rss / 1e9:.2f} GB", flush=True)


def crowd(address: str) -> None:
    """Print how long a class takes to be served."""
    names = ["", "overview", "reliability", "layers", "methods", "learn"] * (VIEWERS // 6)
    started = time.perf_counter()
    with ThreadPoolExecutor(VIEWERS) as pool:
        served = sum(pool.map(view, [address] * VIEWERS, names))
    print(f"  {served} of {VIEWERS} viewers at once served in {time.perf_counter() - started:.1f} s")


def main(folder: Path, browser: Any, parts: Sequence[str]) -> None:
    """Take turns at a cold start, and then at the widgets."""
    (peer := folder / "peer.py").write_text(PEER)
    demo.load(small := Store(folder / "demo.duckdb"))
    starts = {
        "peer": partial(cold_start, browser, peer, command=(sys.executable, "-c", PEER_COMMAND, str(peer))),
        "demo": partial(cold_start, browser, small.path),
        "paper scale": partial(cold_start, browser, paper_scale(folder / "paper.duckdb").path),
    }
    if "start" in parts:
        first_charts = defaultdict(list)
        for name, start in [*starts.items()] * TURNS:
            with start() as visit:
                first_charts[name].append(visit.first_chart)
        for name, times in first_charts.items():
            ratios = [own / its for own, its in zip(times, first_charts["peer"], strict=True)]
            print(f"{name}: first chart in {spread(times)} s, {spread(ratios)} times the peer's")
    for name in ("demo", "paper scale") if "widgets" in parts else ():
        print(f"{name}:")
        with starts["peer"]() as bare, starts[name]() as visit:
            widgets(visit, bare)
            if name == "demo":
                crowd(visit.address)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, browsing.chromium() as chromium:
        main(Path(temporary), chromium, sys.argv[1:] or ["start", "widgets"])
