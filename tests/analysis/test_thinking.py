"""Whether thinking made a model more right or only more sure, on data with a known truth."""

import numpy as np
import pytest
from scipy import stats

import synthetic
from depthcal.analysis import thinking
from depthcal.display.sentences import thinking as sentences

CODES = ("en", "de", "sw")


def table(by_think):
    """From each budget's (languages, questions) confidences and verdicts."""
    runs = {}
    for budget, (confidence, correct) in by_think.items():
        stated = synthetic.stated(confidence.reshape(-1, 1), correct.ravel(), CODES[: len(correct)])
        runs[budget] = thinking.AtBudget(
            synthetic.read(stated), np.full(correct.size, budget / 2), np.arange(correct.size) % 4 == 0
        )
    return thinking.by_budget(runs)


def answers(rng, n, gain=0.0, surer=0.0, redrawn=0.3):
    """Before and after. Translations share their difficulty, and thinking draws some questions anew."""
    luck = rng.random(n) + 0.1 * rng.normal(size=(len(CODES), n))
    later = np.where(rng.random(n) < redrawn, rng.random(n) + 0.1 * rng.normal(size=luck.shape), luck)
    confidence = rng.uniform(0.4, 0.7, luck.shape)
    moved = confidence + surer + rng.uniform(-0.05, 0.05, n)
    return {0: (confidence, luck < 0.5), 256: (moved, later < 0.5 + gain)}


def test_the_changes_and_their_intervals_are_those_of_a_paired_t_test_over_questions():
    given = answers(np.random.default_rng(0), 600, gain=0.1, surer=0.2)
    found = thinking.verdict(table(given))
    for shift, before, after in zip((found.confidence, found.accuracy), given[0], given[256], strict=True):
        expected = stats.ttest_rel(after.mean(axis=0), before.mean(axis=0)).confidence_interval()
        assert (shift.before, shift.after) == pytest.approx((before.mean(), after.mean()))
        assert (shift.low, shift.high) == pytest.approx(expected, abs=0.06 * (expected.high - expected.low))
    assert (found.questions, found.cut) == (600, 0.25)
    assert f"from {given[0][1].mean():.1%} to {given[256][1].mean():.1%}" in sentences.effect(found)
    assert f"between {100 * found.accuracy.low:+.1f} and {100 * found.accuracy.high:+.1f}" in (
        sentences.effect(found)
    )


def test_each_language_has_its_own_row():
    given = answers(np.random.default_rng(1), 50, surer=0.2)
    row = table(given).set_index(["language", "think"]).loc["de", 256]
    confidence, correct = (part[1] for part in given[256])
    gaps = np.bincount(np.ceil(confidence * 10).astype(int), confidence - correct)
    expected = [correct.mean(), confidence.mean(), np.abs(gaps).sum() / 50, 128]
    assert row[["accuracy", "confidence", "ece", "length"]].tolist() == pytest.approx(expected)
    assert row["accuracy_change"] == pytest.approx(correct.mean() - given[0][1][1].mean())


@pytest.mark.parametrize(
    ("n", "gain", "surer", "effect"),
    [
        (400, 0.2, 0.2, "more right"),
        (400, -0.2, 0.2, "less right"),
        (400, 0, 0.2, "only more sure"),
        (400, 0, 0.01, "more sure"),  # by less than accuracy could have risen unseen
        (400, 0, -0.2, "less sure"),
        (400, 0, 0, "unclear"),
        (19, 0.5, 0.2, "too few"),
    ],
)
def test_a_planted_effect_is_named(n, gain, surer, effect):
    assert thinking.verdict(table(answers(np.random.default_rng(2), n, gain, surer))).effect == effect


@pytest.mark.parametrize(("n", "redrawn"), [(25, 0.2), (100, 1.0)])
def test_thinking_that_changes_nothing_is_seldom_said_to_change_the_accuracy(n, redrawn):
    rng = np.random.default_rng(3)
    effects = [thinking.verdict(table(answers(rng, n, redrawn=redrawn))).effect for _ in range(60)]
    assert effects.count("more right") + effects.count("less right") <= 6


def test_answers_that_all_stay_as_they_were_prove_no_equal_accuracy():
    accuracy = thinking.verdict(table(answers(np.random.default_rng(4), 30, redrawn=0))).accuracy
    assert accuracy.before == accuracy.after and accuracy.low < -0.05 and accuracy.high > 0.05
