"""Set depthcal up in .venv, and start it.

python3 start.py             the dashboard; further arguments go to `depthcal`
python3 start.py --viewer    the same without torch: demo, imports and lessons only
python3 start.py test        lint, types and tests; further arguments go to pytest
"""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["lint-imports"], ["mypy"])


def make_environment() -> None:
    """Make .venv, unless it is there."""
    if (ENVIRONMENT / "ready").exists():
        return
    try:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    except (OSError, subprocess.CalledProcessError, SystemExit) as error:
        sys.exit(
            f"Could not make {ENVIRONMENT} ({error}). Check that the folder is writable; "
            "on Debian or Ubuntu, install python3-venv."
        )
    (ENVIRONMENT / "ready").touch()


def install(requirements: str) -> None:
    """Once for each state of the files that say what to install."""
    files = [ROOT / "pyproject.toml", *sorted(ROOT.glob("requirements*.txt"))]
    state = hashlib.sha256(b"".join([str(ROOT).encode(), *map(Path.read_bytes, files)])).hexdigest()
    stamp = ENVIRONMENT / f"{requirements}.installed"
    if stamp.exists() and stamp.read_text() == state:
        return
    print(f"Installing {requirements} into .venv. This takes a few minutes, once.", file=sys.stderr)
    for arguments in (["-r", requirements], ["--no-deps", "-e", "."]):
        command = [str(PYTHON), "-m", "pip", "install", "--quiet", *arguments]
        if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
            sys.exit("The installation failed; pip says why above. Check the network, and try again.")
    stamp.write_text(state)


def test(arguments: list[str]) -> int:
    """Run every check and the tests, and return the worst exit status."""
    failed = [subprocess.call([str(PROGRAMS / tool), *rest], cwd=ROOT) for tool, *rest in CHECKS]
    return subprocess.call([str(PYTHON), "-m", "pytest", "-n", "2", *arguments], cwd=ROOT) or max(failed)


def main(arguments: list[str]) -> int:
    """Install what the arguments need, and run them."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("depthcal needs Python 3.11 or newer. Get it from python.org.")
    make_environment()
    if arguments[:1] == ["test"]:
        install("requirements-dev.txt")
        return test(arguments[1:])
    viewer = arguments[:1] == ["--viewer"]
    install("requirements-viewer.txt" if viewer else "requirements.txt")
    command = [str(PYTHON), "-m", "depthcal", *arguments[viewer:]]
    if os.name != "nt":  # so that signals reach depthcal itself
        os.execv(command[0], command)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
