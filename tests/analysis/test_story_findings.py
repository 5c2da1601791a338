"""The story's findings, on runs whose truth is known."""

import numpy as np
import pytest
from scipy.stats import binomtest

import synthetic
from depthcal.analysis import scores, story
from depthcal.analysis.gaps import language_gap
from depthcal.analysis.story import Belief, Cause
from depthcal.display.sentences import reliability, runs, terms
from depthcal.display.story import depth as depth_step


def stated(**rights):
    """200 answers in each language, of which 100 are 90% sure. So many of those are right."""
    confidence = np.tile(np.repeat([0.9, 0.5], 100), len(rights))
    correct = np.concatenate(
        [np.r_[np.arange(100) < right, np.arange(100) < 50] for right in rights.values()]
    )
    return synthetic.read(synthetic.stated(confidence[:, None], correct, tuple(rights)))


def depth(*layers, gold):
    data = synthetic.trajectories(np.stack(layers, axis=2), gold)
    return story.depth(data, scores.mean_by_layer(scores.by_layer(data)).set_index("layer"), "normed")


def test_each_language_s_sure_answers_are_judged_with_their_interval():
    rows = story.trust(stated(en=90, de=60, fr=100, sw=82)).rows
    # Swahili's 82 is too low to be believed, and not low enough among four tests.
    expected = [Belief.BELIEVED, Belief.OVERCONFIDENT, Belief.UNDERCONFIDENT, Belief.UNCLEAR]
    assert [row.belief for row in rows] == expected
    interval = binomtest(60, 100).proportion_ci(method="wilson")
    german = rows[1]
    assert (german.n, german.confidence, german.accuracy, german.low, german.high) == pytest.approx(
        (100, 0.9, 0.6, *interval)
    )


def test_a_few_sure_answers_are_not_believed_and_none_gives_way_to_all_answers():
    few = synthetic.read(synthetic.stated(np.full((10, 1), 0.9), np.arange(10) < 9))
    assert story.trust(few).rows[0].belief is Belief.UNCLEAR
    unsure = story.trust(synthetic.read(synthetic.stated(np.full((200, 1), 0.6), np.arange(200) < 120)))
    assert (unsure.sure_only, unsure.rows[0].n, unsure.rows[0].belief) == (False, 200, Belief.BELIEVED)


def test_calibrated_languages_are_seldom_accused_however_many_they_are():
    rng, codes = np.random.default_rng(0), tuple(f"a{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
    accused = 0
    for _ in range(40):
        confidence = rng.uniform(0.8, 1, (26 * 100, 1))
        found = story.trust(
            synthetic.read(synthetic.stated(confidence, rng.random((2600, 1)) < confidence, codes))
        )
        accused += any(row.belief in (Belief.OVERCONFIDENT, Belief.UNDERCONFIDENT) for row in found.rows)
    assert accused <= 2


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    true, gold = synthetic.calibrated(rng, 1500)
    return true, gold, rng.normal(size=true.shape)


def test_a_layer_that_is_only_less_sure_is_called_that(planted):
    true, gold, noise = planted
    found = depth(0.01 * noise, true, 4 * true, gold=gold)
    assert (found.forms_at, found.better.layer, found.better.cause) == (2, 2, Cause.SCALE)
    assert found.better.saving.share == pytest.approx(0, abs=1e-3)
    assert depth_step.step(found).sentence == (
        f"The answer has formed by layer 2 of 3; layer 2 is better calibrated than the last "
        f"({found.ece[1]:.0%} error against {found.ece[2]:.0%}), but only because it is less sure."
    )


def test_a_layer_that_knows_more_is_not(planted):
    true, gold, noise = planted
    better = depth(true, 3 * (true + 1.5 * noise), gold=gold).better
    assert (better.layer, better.cause) == (1, Cause.INFORMATION)


def test_a_layer_that_guesses_and_says_so_is_not_better_calibrated(planted):
    true, gold, noise = planted
    found = depth(0.01 * noise, 9 * true, 3 * true, gold=gold)
    assert found.ece[0] < found.ece[2] and (found.better, found.better_ruled_out) == (None, True)
    assert depth(0.01 * noise, true, gold=gold).forms_at is None


def test_an_ece_within_its_noise_floor_is_good_news():
    data = stated(en=91, de=60)
    gap = language_gap(data, scores.summary(data))
    assert gap.calibrated == ["en"]
    assert runs.language_gap(gap).endswith(
        "as well calibrated as these questions can show in English, and overconfident in German."
    )
    each = [scores.reliability({"": part.outcomes()}) for _, part in data.by_language()]
    said = [reliability.ece(bins, bins) for bins in each]
    assert ["as well calibrated as" in sentence for sentence in said] == [True, False]


def test_a_term_is_not_found_inside_another_word():
    assert terms.found_in("A spread-out layer is withheld outright from an uninformed layer.") == {}
    assert list(terms.found_in("Read-out")) == ["The read-out"]
