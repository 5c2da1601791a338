"""How long comparing the methods takes: python benchmarks/comparison.py

The peer is the usual way to get intervals, scikit-learn's metrics in a bootstrap loop. It is timed
on 5 resamples of one method and scaled to 1,000 resamples of all; it does no fitting.
"""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import command, paper_scale, seconds
from sklearn.metrics import brier_score_loss

from depthcal import Run, open_run
from depthcal.analysis.studies import ManualMix
from depthcal.api import method_figures, methods
from depthcal.calibration.methods import METHODS
from depthcal.records.trajectories import Trajectories
from depthcal.store import Store, demo


def peer(data: Trajectories) -> float:
    """The seconds that scikit-learn would take for the intervals alone."""
    rng = np.random.default_rng(0)

    def resample() -> None:
        for rows in data.slices.values():
            drawn = rng.integers(rows.start, rows.stop, rows.stop - rows.start)
            brier_score_loss(data.correct[drawn, -1], data.confidence[drawn, -1])

    return statistics.median(seconds(resample) for _ in range(5)) * 1000 * (len(METHODS) - 1)


def slider(run: Run, beta: float) -> None:
    """What the server does when a slider of the Methods page moves."""
    mix = ManualMix(best=run.layers - 2, good=(run.layers - 1,), alpha=0.3, beta=beta)
    methods.by_hand(run, mix)
    method_figures.by_hand(run, mix, "steering").figure.to_json()


with tempfile.TemporaryDirectory() as folder:
    shipped = Store(Path(folder, "demo.duckdb"))
    demo.load(shipped)
    for store in (shipped, paper_scale(Path(folder, "paper.duckdb"))):
        info = max(store.runs(), key=lambda info: info.items * info.layers)
        run = open_run(info.run, store=store.path)
        print(f"{info.title}: {info.items:,} items, {info.layers} layers")
        for label in ("compare", "compare again"):
            taken, peak = command("compare", info.run, "--json", "--store", store.path)
            print(
                f"  {label}: {taken:.1f} s, {peak:.2f} GB, {peer(run.data) / taken:.0f} times the "
                "peer's speed"
            )
        print(
            "  slider, on the server: "
            f"{statistics.median(seconds(partial(slider, run, beta)) for beta in (0.4, 0.5, 0.6)):.2f} s"
        )
