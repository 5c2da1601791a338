"""Measure the shipped runs, and write them to data/demo.

    python scripts/make_demo.py [--data FOLDER] [NAME ...]

It can be stopped and started again: measurements and hidden states stay in .work/, which git
ignores. FOLDER holds local copies of outside benchmarks, each in a folder of the benchmark's name.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from depthcal import datasets, shipped
from depthcal.cli.output import Bar
from depthcal.datasets.selection import select
from depthcal.measure import runner
from depthcal.measure.head import head_of
from depthcal.measure.plan import Request
from depthcal.reports.study import Study
from depthcal.store import Store, bundles, rows

SMOL, FLAN = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "google/flan-t5-base"
# The dashboard opens on the first.
RUNS = {
    "1-smollm2-atlas": Request(
        model=SMOL, languages=["en", "de", "es", "fr", "id", "it", "sw", "zh"], limit=400
    ),
    "2-flan-t5-atlas": Request(model=FLAN, languages=["en", "de", "fr", "id"], limit=400),
    "3-smollm2-mmmlu": Request(model=SMOL, benchmark="mmmlu", languages=["en", "sw", "ja"], limit=200),
    "4-smollm2-atlas-open": Request(
        model=SMOL, benchmark="atlas-open", languages=["en", "de", "fr"], limit=200
    ),
    "5-flan-t5-atlas-open": Request(
        model=FLAN, benchmark="atlas-open", languages=["en", "de", "es", "fr", "id", "it"], limit=200
    ),
    "6-flan-t5-mkqa": Request(model=FLAN, benchmark="mkqa", languages=["en", "de", "es", "fr"], limit=200),
}


def make(name: str, request: Request, work: Store) -> None:
    with Bar(name) as bar:
        info = work.find(runner.run(request, work, bar).run)
    benchmark = datasets.open_benchmark(request.benchmark, request.data)
    asked = select(
        benchmark, request.languages or (), limit=request.limit, shots=request.shots, seed=request.seed
    )
    wanted = {task.key for task in asked}
    with tempfile.TemporaryDirectory() as folder:
        # The work store may hold more than is shipped, so the run is trimmed in a copy.
        bundles.write(work, info, Path(folder, "whole"), states=True)
        store = Store(Path(folder, "store.duckdb"))
        bundles.read(store, Path(folder, "whole"))
        extra = [row for row in store.index(info.run) if (row["language"], row["item"]) not in wanted]
        store.write(info, dropped=rows.table(extra, rows.SKIPPED))
        info = store.find()
        # Comparing caches the `head` method's results, so that they travel without the states.
        print(Study(store, info, head=head_of(store, info)).comparison.advice)
        ours = request.benchmark.startswith("atlas")
        bundles.write(store, info, shipped.DEMO / f"{name}{bundles.SUFFIX}", text=ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: {', '.join(RUNS)}")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    work = Store(shipped.ROOT / ".work" / "demo.duckdb")
    for name in arguments.names or RUNS:
        request = RUNS[name]
        local = arguments.data and not request.benchmark.startswith("atlas")
        data = arguments.data / request.benchmark if local else None
        make(name, replace(request, data=data, dtype="bfloat16", states="all"), work)


if __name__ == "__main__":
    main()
