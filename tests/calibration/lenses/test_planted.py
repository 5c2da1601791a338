"""Each fitted lens finds a signal under a letter bias, and none in noise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import synthetic
from depthcal.analysis import layers
from depthcal.calibration.lenses import LENSES
from depthcal.calibration.lenses.base import with_scores
from depthcal.records.folds import splits

CODES, N = ("en", "de"), 400
FITTED = ["centred", "tuned", "attention"]


def planted(seed=0, prior=(0, 0, 0, 0)):
    """Layer 1 is noise, 2 knows what the last does, and both like a letter of each language's own."""
    rng = np.random.default_rng(seed)
    true = 2.5 * rng.normal(size=(2, N, 4)) + np.array(prior)
    gold = (true + rng.gumbel(size=true.shape)).argmax(axis=-1)
    liking = 12 * np.eye(4)[[0, 2], None]
    logits = np.stack([rng.normal(size=true.shape) + liking, true + liking, true], axis=2)
    activations = synthetic.noise_inside(rng, logits)
    activations.all_states[:, 1, :4] = true.reshape(-1, 4) + np.array([12, 0, 0, 0])
    activations.all_attention[:, 1, 0, :, 1] = (true + liking).reshape(-1, 4)
    return synthetic.trajectories(logits, gold, CODES, activations)


def through(name, data, labelled=CODES):
    return with_scores(data, LENSES[name].cross_fitted(data, labelled))


@pytest.mark.parametrize("name", FITTED)
def test_a_hidden_signal_is_found_and_the_last_layer_is_left_alone(name):
    data = planted()
    seen = through(name, data)
    assert data.correct[:, 1].mean() < 0.3
    assert seen.correct[:, 1].mean() > data.correct[:, -1].mean() - 0.04 > 0.65
    np.testing.assert_array_equal(seen.confidence[:, -1], data.confidence[:, -1])


@pytest.mark.parametrize("name", FITTED)
def test_none_is_found_in_noise(name):
    accuracies = [through(name, planted(seed)).correct[:, 0].mean() for seed in range(10)]
    assert np.mean(accuracies) == pytest.approx(0.25, abs=0.015) and max(accuracies) < 0.3


@pytest.mark.parametrize("name", FITTED)
def test_no_item_s_own_gold_affects_its_reading(name):
    data = planted()
    own = data.item == data.item[7]
    other = replace(data, gold=np.where(own, (data.gold + 1) % 4, data.gold))
    np.testing.assert_array_equal(through(name, other).logprobs[own], through(name, data).logprobs[own])


@pytest.mark.parametrize("name", FITTED)
def test_a_lens_follows_the_model_and_not_the_gold(name):
    data = planted()
    seen = through(name, replace(data, gold=(data.gold + 1) % 4))
    assert (seen.answer[:, 1] == data.answer[:, -1]).mean() > 0.8


def test_centred_subtracts_each_letter_s_balanced_mean_over_the_other_folds():
    data = planted()
    held_out, english = next(splits(data, 5, seed=0)), data.language == 0
    others = ~held_out & english
    means = np.mean([data.logprobs[others & (data.gold == at), 1].mean(axis=0) for at in range(4)], axis=0)
    expected = softmax(data.logprobs[held_out & english, 1] - means, axis=1)
    np.testing.assert_allclose(
        np.exp(through("centred", data).logprobs[held_out & english, 1]), expected, atol=1e-4
    )


def test_centred_keeps_the_signal_where_most_answers_are_a_if_it_may_see_the_labels():
    data = planted(prior=(4, 0, 0, 0))
    balanced, plain = (through("centred", data, labelled).correct[:, 1].mean() for labelled in (CODES, ()))
    assert balanced > plain + 0.05


def test_the_map_of_heads_shows_the_one_that_knows_in_both_languages():
    data = planted()
    best = layers.best_heads(layers.head_accuracies(data, LENSES["attention"].head_answers(data)), count=1)
    assert best[["layer", "head", "shared"]].to_numpy().tolist() == [[2, 1, 1]] * 2
    assert (best["accuracy"] > 0.65).all()
