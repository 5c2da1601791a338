import numpy as np

import synthetic
from depthcal.calibration.methods import selection
from depthcal.calibration.methods.base import ANY
from depthcal.records.settings import Fitting


def test_the_paper_s_rule_picks_the_guessing_layer_and_the_guard_does_not():
    fooled = 0
    for seed in range(20):
        data = synthetic.trajectories(*synthetic.layered(seed))
        literal = selection.select(data, Fitting(rule="paper"))[ANY]
        fooled += literal.best == 0
        assert literal.near_chance == (literal.best == 0)
        for scope in ("global", "language"):
            for choice in selection.select(data, Fitting(scope=scope)).values():
                assert choice.best != 0 and 0 not in choice.good
    assert fooled >= 15


def test_on_short_answers_the_guard_admits_no_layer_without_signal():
    rng = np.random.default_rng(0)
    right = rng.random(600) < 0.08
    silent, telling = rng.uniform(0.07, 0.09, 600), np.clip(0.2 + 0.3 * right + rng.normal(0, 0.1, 600), 0, 1)
    data = synthetic.read(
        synthetic.stated(np.column_stack([silent, telling, rng.uniform(0.5, 1, 600)]), right)
    )
    assert selection.select(data, Fitting(rule="paper"))[ANY].best == 0
    guarded = selection.select(data, Fitting())[ANY]
    assert (guarded.best, guarded.good) == (1, (1,))
