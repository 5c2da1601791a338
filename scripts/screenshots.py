"""Make the README's pictures from the demo: python scripts/screenshots.py"""

import io
import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from depthcal.records import shipped
from depthcal.store import Store, demo

sys.path.insert(0, str(shipped.ROOT / "tests"))
import browsing

IMAGES = shipped.ROOT / "docs" / "images"
SHOTS = {"layers": ("layers", "dark"), "methods": ("methods", "light")}
FRAME, LAST_FRAME = 350, 2500  # milliseconds
SHOW_FRAME = """(chart, name) => Plotly.animate(
    chart, [name], {mode: "immediate", frame: {duration: 0, redraw: true}, transition: {duration: 0}}
)"""


def opened(browser: Any, address: str, scheme: str) -> Any:
    """A page that has finished drawing."""
    page = browser.new_page(viewport={"width": 1360, "height": 1020}, color_scheme=scheme)
    page.set_default_timeout(120_000)
    page.goto(address)
    browsing.settle(page)
    return page


def animate(page: Any, path: Path) -> None:
    """Play the page's first chart through the layers, and save that as a GIF."""
    chart, frames = page.locator(".js-plotly-plot").first, []
    for name in chart.evaluate("chart => chart._transitionData._frames.map(frame => frame.name)"):
        chart.evaluate(SHOW_FRAME, name)
        frames.append(Image.open(io.BytesIO(chart.screenshot())).convert("RGB").quantize(64))
    durations = [FRAME] * (len(frames) - 1) + [LAST_FRAME]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=True)


with tempfile.TemporaryDirectory() as folder:
    store = Store(Path(folder, "store.duckdb"))
    demo.load(store)
    with browsing.serving(store.path) as (home, _), browsing.chromium() as chromium:
        animate(opened(chromium, f"{home}/flips", "light"), IMAGES / "layers-playing.gif")
        for image, (route, colours) in SHOTS.items():
            opened(chromium, f"{home}/{route}", colours).screenshot(path=IMAGES / f"{image}.png")
