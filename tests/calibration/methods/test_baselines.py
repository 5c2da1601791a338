import numpy as np
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import synthetic
from depthcal.calibration.fitting.arrays import log_odds
from depthcal.calibration.fitting.logistic import fit_isotonic
from synthetic import compare, fit


def test_platt_and_isotonic_match_scikit_learn():
    data = synthetic.trajectories(*synthetic.layered(codes=("en",)))
    confidence, correct = data.confidence[:, -1], data.correct[:, -1]
    odds = log_odds(confidence)[:, None]
    expected = LogisticRegression(C=1e6).fit(odds, correct).predict_proba(odds)[:, 1]
    np.testing.assert_allclose(fit("platt-per-language", data).apply(data).confidence, expected, atol=2e-3)
    tied, new = confidence.round(2), np.linspace(0, 1, 77)
    expected = IsotonicRegression(out_of_bounds="clip").fit(tied, correct).predict(new)
    np.testing.assert_allclose(np.interp(new, *fit_isotonic(tied, correct)), expected, atol=1e-9)


def test_debiased_removes_a_planted_liking_for_a_letter():
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 4000)
    data = synthetic.trajectories((logits + np.array([3, 0, 0, 0]))[:, :, None], gold)
    prediction = fit("debiased", data).apply(data)
    assert np.abs(prediction.confidence - softmax(logits[0], axis=1).max(axis=1)).mean() < 0.02
    assert prediction.correct(data).mean() > data.correct.mean() + 0.08


def test_debiased_is_harmless_when_most_answers_are_a():
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 12_000)
    logits = logits + np.array([3, 0, 0, 0])
    gold = (logits + np.random.default_rng(1).gumbel(size=logits.shape)).argmax(axis=-1)
    comparison = compare(synthetic.trajectories(logits[:, :, None], gold), ["final", "debiased"])
    assert (gold == 0).mean() > 0.6 and abs(comparison.saving("debiased", "final").share) < 0.005
