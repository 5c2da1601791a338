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

from depthcal import charts
from depthcal.analysis import scores, studies
from depthcal.methods import METHODS
from depthcal.records import Settings
from depthcal.store import Store, demo, loading
from depthcal.trajectories import Trajectories


def peer(data: Trajectories) -> float:
    rng = np.random.default_rng(0)

    def resample() -> None:
        for rows in data.slices.values():
            drawn = rng.integers(rows.start, rows.stop, rows.stop - rows.start)
            brier_score_loss(data.correct[drawn, -1], data.confidence[drawn, -1])

    return statistics.median(seconds(resample) for _ in range(5)) * 1000 * (len(METHODS) - 1)


def slider(data: Trajectories) -> None:
    tried = studies.by_hand(
        data, Settings(), None, layer=data.layers - 3, layers=[data.layers - 2], alpha=0.3, beta=0.5
    )
    studies.plain_scores(tried)
    bins = scores.reliability(
        data, {name: tried.outcomes(name) for name in ("final", "steering")}, pooled=True
    )
    charts.reliability_diagram(bins).to_json()


with tempfile.TemporaryDirectory() as folder:
    shipped = Store(Path(folder, "demo.duckdb"))
    demo.load(shipped)
    for store in (shipped, paper_scale(Path(folder, "paper.duckdb"))):
        info = max(store.runs(), key=lambda info: info.items * info.layers)
        data = loading.load(store, info)
        print(f"{info.title}: {info.items:,} items, {info.layers} layers")
        for label in ("compare", "compare again"):
            taken, peak = command("compare", info.run, "--json", "--store", store.path)
            print(f"  {label}: {taken:.1f} s, {peak:.2f} GB, {peer(data) / taken:.0f} times the peer's speed")
        print(
            "  slider, on the server: "
            f"{statistics.median(seconds(partial(slider, data)) for _ in range(3)):.2f} s"
        )
