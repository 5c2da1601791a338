"""How far `start.py` has come with the engine, which it installs while the dashboard runs."""

import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout


@dataclass(frozen=True, slots=True)
class Installing:
    """An installation that is under way, or has failed."""

    is_running: bool
    last_line: str  # what pip is doing, or why it failed


def state() -> Installing | None:
    """None unless an installation into this environment was begun and has not succeeded."""
    folder = Path(sys.prefix)
    if not (folder / "engine.unfinished").exists():
        return None
    log = folder / "engine.log"
    said = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    last_line = said.strip().rpartition("\n")[2][:400]
    try:
        with FileLock(folder / "engine.lock", blocking=False):
            return Installing(False, last_line)
    except Timeout:
        return Installing(True, last_line)
