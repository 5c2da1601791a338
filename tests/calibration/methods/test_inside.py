"""`attention-heads` and `probe`, on planted side files."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import synthetic
from depthcal.analysis import verdict
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import cross_fit
from depthcal.calibration import metrics
from depthcal.calibration.methods.base import ANY, UnavailableError
from depthcal.records.settings import Fitting
from synthetic import compare, fit

CODES = ("en", "de")
COMPARED = ["base-rate", "final", "temperature-per-language", "debiased", "attention-heads", "probe"]


def weak_model(seed, n):
    rng = np.random.default_rng(seed)
    logits, gold = synthetic.calibrated(rng, n, 2, scale=0.7)
    logits = np.stack([rng.normal(size=logits.shape)] * 3 + [logits], axis=2)
    return logits, gold, synthetic.noise_inside(rng, logits)


def with_a_knowing_head(n=300):
    logits, gold, activations = weak_model(0, n)
    activations.all_attention[np.arange(2 * n), 1, 2, gold.ravel()] += 1.5
    activations.all_attention[:n, 1, 2, 0] += 4  # a habit of each language's own
    activations.all_attention[n:, 1, 2, 3] += 4
    return synthetic.trajectories(logits, gold, CODES, activations)


def test_attention_heads_finds_one_head_that_knows():
    data = with_a_knowing_head()
    comparison = compare(data, COMPARED)
    assert comparison.estimate("attention-heads", "accuracy").value > 0.85
    assert verdict.judge(comparison).recommended == "attention-heads"
    assert metrics.ece(*comparison.fits.outcomes("attention-heads")) < 0.05
    weights = np.reshape(fit("attention-heads", data).params[ANY]["weights"], (4, 3, -1)).sum(axis=-1)
    assert np.unravel_index(weights.argmax(), weights.shape) == (1, 2)


def test_the_heads_gain_is_owed_to_depth_only_if_the_last_layer_s_heads_were_tried():
    comparison = compare(with_a_knowing_head(100), [*COMPARED[:-1], "last-layer-attention"], folds=2)
    assert verdict.judge(comparison).layers_help == "yes"
    fits = comparison.fits
    del fits.predictions["last-layer-attention"]
    fits.unavailable["last-layer-attention"] = UnavailableError("The side files are gone.")
    found = verdict.judge(Comparison(fits))
    assert (found.layers, found.recommended) == (verdict.Layers.BASELINES_NOT_RUN, "attention-heads")


def test_fitted_on_english_alone_it_learns_the_other_language_s_habit_without_its_labels():
    data = with_a_knowing_head()
    fits = compare(data, COMPARED, fit_on=("en",))
    assert fits.estimate("attention-heads", "accuracy", "de").value > 0.8
    wrong_in_german = np.where(data.language == 0, data.gold, (data.gold + 1) % 4)
    misled = replace(data, gold=wrong_in_german, correct=data.answer == wrong_in_german[:, None])
    for name, prediction in cross_fit(misled, Fitting(fit_on=("en",))).predictions.items():
        if name in COMPARED:
            np.testing.assert_array_equal(prediction.confidence, fits.fits.predictions[name].confidence, name)


def test_the_probe_finds_the_layer_that_knows_whether_the_answer_is_right():
    logits, gold, activations = weak_model(0, 300)
    activations.all_states[:, 1, :4] += 1.5 * (logits[:, :, -1].argmax(axis=-1) == gold).reshape(-1, 1)
    data = synthetic.trajectories(logits, gold, CODES, activations)
    assert fit("probe", data).params[ANY]["layer"] == 1
    comparison = compare(data, COMPARED)
    np.testing.assert_array_equal(comparison.fits.predictions["probe"].answer, data.answer[:, -1])
    assert metrics.auroc(*comparison.fits.outcomes("probe")) > 0.9
    assert verdict.judge(comparison).recommended == "probe"


@pytest.mark.parametrize("final_layer", ["noise too", "informative"])
def test_on_noise_neither_claims_a_gain_in_more_than_one_trial_in_twenty(final_layer):
    claimed = Counter()
    for seed in range(40):
        logits, gold, activations = weak_model(seed, 80)
        if final_layer == "noise too":
            gold = np.random.default_rng(seed).permuted(gold, axis=1)
        comparison = compare(synthetic.trajectories(logits, gold, CODES, activations), COMPARED, folds=2)
        rival = "base-rate" if final_layer == "noise too" else "temperature-per-language"
        claimed.update(name for name in ("attention-heads", "probe") if comparison.gains(name, rival))
    assert max(claimed.values(), default=0) <= 2
