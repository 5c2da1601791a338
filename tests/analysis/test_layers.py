"""Scale against information, flips, and the layer that is featured."""

import numpy as np
import pytest

import synthetic
from depthcal.analysis import flips, layers
from depthcal.calibration import metrics


def three_layers(n=2000):
    """Layer 1 guesses humbly, and 2 is calibrated. The last is 2 with five times the scale."""
    rng = np.random.default_rng(0)
    true, gold = synthetic.calibrated(rng, n)
    return np.stack([0.01 * rng.normal(size=true.shape), true, 5 * true], axis=2), gold


def test_a_smaller_copy_of_the_last_layer_is_all_scale():
    logits, gold = three_layers()
    normed = logits * np.array([1, 5, 1])[:, None]
    table = layers.scale_and_information(*(synthetic.trajectories(each, gold) for each in (logits, normed)))
    row = table.set_index("layer").loc[2]
    assert row["saving"] > 0.04 and row["information"] == pytest.approx(0, abs=1e-4)
    assert row["implied_temperature"] == pytest.approx(5, rel=1e-3)
    assert table["fitted_temperature"][1:].tolist() == pytest.approx([1, 5], rel=0.08)
    assert table["able"].tolist() == [False, True, True]


def test_a_layer_that_knows_more_than_a_calibrated_last_is_all_information():
    logits, gold = three_layers()
    logits[:, :, 2] = 0.42 * (logits[:, :, 1] + 2 * np.random.default_rng(1).normal(size=(2000, 4)))
    row = layers.scale_and_information(synthetic.trajectories(logits, gold)).iloc[1]
    assert row["information"] > 0.1 and abs(row["scale"]) < 0.005


def test_the_featured_layer_knows_even_where_a_humble_guess_has_the_lower_loss():
    logits, gold = three_layers()
    logits[:, :, 1] = 50 * (logits[:, :, 1] + 5 * np.random.default_rng(1).normal(size=(2000, 4)))
    data = synthetic.trajectories(logits, gold)
    assert metrics.answer_loss(*data.outcomes(0)) < metrics.answer_loss(*data.outcomes(1))
    assert layers.best_middle_layer(data) == 1


def test_a_layer_that_barely_beats_chance_is_not_informed():
    logits, gold = synthetic.barely_knowing()
    data = synthetic.trajectories(logits, gold)
    assert layers.able_layers(data).tolist() == [True, True, True]
    assert layers.informed_layers(data).tolist() == [False, True, True]


def test_flips_are_counted_at_layers_that_beat_chance_beside_what_luck_gives():
    logits, gold, codes = synthetic.layered(n=2000)
    last = logits[:, :, 3]
    knows_no_more = np.where(
        np.arange(2000)[:, None] % 2, last, np.random.default_rng(1).normal(size=last.shape)
    )
    logits[:, :, 1] = knows_no_more
    table = flips.counts(synthetic.trajectories(logits, gold, codes)).set_index("layer")
    right = logits.argmax(axis=-1) == gold[..., None]
    assert table.index.tolist() == [2, 3]
    assert table.loc[3, "lost"] == (right[..., 2] & ~right[..., 3]).sum()
    assert table.loc[3, "won"] == (~right[..., 2] & right[..., 3]).sum()
    assert table.loc[2, "lost"] == pytest.approx(table.loc[2, "lost_by_luck"], rel=0.15)
    assert table.loc[3, "lost"] > 1.5 * table.loc[3, "lost_by_luck"]
