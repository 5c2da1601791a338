import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import synthetic
from depthcal.calibration.fitting.logistic import fit_logit, fit_temperature, fit_temperatures, fit_wide_logit


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_temperature_is_recovered(seed):
    [logits], [gold] = synthetic.calibrated(np.random.default_rng(seed), 20_000)
    assert fit_temperature(3 * logits, gold) == pytest.approx(3, rel=0.04)


def test_all_layers_temperatures_at_once_equal_one_by_one():
    [logits], [gold] = synthetic.calibrated(np.random.default_rng(0), 2000)
    layers = logits[:, None] * np.array([0.2, 1, 7])[:, None]
    expected = [fit_temperature(layers[:, at], gold) for at in range(3)]
    np.testing.assert_allclose(fit_temperatures(layers, np.tile(gold[:, None], 3)), expected, rtol=2e-3)


def test_both_conditional_logits_equal_scikit_learn_on_two_choices():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 2, 8))
    target = (features[..., 0] + rng.gumbel(size=(300, 2))).argmax(axis=1)
    oracle = LogisticRegression(C=1 / 5, fit_intercept=False, tol=1e-8).fit(
        features[:, 1] - features[:, 0], target
    )
    np.testing.assert_allclose(fit_logit(features, target, 5.0, np.zeros(8)), oracle.coef_[0], atol=1e-3)
    np.testing.assert_allclose(
        fit_wide_logit(features, target, 5.0, np.zeros((300, 2))), oracle.coef_[0], atol=5e-3
    )
