"""Take the README's screenshots from the demo: python scripts/screenshots.py"""

import sys
import tempfile
from pathlib import Path

from depthcal import shipped
from depthcal.store import Store, demo

sys.path.insert(0, str(shipped.ROOT / "tests"))
import browsing

SHOTS = {
    "home": ("", "light", 900),
    "layers": ("layers", "dark", 1020),
    "methods": ("methods", "light", 1020),
}

with tempfile.TemporaryDirectory() as folder:
    store = Store(Path(folder, "store.duckdb"))
    demo.load(store)
    with browsing.serving(store.path) as (address, _), browsing.chromium() as browser:
        for name, (path, scheme, height) in SHOTS.items():
            page = browser.new_page(viewport={"width": 1360, "height": height}, color_scheme=scheme)
            page.set_default_timeout(120_000)
            page.goto(f"{address}/{path}")
            browsing.settle(page)
            page.screenshot(path=shipped.ROOT / "docs" / "images" / f"{name}.png")
