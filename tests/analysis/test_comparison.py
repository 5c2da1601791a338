import numpy as np

import synthetic
from depthcal.analysis.comparison import holm
from depthcal.calibration.metrics.bootstrap import REFIT_WIDENING
from synthetic import compare, fit


def test_paired_intervals_cover_the_true_change():
    def draw(seed, n):
        logits, gold = synthetic.calibrated(np.random.default_rng(seed), n, 2)
        return synthetic.trajectories(2 * logits[:, :, None], gold, ("en", "de"))

    method, population = "temperature-per-language", draw(1000, 40_000)
    final = (population.confidence[:, 0] - population.correct[:, 0]) ** 2
    fitted = [fit(method, draw(seed, 240)).apply(population) for seed in range(2000, 2015)]
    truth = np.mean([(p.confidence - population.correct[:, 0]) ** 2 - final for p in fitted])
    covered = 0
    for seed in range(100):
        low, high = (
            compare(draw(seed, 300), ["final", method])
            .change(method, "final", "brier")
            .interval(REFIT_WIDENING)
        )
        covered += low <= truth <= high
    assert truth < -0.01 and covered >= 90


def test_holm():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005}, 0.05) == ["a", "d"]
