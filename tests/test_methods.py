import numpy as np
import pytest
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import synthetic
from depthcal.analysis import abstention, studies
from depthcal.analysis.comparison import Comparison, holm
from depthcal.analysis.crossfit import cross_fit, fit, splits
from depthcal.methods import METHODS, selection
from depthcal.methods.base import ANY, log_odds
from depthcal.methods.fitting import fit_isotonic, fit_temperature
from depthcal.metrics.bootstrap import REFIT_WIDENING
from depthcal.records import Settings


def compare(data, methods=METHODS, **settings):
    return Comparison(cross_fit(data, Settings(**settings), methods=methods))


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_temperature_is_recovered(seed):
    [logits], [gold] = synthetic.calibrated(np.random.default_rng(seed), 20_000)
    assert fit_temperature(3 * logits, gold) == pytest.approx(3, rel=0.04)


def test_platt_and_isotonic_match_scikit_learn():
    data = synthetic.trajectories(*synthetic.layered(codes=("en",)))
    confidence, correct = data.confidence[:, -1], data.correct[:, -1]
    odds = log_odds(confidence)[:, None]
    expected = LogisticRegression(C=1e6).fit(odds, correct).predict_proba(odds)[:, 1]
    np.testing.assert_allclose(
        fit("platt-per-language", data, Settings(), None).apply(data).confidence, expected, atol=2e-3
    )
    tied, new = confidence.round(2), np.linspace(0, 1, 77)
    expected = IsotonicRegression(out_of_bounds="clip").fit(tied, correct).predict(new)
    np.testing.assert_allclose(np.interp(new, *fit_isotonic(tied, correct)), expected, atol=1e-9)


def test_debiased_removes_a_planted_liking_for_a_letter():
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 4000)
    data = synthetic.trajectories((logits + np.array([3, 0, 0, 0]))[:, :, None], gold)
    prediction = fit("debiased", data, Settings(), None).apply(data)
    assert np.abs(prediction.confidence - softmax(logits[0], axis=1).max(axis=1)).mean() < 0.02
    assert prediction.correct(data).mean() > data.correct.mean() + 0.08


@pytest.mark.parametrize(
    "settings", [Settings(), Settings(rule="paper", scope="language", answer="keep"), Settings(folds=1)]
)
def test_a_question_s_own_gold_never_changes_its_prediction(settings):
    logits, gold, codes = synthetic.layered(n=60)
    before = cross_fit(synthetic.trajectories(logits, gold, codes), settings)
    item = before.data.item[3]
    gold[:, int(item[1:])] = (gold[:, int(item[1:])] + 1) % 4
    after = cross_fit(synthetic.trajectories(logits, gold, codes), settings)
    own = before.data.item == item
    assert own.sum() == 2 and len(before.predictions) == len(METHODS) - 1
    for name, prediction in before.predictions.items():
        np.testing.assert_array_equal(
            prediction.confidence[own], after.predictions[name].confidence[own], name
        )
    if settings.folds > 1:  # the other folds did learn from it
        assert (before.predictions["stack"].confidence != after.predictions["stack"].confidence).any()


def test_folds_split_by_question():
    data = synthetic.trajectories(*synthetic.layered(n=53))
    masks = list(splits(data, Settings()))
    assert (np.sum(masks, axis=0) == 1).all()
    assert all(set(data.item[mask]).isdisjoint(data.item[~mask]) for mask in masks)
    assert (masks[0] != next(splits(data, Settings(seed=1)))).any()


def test_pure_noise_rarely_beats_the_base_rate():
    claimed = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        gold = np.tile(rng.integers(4, size=120), (2, 1))
        comparison = compare(synthetic.trajectories(rng.normal(size=(2, 120, 3, 4)), gold, ("en", "de")))
        claimed += any(comparison.gains(method, "base-rate") for method in comparison.methods)
    assert claimed <= 2
    assert "no usable confidence" in comparison.advice
    assert set(comparison.table.query("method == 'base-rate'")["auroc"]) == {0.5}


def test_paired_intervals_cover_the_true_change():
    def draw(seed, n):
        logits, gold = synthetic.calibrated(np.random.default_rng(seed), n, 2)
        return synthetic.trajectories(2 * logits[:, :, None], gold, ("en", "de"))

    method, population = "temperature-per-language", draw(1000, 40_000)
    final = (population.confidence[:, 0] - population.correct[:, 0]) ** 2
    fitted = [fit(method, draw(seed, 240), Settings(), None).apply(population) for seed in range(2000, 2015)]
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


def test_the_paper_s_rule_picks_the_guessing_layer_and_the_guard_does_not():
    fooled = 0
    for seed in range(20):
        data = synthetic.trajectories(*synthetic.layered(seed))
        literal = selection.select(data, Settings(rule="paper"))[ANY]
        fooled += literal.best == 0
        assert literal.near_chance == (literal.best == 0)
        for scope in ("global", "language"):
            for choice in selection.select(data, Settings(scope=scope)).values():
                assert choice.best != 0 and 0 not in choice.good
    assert fooled >= 15


