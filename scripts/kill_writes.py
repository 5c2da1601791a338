"""Kill writes to a store at the worst moment, and count the losses: python scripts/kill_writes.py [--kills N]

A child process deletes, renames or imports a run in a copy of the demo store. This process watches
the checksum of the store's first metadata block, and sends SIGKILL as soon as it changes.
"""

import argparse
import multiprocessing
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import duckdb

from depthcal.records import shipped
from depthcal.records.errors import DepthcalError
from depthcal.store import Store, bundles

KINDS = ("delete", "rename", "import")
FIRST_BLOCK, BLOCK_SIZE = 3 * 4096, 256 * 1024
BUNDLES = sorted(shipped.DEMO.glob("*.depthcal"), key=lambda path: path.stat().st_size)[:3]


def write(kind: str, path: Path) -> None:
    """Make one change to a store."""
    store = Store(path)
    if kind == "delete":
        store.delete(store.find().run)
    elif kind == "rename":
        store.rename(store.find().run, "renamed")
    else:
        bundles.read(store, BUNDLES[0])


def contents(path: Path) -> list[object] | None:
    """Return a hash of each table as plain DuckDB reads it, or None if the file is damaged."""
    try:
        with duckdb.connect(path, read_only=True) as connection:
            tables = ("(SELECT run, name FROM runs)", "items", "choices", "short_answers", "results")
            return [connection.sql(f"SELECT sum(hash(t)) FROM {table} t").fetchall() for table in tables]
    except duckdb.Error:
        return None


def copy_by_pages(source: Path, target: Path) -> Path:
    """Copy a file so that Linux caches it in small pages. A kill takes effect only between two of them."""
    with source.open("rb") as original, target.open("wb", buffering=0) as copy:
        shutil.copyfileobj(original, copy, 4096)
    return target


def kill_a_write(kind: str, path: Path) -> None:
    """Start a write, and kill it when the first metadata block changes."""
    with duckdb.connect(path, read_only=True) as connection:
        [(block,)] = connection.sql("SELECT min(block_id) FROM pragma_metadata_info()").fetchall()
    child = multiprocessing.get_context("forkserver").Process(target=write, args=(kind, path))
    with path.open("rb") as file:
        watched = (file.fileno(), 8, FIRST_BLOCK + block * BLOCK_SIZE)
        checksum = os.pread(*watched)
        child.start()
        while all(os.pread(*watched) == checksum for _ in range(10_000)):
            if not child.is_alive():
                raise SystemExit(f"The {kind} ended without changing the block.")
        child.kill()
    child.join()


def main() -> None:
    """Print how many kills tore a block, and how many lost anything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    kills, counts = parser.parse_args().kills, Counter[str]()
    multiprocessing.set_forkserver_preload(["depthcal.store.bundles"])
    with tempfile.TemporaryDirectory() as folder:
        original = Store(Path(folder, "original.duckdb"))
        for bundle in BUNDLES[1:]:
            bundles.read(original, bundle)
        allowed = {}  # the store's contents before and after each kind of write
        for kind in KINDS:
            write(kind, finished := shutil.copyfile(original.path, Path(folder, f"{kind}.duckdb")))
            allowed[kind] = [contents(original.path), contents(finished)]
        for number in range(kills):
            with tempfile.TemporaryDirectory() as trial:
                kind = KINDS[number % len(KINDS)]
                kill_a_write(kind, path := copy_by_pages(original.path, Path(trial, "store.duckdb")))
                counts["torn"] += contents(path) is None
                try:
                    Store(path)
                    counts["lost"] += contents(path) not in allowed[kind]
                except DepthcalError:
                    counts["lost"] += 1
    print(f"{kills} kills: {counts['torn']} tore a block, and {counts['lost']} lost or damaged anything.")
    raise SystemExit(bool(counts["lost"]))


if __name__ == "__main__":
    main()
