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
FRAME, LAST_FRAME = 250, 2500  # milliseconds


def opened(browser: Any, address: str, scheme: str) -> Any:
    """A page that has finished drawing."""
    page = browser.new_page(viewport={"width": 1360, "height": 1020}, color_scheme=scheme)
    page.set_default_timeout(120_000)
    page.goto(address)
    browsing.settle(page)
    return page


def animate(page: Any, path: Path) -> None:
    """Play Home's question through the layers, and save that as a GIF."""
    player, frames = page.locator(".dc-player"), []
    slider = player.get_by_role("slider")
    for layer in range(int(slider.get_attribute("max")) + 1):
        slider.fill(str(layer))
        slider.blur()
        picture = Image.open(io.BytesIO(player.screenshot(animations="disabled")))
        frames.append(picture.convert("RGB").quantize(64))
    durations = [FRAME] * (len(frames) - 1) + [LAST_FRAME]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=True)


with tempfile.TemporaryDirectory() as folder:
    store = Store(Path(folder, "store.duckdb"))
    demo.load(store)
    with browsing.serving(store.path) as (home, _), browsing.chromium() as chromium:
        animate(opened(chromium, home, "light"), IMAGES / "layers-playing.gif")
        for image, (route, colours) in SHOTS.items():
            opened(chromium, f"{home}/{route}", colours).screenshot(path=IMAGES / f"{image}.png")