def test_a_guessing_layer_is_flagged_and_never_recommended():
    comparison = compare(synthetic.trajectories(*synthetic.layered()), rule="paper")
    assert "near chance: layer 1" in comparison.warning
    assert comparison.less_accurate("best-layer") and not comparison.less_accurate(comparison.recommended)


def test_the_verdict_finds_a_planted_effect_and_its_absence():
    logits, gold, codes = synthetic.layered(n=1500)
    present = compare(synthetic.trajectories(logits, gold, codes))
    assert METHODS[present.recommended].uses_layers and present.warning is None
    assert (
        present.layers_verdict.startswith("Intermediate layers help") and "German" in present.layers_verdict
    )
    absent = compare(synthetic.trajectories(logits[:, :, :3], gold, codes))
    assert absent.recommended == "final" and "no gain" in absent.layers_verdict
    assert absent.table.groupby("method")["recommended"].all().sum() == 1


def test_keep_mode_keeps_every_answer_and_no_good_layer_means_final():
    logits, gold, codes = synthetic.layered(n=200)
    data = synthetic.trajectories(logits, gold, codes)
    for prediction in cross_fit(data, Settings(answer="keep")).predictions.values():
        np.testing.assert_array_equal(prediction.answer, data.answer[:, -1])
    tried = studies.by_hand(data, Settings(), None, layer=2, layers=[], alpha=0, beta=0)
    for name in ("good-layers-prob", "good-layers-hidden", "steering"):
        np.testing.assert_array_equal(tried.predictions[name].confidence, data.confidence[:, -1])


def test_questions_with_fewer_options_never_get_a_missing_one():
    logits, gold, codes = synthetic.layered(n=200)
    logits[:, ::2, :, 2:], gold[:, ::2] = -np.inf, gold[:, ::2] % 2
    found = synthetic.predictions(logits, gold, codes)
    found.logprobs[np.isinf(found.logprobs)] = np.nan
    data = synthetic.loading.from_rows(
        synthetic.as_rows(found), synthetic.trajectories(*synthetic.layered(n=2)).info, synthetic.View()
    )
    assert set(data.n_options) == {2, 4}
    for name, prediction in cross_fit(data, Settings(rule="paper")).predictions.items():
        assert (prediction.answer < data.n_options).all() and np.isfinite(prediction.confidence).all(), name


def test_holm():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005}, 0.05) == ["a", "d"]


def test_stability_transfer_and_label_curve():
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 600, 2)
    opposite = logits * np.array([4, 0.25])[:, None, None]  # English too sure, German too shy
    data = synthetic.trajectories(np.stack([logits, opposite], axis=2), gold, ("en", "de"))
    shares = studies.chosen_layers(data, Settings()).set_index(["language", "layer"])["share"]
    assert shares["all", 1] > 0.95
    change = studies.transfer(data, Settings(), "temperature").set_index(["fitted_on", "scored_on"])["change"]
    assert max(change["en", "en"], change["de", "de"]) < 0 < min(change["en", "de"], change["de", "en"])
    curve = studies.label_curve(data, Settings(), ["platt-per-language"])
    assert curve["labels"].iloc[-1] == 480 and curve["change"].iloc[-1] < min(curve["change"].iloc[0], 0)


def test_certified_thresholds_keep_their_promise():
    def draw(seed, n):
        logits, gold = synthetic.calibrated(np.random.default_rng(seed), n)
        return synthetic.trajectories(2 * logits[:, :, None], gold)

    population, certified, broken = draw(999, 30_000), 0, 0
    for seed in range(60):
        frozen = abstention.freeze(draw(seed, 1000), Settings(), name="platt-per-language")
        if not np.isnan(threshold := frozen.table(0.25)["threshold"][0]):
            certified += 1
            broken += (
                ~population.correct[frozen.method.apply(population).confidence >= threshold]
            ).mean() > 0.25
    assert certified >= 40 and broken <= 3


def test_each_status_of_a_language():
    rng = np.random.default_rng(0)
    logits, gold = synthetic.calibrated(rng, 3000, 3, scale=3)
    logits[1] *= 5
    logits[2] = rng.normal(size=logits[2].shape)
    data = synthetic.trajectories(logits[:, :, None], gold, ("en", "de", "sw"))
    table = abstention.freeze(data, Settings()).table(0.2)
    assert table["status"].tolist() == ["usable as it is", "usable after calibration", "not usable"]
    [few] = abstention.freeze(data.take(slice(30)), Settings()).table(0.2).to_dict("records")
    assert few["status"] == "too little data" and few["labels_needed"] > 30
