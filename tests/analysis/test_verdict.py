"""One verdict: which method to use, and whether the layers help."""

from dataclasses import replace

import numpy as np

import synthetic
from depthcal.analysis.verdict import Advice, Layers, judge
from depthcal.calibration.methods import METHODS
from synthetic import compare


def test_pure_noise_rarely_beats_the_base_rate():
    advice = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        gold = np.tile(rng.integers(4, size=120), (2, 1))
        comparison = compare(synthetic.trajectories(rng.normal(size=(2, 120, 3, 4)), gold, ("en", "de")))
        advice.append(judge(comparison).advice)
    assert advice.count(Advice.NO_USABLE_CONFIDENCE) >= 38
    assert set(comparison.table("base-rate", "no").query("method == 'base-rate'")["auroc"]) == {0.5}


def test_a_guessing_layer_is_flagged_and_never_recommended():
    comparison = compare(synthetic.trajectories(*synthetic.layered()), rule="paper")
    verdict = judge(comparison)
    assert verdict.guessing_pick.layer == 1 and verdict.guessing_pick.accuracy < 0.3
    assert comparison.less_accurate("best-layer") and not comparison.less_accurate(verdict.recommended)


def test_it_finds_a_planted_effect_and_its_absence():
    logits, gold, codes = synthetic.layered(n=1500)
    present = judge(compare(synthetic.trajectories(logits, gold, codes)))
    assert (present.layers, present.advice, present.guessing_pick) == (Layers.HELP, Advice.GAIN, None)
    assert present.layer_gain.method == present.recommended and present.layer_gain.languages == ["en", "de"]
    absent = judge(compare(synthetic.trajectories(logits[:, :, :3], gold, codes)))
    assert (absent.recommended, absent.advice, absent.layers) == (
        "final",
        Advice.OWN_CONFIDENCE,
        Layers.NO_GAIN,
    )
    alone = judge(compare(synthetic.trajectories(logits[:, :, 3:], gold, codes)))
    assert (alone.recommended, alone.layers) == ("temperature", Layers.UNTESTABLE)


def test_no_verdict_contradicts_itself_or_is_worse_than_a_temperature():
    """The effect is planted at sizes around the edge of significance."""
    met = set()
    for seed in range(12):
        logits, gold, codes = synthetic.layered(
            seed, n=100 + 50 * seed, codes=("en", "de", "fr", "it")[: 2 + seed % 3]
        )
        logits[1:, :, 3] = 3 * logits[1:, :, 2]  # the layers can help in English alone
        comparison = compare(synthetic.trajectories(logits, gold, codes), folds=2)
        verdict = judge(comparison)
        met.add(verdict.layers)
        assert METHODS[verdict.recommended].uses_layers == (verdict.layers_help == "yes")
        assert not (verdict.layers is Layers.NO_GAIN and verdict.layer_gain.languages)
        assert comparison.saving(verdict.recommended, "temperature-per-language").high >= -1e-9
    assert met >= {Layers.HELP, Layers.NO_GAIN}


def test_a_gain_in_one_language_of_many_is_said_to_be_just_that():
    codes = ("en", "ar", "de", "es", "fr", "hi", "it", "ja")
    logits, gold, _ = synthetic.layered(n=2500, codes=codes)
    logits[:, :, 3] = logits[:, :, 2]
    logits[0, :, 3] += 0.42 * np.random.default_rng(1).normal(size=(2500, 4))
    methods = ["base-rate", "final", "temperature-per-language", "best-layer"]
    verdict = judge(compare(synthetic.trajectories(logits, gold, codes), methods))
    assert (verdict.layers, verdict.layer_gain.languages) == (Layers.HELP_IN_SOME_LANGUAGES, ["en"])
    assert not METHODS[verdict.recommended].uses_layers


def test_layers_that_only_tell_the_kind_of_question_do_not_help():
    rng = np.random.default_rng(0)
    easy = rng.random(1500) < 0.5
    confidence = np.column_stack([0.2 + 0.6 * easy + rng.normal(0, 0.02, 1500), rng.uniform(0.3, 0.9, 1500)])
    found = synthetic.stated(confidence, rng.random(1500) < 0.2 + 0.6 * easy)
    assert judge(compare(synthetic.read(found))).layers is Layers.HELP
    told = judge(
        compare(synthetic.read(replace(found, subject=np.where(easy, "easy", "hard").astype(object))))
    )
    assert (told.recommended, told.layers) == ("platt-per-subject", Layers.NO_GAIN)


def test_a_temperature_at_its_bound_is_flagged():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.6, 1, (800, 1))
    right = rng.random(800) < np.concatenate([confidence[:400, 0], np.full(400, 0.1)])
    data = synthetic.read(synthetic.stated(confidence, right, ("en", "sw")))
    assert judge(compare(data)).temperature_at_bound == ["sw"]
