import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score
from torchmetrics.functional.classification import binary_calibration_error

from depthcal.calibration import metrics
from depthcal.calibration.metrics.bootstrap import mean_of


def outcomes(seed, n=300, edges=False):
    rng = np.random.default_rng(seed)
    confidence = rng.integers(0, 9, n) / 8 if edges else rng.beta(3, 1.5, n)
    return confidence, rng.random(n) < confidence**1.6


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("edges", [False, True])
def test_brier_and_auroc_match_scikit_learn(seed, edges):
    confidence, correct = outcomes(seed, edges=edges)
    assert metrics.brier(confidence, correct) == pytest.approx(brier_score_loss(correct, confidence))
    assert metrics.auroc(confidence, correct) == pytest.approx(roc_auc_score(correct, confidence))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("n_bins", [1, 10, 15])
def test_ece_matches_torchmetrics(seed, n_bins):
    confidence, correct = outcomes(seed)
    expected = binary_calibration_error(torch.tensor(confidence), torch.tensor(correct).long(), n_bins=n_bins)
    assert metrics.ece(confidence, correct, n_bins=n_bins) == pytest.approx(expected.item())


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("binning", "strategy", "edges"), [("width", "uniform", True), ("mass", "quantile", False)]
)
def test_bins_match_scikit_learn_even_on_their_edges(seed, binning, strategy, edges):
    confidence, correct = outcomes(seed, edges=edges)
    accuracy, mean = calibration_curve(correct, confidence, n_bins=4, strategy=strategy)
    bins = metrics.reliability(confidence, correct, n_bins=4, binning=binning)
    np.testing.assert_allclose([bins["accuracy"], bins["confidence"]], [accuracy, mean])
    expected = np.abs(accuracy - mean) @ bins["n"] / len(correct)
    shuffled = np.random.default_rng(seed).permutation(len(correct))
    assert metrics.ece(confidence[shuffled], correct[shuffled], n_bins=4, binning=binning) == pytest.approx(
        expected
    )


def test_bins_close_on_the_right_with_zero_in_the_first():
    assert metrics.bin_index(np.array([0, 0.1, 0.1001, 0.3, 0.7, 1])).tolist() == [0, 0, 1, 2, 6, 9]


def test_one_item_and_one_class():
    assert metrics.ece([0.8], [True]) == pytest.approx(0.2)
    assert metrics.noise_floor([0.8]) == pytest.approx(0.8 * 0.2 + 0.2 * 0.8)
    assert metrics.noise_floor([0, 1, 1]) == 0
    assert np.isnan(metrics.auroc([0.2, 0.9], [True, True]))
    assert np.isnan(metrics.auroc([0.2, 0.9], [False, False]))


@pytest.mark.parametrize("confidence", [[], [1.2], [np.nan], [0.5, 0.5]])
def test_impossible_confidences_are_refused(confidence):
    with pytest.raises(ValueError, match="confidence"):
        metrics.ece(confidence, [True])


def test_answer_loss_does_not_pay_for_guessing():
    guess, able = ([0.25] * 4, [1, 0, 0, 0]), ([0.6] * 5, [1, 1, 1, 0, 0])
    assert metrics.brier(*guess) < metrics.brier(*able)
    assert metrics.answer_loss(*guess) == pytest.approx(0.9375)
    assert metrics.answer_loss(*able) == pytest.approx(0.64)


@pytest.mark.parametrize("n", [12, 100, 2000])
def test_noise_floor_is_the_mean_ece_of_calibrated_draws(n):
    confidence, _ = outcomes(0, n)
    rng = np.random.default_rng(1)
    draws = [metrics.ece(confidence, rng.random(n) < confidence) for _ in range(2000)]
    assert metrics.noise_floor(confidence) == pytest.approx(np.mean(draws), rel=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_smooth_ece_matches_relplot(seed):
    import relplot

    confidence, correct = outcomes(seed, 2000)
    assert metrics.smooth_ece(confidence, correct) == pytest.approx(
        relplot.smECE(confidence, correct * 1.0), abs=0.003
    )


@pytest.mark.parametrize(("right", "n"), [(0, 5), (7, 20), (30, 30)])
def test_wilson_matches_scipy(right, n):
    expected = binomtest(right, n).proportion_ci(method="wilson")
    np.testing.assert_allclose(metrics.wilson(right / n, n), expected, atol=1e-6)


@pytest.mark.parametrize("shift", [0.0, 0.02, 0.15])
def test_intervals_cover_the_truth(shift):
    def draw(rng, n):
        confidence = rng.uniform(0.3, 1, n)
        return confidence, rng.random(n) < confidence - shift

    rng = np.random.default_rng(0)
    population = draw(rng, 400_000)
    truth = {"ece": shift, "brier": metrics.brier(*population), "auroc": metrics.auroc(*population)}
    resampler = metrics.Resampler(np.arange(300), n_resamples=400)
    trials = [resampler.scores(slice(None), *draw(rng, 300)) for _ in range(200)]
    for name, value in truth.items():
        intervals = np.array([trial[name].interval() for trial in trials])
        assert ((intervals[:, 0] <= value) & (value <= intervals[:, 1])).mean() >= 0.9, name


def test_translations_are_drawn_together():
    confidence, correct = outcomes(0)
    resampler = metrics.Resampler(np.tile(np.arange(300), 2))
    copies = [
        resampler.scores(rows, confidence, correct)["accuracy"] for rows in (slice(300), slice(300, 600))
    ]
    assert mean_of(copies).interval() == pytest.approx(copies[0].interval())
