"""The progress of the engine's installation, which `start.py` runs while the dashboard is up."""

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
    """Return the running or failed installation into this environment, or None if there is none."""
    folder = Path(sys.prefix)
    if not (folder / "engine.unfinished").exists():
        return None
    log = folder / "engine.log"
    output = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    last_line = output.strip().rpartition("\n")[2][:400]
    try:
        with FileLock(folder / "engine.lock", blocking=False):
            return Installing(False, last_line)
    except Timeout:
        return Installing(True, last_line)
