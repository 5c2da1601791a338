"""Measure runs for the demo, and write them to data/demo.

    python scripts/make_demo.py --data MMMLU_FOLDER [NAME ...]
    python scripts/make_demo.py --refresh    after a change to a method or to the verdict

It can be stopped and started again: measurements and side files stay in .work/, which git ignores.
docs/demo.md describes the runs, and the sample of MMMLU that was used.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import get_args

from depthcal.api import methods, stopping, story, tables
from depthcal.api.viewed import ViewedRun
from depthcal.cli.output import Bar
from depthcal.display.sentences import verdict
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.records import shipped
from depthcal.records.privacy import ExportScope
from depthcal.records.runs import Kind
from depthcal.records.settings import Lens
from depthcal.store import Store, bundles
from depthcal.store.results import FOR_PAGES
from depthcal.store.snapshot import Snapshot

SMOL_2, SMOL_3 = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM3-3B"
FLAN = "google/flan-t5-base"
STORE = shipped.ROOT / ".work" / "demo.duckdb"

_THINKING = Request(model=SMOL_3, languages="en,hi,sw", limit=100, dtype="bfloat16")
# The dashboard opens on the first.
RUNS = {
    "1-smollm3-atlas": Request(
        model=SMOL_3, languages="en,de,zh,ar,id,hi,sw,yo", limit=200, dtype="bfloat16"
    ),
    # Another draw of the questions than the one on which `attention-heads` was designed.
    "2-smollm2-atlas": Request(model=SMOL_2, languages="en,de,id,sw,zh", limit=200, seed=1, dtype="bfloat16"),
    "3-smollm3-mmmlu": Request(
        model=SMOL_3, benchmark="mmmlu", languages="en,de,es,id,zh,ar", limit=250, dtype="float32"
    ),
    "4-flan-t5-atlas": Request(model=FLAN, languages="en,de,fr,id", limit=400, dtype="bfloat16"),
    "5-smollm2-atlas-open": Request(
        model=SMOL_2, benchmark="atlas-open", languages="en,de,fr", limit=200, dtype="float32"
    ),
    "6-smollm3-atlas-think-64": replace(_THINKING, think=64),
    "7-smollm3-atlas-think-192": replace(_THINKING, think=192),
}


def compute_results(run: ViewedRun) -> None:
    """Store what Home shows, and every lens and method, so that they travel without the side files."""
    story.store(run)
    if run.info.kind is not Kind.CHOICE:
        return
    tables.compute_lenses(run)
    if run.info.think:  # the other recipes would make the demo too large
        methods.half_fit(run)
        return
    stopping.curve(run)
    for recipe in [
        *(run.with_settings(lens=lens) for lens in get_args(Lens)),
        run.with_settings(preset="paper"),
    ]:
        found = methods.method_summary(recipe).verdict
        print(f"{recipe.lens} lens, {recipe.fitting.rule} rule: {verdict.layers(found)}", flush=True)
        methods.half_fit(recipe)
    for name in methods.available(run):
        methods.half_fit(run, name)


def write_bundle(name: str, snapshot: Snapshot) -> None:
    """Compute a run's results, and write its bundle."""
    compute_results(ViewedRun.of(snapshot))
    scope = ExportScope(text=snapshot.info.benchmark.startswith("atlas"))
    bundles.write(snapshot.within(scope), shipped.DEMO / f"{name}{bundles.SUFFIX}")


def refresh(name: str) -> None:
    """Write a bundle again from its own measurements, with Home's results computed anew."""
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "demo.duckdb"))
        run = bundles.read(store, shipped.DEMO / f"{name}{bundles.SUFFIX}").run
        with store.changing(run) as connection:
            connection.execute("DELETE FROM results WHERE starts_with(key, ?)", [FOR_PAGES])
        write_bundle(name, Snapshot(store, run))


def measure(request: Request) -> Snapshot:
    """Measure what the store lacks of a run, with its side files."""
    store = Store(STORE)
    with Bar(f"{request.model} on {request.benchmark}") as bar:
        return Snapshot(store, runner.run(replace(request, states="all"), store, bar).run)


def make(name: str, request: Request) -> None:
    """Measure one run, and write its bundle."""
    snapshot = measure(request)
    if snapshot.info.counts != dict.fromkeys(request.languages, request.limit):
        raise SystemExit(
            f"The run {snapshot.info.run} in {STORE} holds other questions than {name}. Delete it."
        )
    write_bundle(name, snapshot)


def main() -> None:
    """Make the runs that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: {', '.join(RUNS)}")
    parser.add_argument("--data", type=Path, metavar="MMMLU_FOLDER")
    parser.add_argument(
        "--refresh", action="store_true", help="Measure nothing; compute Home's results anew."
    )
    arguments = parser.parse_args()
    for name in arguments.names or RUNS:
        if arguments.refresh:
            refresh(name)
            continue
        data = arguments.data if RUNS[name].benchmark == "mmmlu" else None
        make(name, replace(RUNS[name], data=data))


if __name__ == "__main__":
    main()
