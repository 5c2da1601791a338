"""Today's code against an earlier version's, in turns.

    git worktree add ../earlier f1fba40
    python benchmarks/earlier.py ../earlier [compare] [preset] [driver]

The earlier version makes each store, and today's code works on a copy of it. Times include starting Python.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import SMALL, seconds, spread

from depthcal.records import shipped
from depthcal.store import Store

TURNS = 3
PAPER_SCALE = "import common, pathlib, sys; common.paper_scale(pathlib.Path(sys.argv[1]))"
DRIVER = "import scale, pathlib, sys; scale.driver(pathlib.Path(sys.argv[1]), 'all', 400)"


def python(checkout: Path, *arguments: object) -> str:
    """What Python prints when it has a checkout's package and benchmarks on its path."""
    path = os.pathsep.join(str(checkout / folder) for folder in ("core", "benchmarks"))
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)


def comparing(store: Path, flags: tuple[str, ...], checkout: Path) -> float:
    """The seconds of `depthcal compare` on a fresh copy of a store, which is migrated beforehand."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(store.parent, Path(folder, "copy")), store.name)
        if checkout == shipped.ROOT:
            Store(copy)
        return seconds(
            partial(python, checkout, "-m", "depthcal", "compare", "--json", "--store", copy, *flags)
        )


def compare(earlier: Path, store: Path) -> Callable[[Path], float]:
    """Every method at paper scale. The run is an import, on which those that read states do not run."""
    python(earlier, "-c", PAPER_SCALE, store)
    return partial(comparing, store, ())


def preset(earlier: Path, store: Path) -> Callable[[Path], float]:
    """The paper's recipe on 1,000 items, which mixes layers over the whole vocabulary."""
    flags = ("--languages", "en,de,es,fr", "--limit", 250, "--preset", "paper", "--dtype", "float32")
    python(earlier, "-m", "depthcal", "run", "--model", SMALL, *flags, "--store", store)
    return partial(comparing, store, ("--preset", "paper"))


def driver(earlier: Path, store: Path) -> Callable[[Path], float]:
    """The seconds for one item of an 8B model's shape, with all that the version records."""

    def per_item(checkout: Path) -> float:
        with tempfile.TemporaryDirectory() as folder:
            print(said := python(checkout, "-c", DRIVER, folder), end="")
        return 1 / float(re.findall(r"([\d,]+) items/s", said)[0].replace(",", ""))

    return per_item


def main() -> None:
    """Run the benchmarks that the command line names, or all."""
    every = {prepare.__name__: prepare for prepare in (compare, preset, driver)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(every))
    arguments = parser.parse_args()
    earlier = arguments.earlier.resolve()
    for name in arguments.names or every:
        with tempfile.TemporaryDirectory() as folder:
            timed = every[name](earlier, Path(folder, "store.duckdb"))
            then, now = zip(*[(timed(earlier), timed(shipped.ROOT)) for _ in range(TURNS)], strict=True)
        ratios = [old / new for old, new in zip(then, now, strict=True)]
        print(
            f"{name}: {spread(now, '.3g')} s against {spread(then, '.3g')} s, {spread(ratios)} times as fast"
        )


if __name__ == "__main__":
    main()
