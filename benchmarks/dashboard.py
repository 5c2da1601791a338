"""How quick the dashboard is, in Chromium on the same machine: python benchmarks/dashboard.py

The peer is a Streamlit app of one chart and one slider, which is the least that Streamlit allows.
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
from common import paper_scale
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from depthcal import shipped
from depthcal.store import Store, demo

sys.path.insert(0, str(shipped.ROOT / "tests"))
import browsing

VIEWERS = 30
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


def slider_seconds(page: Any, layers: int) -> float:
    """The median time from a key press on the layer slider to the drawn page."""
    times = []
    for layer in range(layers - 1, layers - 6, -1):
        started = time.perf_counter()
        page.get_by_role("slider", name="Layer").press("ArrowLeft")
        page.wait_for_function(
            f"[...document.querySelectorAll('h2')].some(h => h.innerText == 'Layer {layer}')", polling=10
        )
        browsing.settle(page)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure(browser: Any, label: str, store: Path, layers: int, paths: list[str], **settings: Any) -> None:
    """Start a server, and print its times."""
    page = browser.new_page()
    page.set_default_timeout(600_000)
    started = time.perf_counter()
    with browsing.serving(store, **settings) as (address, server):
        page.goto(address)
        page.wait_for_selector(".main-svg")
        print(f"{label}: first chart {time.perf_counter() - started:.1f} s after a cold start", flush=True)
        browsing.settle(page)
        for path in paths:
            page.goto(f"{address}/{path}")
            browsing.settle(page)
            print(f"  slider on /{path}: {slider_seconds(page, layers):.2f} s", flush=True)
        print(f"  server memory: {psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB", flush=True)
        if label == "demo":
            names = ["", "overview", "reliability", "layers", "methods", "learn"] * (VIEWERS // 6)
            started = time.perf_counter()
            with ThreadPoolExecutor(VIEWERS) as pool:
                served = sum(pool.map(view, [address] * VIEWERS, names))
            print(f"  {served} of {VIEWERS} viewers at once served in {time.perf_counter() - started:.1f} s")
    page.close()


with tempfile.TemporaryDirectory() as folder, browsing.chromium() as chromium:
    peer = Path(folder, "peer.py")
    peer.write_text(PEER)
    measure(chromium, "peer", peer, 24, [""], command=(sys.executable, "-c", PEER_COMMAND, str(peer)))
    small = Store(Path(folder, "demo.duckdb"))
    demo.load(small)
    for name, opened in (("demo", small), ("paper scale", paper_scale(Path(folder, "paper.duckdb")))):
        measure(chromium, name, opened.path, opened.find().layers, ["overview", "layers"])
