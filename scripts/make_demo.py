"""Measure runs for the demo, and write them to data/demo.

    python scripts/make_demo.py --data MMMLU_FOLDER [NAME ...]

It can be stopped and started again: measurements and side files stay in .work/, which git ignores.
docs/demo.md describes the runs, and the sample of MMMLU that was used.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import get_args

from depthcal.api import opening
from depthcal.api.run import Run
from depthcal.cli.output import Bar
from depthcal.display.sentences import verdict
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.records import shipped
from depthcal.records.privacy import ExportScope
from depthcal.records.runs import Kind
from depthcal.records.settings import DEFAULT_FITTING, PAPER_FITTING, Lens, View
from depthcal.store import Store, bundles
from depthcal.store.sharing import SharedStore

SMOL_2, SMOL_3 = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM3-3B"
FLAN = "google/flan-t5-base"

# The dashboard opens on the first.
RUNS = {
    "1-smollm2-atlas": Request(
        model=SMOL_2, languages=["en", "de", "es", "fr", "id", "it", "sw", "zh"], limit=400, dtype="float32"
    ),
    "2-smollm3-mmmlu": Request(
        model=SMOL_3,
        benchmark="mmmlu",
        languages=["en", "de", "es", "id", "zh", "ar"],
        limit=250,
        dtype="float32",
    ),
    "3-flan-t5-atlas": Request(model=FLAN, languages=["en", "de", "fr", "id"], limit=400, dtype="float32"),
    "4-smollm2-atlas-open": Request(
        model=SMOL_2, benchmark="atlas-open", languages=["en", "de", "fr"], limit=200, dtype="float32"
    ),
}


def compute_what_needs_side_files(run: Run) -> None:
    """Cache every lens and method, so that they travel without the side files."""
    run.scores.compute_lenses()
    recipes = [(View(lens=lens), DEFAULT_FITTING) for lens in get_args(Lens)]
    for view, fitting in [*recipes, (View(lens="raw", readout="vocabulary"), PAPER_FITTING)]:
        methods = run.under(view).methods(fitting)
        print(f"{view.lens} lens, {fitting.rule} rule: {verdict.layers(methods.verdict())}", flush=True)
        methods.half_fit()
        opening.keep_headline(methods)
    opening.keep_scale(run.scores.as_the_paper_reads())
    for name in run.methods().available:
        run.methods().half_fit(name)


def make(name: str, request: Request, store: Store) -> None:
    """Measure one run, and write its bundle."""
    with Bar(name) as bar:
        info = store.find(runner.run(request, store, bar).run)
    if info.counts != dict.fromkeys(request.languages or (), request.limit):
        raise SystemExit(f"The run {info.run} in {store.path} holds other questions than {name}. Delete it.")
    if info.kind is Kind.CHOICE:
        compute_what_needs_side_files(Run.of(store, info))
    else:
        opening.keep_headline(Run.of(store, info).methods())
    shared = SharedStore(store, ExportScope(text=info.benchmark.startswith("atlas")))
    bundles.write(shared, info, shipped.DEMO / f"{name}{bundles.SUFFIX}")


def main() -> None:
    """Make the runs that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: {', '.join(RUNS)}")
    parser.add_argument("--data", type=Path, metavar="MMMLU_FOLDER")
    arguments = parser.parse_args()
    store = Store(shipped.ROOT / ".work" / "demo.duckdb")
    for name in arguments.names or RUNS:
        data = arguments.data if RUNS[name].benchmark == "mmmlu" else None
        make(name, replace(RUNS[name], data=data, states="all"), store)


if __name__ == "__main__":
    main()
