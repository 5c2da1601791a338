"""Each warning fires on its own fault, and on no other."""

from dataclasses import replace

import numpy as np
import pytest

import synthetic
from depthcal.analysis.health import Problem, check
from depthcal.display.sentences.health import warning
from depthcal.records.texts import ItemCounts


def healthy(n=4000):
    logits, gold = synthetic.calibrated(np.random.default_rng(0), n)
    return 2 * logits[:, :, None], gold


def problems(data, item_counts=(), sizes=None):
    findings = check(data, item_counts, sizes)
    assert all("English" in warning(finding) for finding in findings)
    return {finding.problem: finding.where["en"].value for finding in findings}


def test_a_healthy_run_has_none():
    tally = ItemCounts(
        language="en", subject="", measured=4000, tokens=1000, unknown_tokens=10, unparsed=9, unlisted=9
    )
    assert problems(synthetic.trajectories(*healthy()), [tally], {"en": 4000, "de": 4100}) == {}


def test_near_chance():
    logits, gold = healthy()
    assert list(problems(synthetic.trajectories(logits, gold[:, ::-1]))) == [Problem.NEAR_CHANCE]


def test_no_right_answer_is_below_chance_and_not_near_it():
    logits, _ = healthy()
    assert problems(synthetic.trajectories(logits, logits[:, :, 0].argmin(axis=-1))) == {
        Problem.BELOW_CHANCE: 0
    }


def test_few_right():
    found = synthetic.stated(np.full((200, 1), 0.9), np.arange(200) < 3)
    assert problems(synthetic.read(found)) == {Problem.FEW_RIGHT: 3}


def test_low_mass():
    data = replace(synthetic.trajectories(*healthy()), mass=np.full((4000, 1), 0.4))
    assert problems(data) == pytest.approx({Problem.LOW_MASS: 0.4})


def test_one_letter_unless_that_letter_is_mostly_right():
    logits, gold = healthy()
    logits[..., 2] += 8
    assert list(problems(synthetic.trajectories(logits, gold))) == [Problem.ONE_LETTER]
    assert Problem.ONE_LETTER not in problems(synthetic.trajectories(logits, np.where(gold == 0, 0, 2)))


def test_only_a_handful_of_questions_is_a_caution_and_an_ece_within_its_noise_floor_is_none():
    logits, gold = healthy(40)
    assert problems(synthetic.trajectories(logits / 2, gold)) == {}
    assert problems(synthetic.trajectories(logits[:, :29] / 2, gold[:, :29])) == {Problem.FEW_QUESTIONS: 29}


def test_uneven():
    assert problems(synthetic.trajectories(*healthy()), sizes={"en": 4000, "de": 9000}) == {
        Problem.UNEVEN: 4000
    }


def test_a_measured_language_whose_questions_no_other_has():
    codes = ("en", "de", "fr")
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 4000, len(codes))
    paired = synthetic.trajectories(2 * logits[:, :, None], gold, codes)
    sizes = dict.fromkeys(codes, 4000)
    assert problems(paired, sizes=sizes) == {}

    apart = replace(paired, question=paired.question + 4000 * (paired.language_codes == "en"))
    [finding] = check(apart, sizes=sizes)
    assert (finding.problem, list(finding.where)) == (Problem.UNPAIRED, ["en"])
    assert "not paired with translations in English (n = 4,000)" in warning(finding)
    assert check(apart) == []  # an import's ids may be mere row numbers


@pytest.mark.parametrize(
    ("count", "problem", "value"),
    [
        ("unknown_tokens", Problem.UNKNOWN_TOKENS, 0.4),
        ("too_long", Problem.TOO_LONG, 40),
        ("not_finite", Problem.NOT_FINITE, 40),
        ("unparsed", Problem.UNPARSED, 0.2),
        ("unlisted", Problem.UNLISTED, 0.2),
    ],
)
def test_what_the_store_counts(count, problem, value):
    tally = ItemCounts(language="en", subject="", measured=200, tokens=100, **{count: 40})
    assert problems(synthetic.trajectories(*healthy()), [tally]) == {problem: value}
