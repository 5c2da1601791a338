"""Nothing is scored on what it was fitted on."""

import numpy as np
import pytest

import synthetic
from depthcal.analysis import studies
from depthcal.analysis.crossfit import cross_fit
from depthcal.records.folds import splits
from depthcal.records.settings import Fitting
from synthetic import compare, fit


@pytest.mark.parametrize(
    "settings", [Fitting(), Fitting(rule="paper", scope="language", answer="keep"), Fitting(folds=1)]
)
def test_a_question_s_own_gold_never_changes_its_prediction(settings):
    logits, gold, codes = synthetic.layered(n=60)
    activations = synthetic.noise_inside(np.random.default_rng(0), logits)
    before = cross_fit(synthetic.trajectories(logits, gold, codes, activations), settings)
    item = before.data.item[3]
    gold[:, int(item[1:])] = (gold[:, int(item[1:])] + 1) % 4
    after = cross_fit(synthetic.trajectories(logits, gold, codes, activations), settings)
    own = before.data.item == item
    assert own.sum() == 2 and not before.unavailable
    for name, prediction in before.predictions.items():
        np.testing.assert_array_equal(
            prediction.confidence[own], after.predictions[name].confidence[own], name
        )
    if settings.folds > 1:  # the other folds did learn from it
        assert (before.predictions["stack"].confidence != after.predictions["stack"].confidence).any()


def test_folds_split_by_question():
    data = synthetic.trajectories(*synthetic.layered(n=53))
    masks = list(splits(data, 5, seed=0))
    assert (np.sum(masks, axis=0) == 1).all()
    assert all(set(data.item[mask]).isdisjoint(data.item[~mask]) for mask in masks)
    assert (masks[0] != next(splits(data, 5, seed=1))).any()


def test_keep_mode_keeps_every_answer_and_no_good_layer_means_final():
    logits, gold, codes = synthetic.layered(n=200)
    data = synthetic.trajectories(logits, gold, codes)
    for prediction in cross_fit(data, Fitting(answer="keep")).predictions.values():
        np.testing.assert_array_equal(prediction.answer, data.answer[:, -1])
    tried = studies.by_hand(data, Fitting(), None, studies.ManualMix(best=3, good=(), alpha=0, beta=0))
    for name in ("good-layers-prob", "good-layers-hidden", "steering"):
        np.testing.assert_array_equal(tried.predictions[name].confidence, data.confidence[:, -1])


def test_questions_with_fewer_options_never_get_a_missing_one():
    logits, gold, codes = synthetic.layered(n=60)
    logits[:, ::2, :, 2:], gold[:, ::2] = -np.inf, gold[:, ::2] % 2
    data = synthetic.trajectories(
        logits, gold, codes, synthetic.noise_inside(np.random.default_rng(0), logits)
    )
    fits = cross_fit(data, Fitting(rule="paper", folds=1))
    assert set(data.n_options) == {2, 4} and not fits.unavailable
    for name, prediction in fits.predictions.items():
        assert (prediction.answer < fits.data.n_options).all() and np.isfinite(prediction.confidence).all(), (
            name
        )


def test_fit_on_uses_one_language_s_labels_and_scores_all():
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 1500, 2)
    too_sure_in_english = logits * np.array([4, 1])[:, None, None]
    data = synthetic.trajectories(too_sure_in_english[:, :, None], gold, ("en", "de"))
    method = "temperature-per-language"
    assert list(fit(method, data, fit_on=("en",)).params.values()) == pytest.approx([4, 4], rel=0.1)
    comparison = compare(data, ["final", method], fit_on=("en",))
    english, german = (comparison.change(method, "final", "loss", code).value for code in ("en", "de"))
    assert english < -0.02 < 0.02 < german
