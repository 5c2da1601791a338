"""The files that ship beside the code: the app, the demo runs and the paper's figures."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries them inside the package; a checkout has them at its top.
ROOT = _PACKAGE / "site" if (_PACKAGE / "site").is_dir() else _PACKAGE.parents[1]
APP = ROOT / "app.py"
DEMO = ROOT / "data" / "demo"
PUBLISHED = ROOT / "data" / "published.csv"
