import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthcal.questions import open_benchmark
from depthcal.questions.grading import matching


def test_mkqa_s_official_answerable_scores(real_data, tmp_path):
    folder = real_data / "mkqa" / "official_test"
    (tmp_path / "mkqa.jsonl").write_bytes(gzip.decompress((folder / "test_mkqa.jsonl.gz").read_bytes()))
    lines = (folder / "en_prediction.jsonl").read_text(encoding="utf-8").splitlines()
    said = {str(row["example_id"]): row for row in map(json.loads, lines)}
    expected = json.loads((folder / "expected_metrics.json").read_text())
    benchmark = open_benchmark("mkqa", tmp_path)
    questions = benchmark.questions("en")
    assert len(questions) == 3 and "3 mkqa question(s) have no short answer" in benchmark.notices[0]
    # The official figures are at the threshold above which a prediction counts as no answer.
    answers = [
        said[q.id]["prediction"] * (said[q.id]["no_answer_prob"] <= expected["best_f1_threshold"])
        for q in questions
    ]
    for score, name in ((matching.exact_match, "em"), (matching.token_f1, "f1")):
        mean = np.mean(
            [score(answer, q.accepted, "en") for answer, q in zip(answers, questions, strict=True)]
        )
        assert 100 * mean == pytest.approx(expected[f"best_answerable_{name}"], abs=0.01)


@pytest.mark.parametrize(
    ("answer", "gold", "language", "exact", "f1"),
    [
        ("The Beatles!", "beatles", "en", True, 1),
        ("red big cat", "big cat", "en", False, 0.8),
        ("東京都", "東京", "ja", False, 0.8),
        ("北京。", "北京", "zh-TW", False, 0.8),
        ("서울시", "서울", "ko", False, 0),
        ("lait", "it", "fr", True, 1),
        ("les chats", "s chats", "fr", True, 1),
        ("القاهرة", "قاهرة", "ar", True, 1),
    ],
)
def test_mkqa_rules_with_their_quirks(answer, gold, language, exact, f1):
    assert matching.exact_match(answer, [gold], language) == exact
    assert matching.token_f1(answer, [gold], language) == pytest.approx(f1)


@pytest.mark.parametrize(
    ("answer", "gold", "language", "right"),
    [
        ("「東京」。", "東京", "ja", True),
        ("１９９４", "1994", "zh", True),
        ("١٩٩٤", "1994", "ar", True),
        ("๒๕", "25.0", "th", True),
        ("២៥។", "25", "km", True),
        ("ข้าว", "ขาว", "th", False),
        ("مِصْر", "مصر", "ar", True),
        ("שָׁלוֹם", "שלום", "he", True),
        ("l’Italie", "Italie", "fr", True),
        ("İzmir", "izmir", "tr", True),
        ("1,000", "1000", "en", True),
        ("2,5", "2.5", "de", True),
        ("2.5", "25", "en", False),
        ("-5", "5", "en", False),
        ("1 2", "12", "en", False),
        ("2.718", "2718", "en", False),
        ("–7", "7", "en", False),
        ("–7", "-7", "en", True),
        ("2.000", "2000", "en", False),
        ("2.000", "2000", "de", True),
        ("2,000", "2000", "de", False),
        ("2.000", "2", "en", True),
        ("1 234,5", "1234.5", "fr", True),
        ("12,34,567", "1234567", "hi", True),
        ("٢٫٥", "2.5", "ar", True),
        (".5", "0.50", "en", True),
        (".5", "5", "en", False),
        ("100", "1", "en", False),
        ("5%", "5", "en", False),
        ("5 %", "5%", "fr", True),
        ("$5", "€5", "en", False),
        ("C#", "C", "en", False),
        ("C++", "C", "en", False),
        ("O-", "O", "en", False),
        ("10²", "102", "en", False),
        ("½", "1/2", "en", True),
        ("1/2", "1:2", "en", False),
        ("1990–1995", "1990-1995", "en", True),
        ("2020-01-02", "2020/01/02", "en", True),
        ("2.1.2020", "2/1/2020", "de", True),
        ("COVID-19", "covid 19", "en", True),
        ("Paris.", "paris", "en", True),
    ],
)
def test_unicode_match(answer, gold, language, right):
    assert matching.unicode_match(answer, [gold], language) == right


def test_prem_goes_both_ways_and_an_empty_answer_is_never_right():
    assert matching.prem("It is Paris.", ["paris"]) and matching.prem("Curie", ["Marie Curie"])
    assert not matching.prem("Paris", ["The"]) and not matching.prem("Rome", ["Paris"])
    for empty in ("", " ", "..."):
        assert not matching.prem(empty, ["x", ""])
        assert not matching.exact_match(empty, ["x", ""], "en") and not matching.unicode_match(
            empty, ["x", ""], "en"
        )


@pytest.mark.parametrize(
    "reply",
    ["85%", "0.85", "0,85", "８５％", "٨٥٪", "٠٫٨٥", "%85", "85", "About .85, I think", "8.5/10", "85 %\n3"],
)
def test_stated_confidences(reply):
    assert matching.stated_confidence(reply) == pytest.approx(0.85)


@pytest.mark.parametrize(
    ("reply", "stated"),
    [("8 out of 10", 0.8), ("9 in 10", 0.9), ("4 von 5", 0.8), ("7 из 10", 0.7), ("0.7 in my view", 0.7)],
)
def test_a_confidence_out_of_a_whole(reply, stated):
    assert matching.stated_confidence(reply) == pytest.approx(stated)


@pytest.mark.parametrize("reply", ["", "Very sure", "1994", "-0.5", "3/0", "Sure.\n0.9"])
def test_a_reply_with_no_probability_is_missing(reply):
    assert matching.stated_confidence(reply) is None


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(), st.sampled_from(["en", "fr", "ar", "th", "und"]))
def test_any_text_can_be_scored(text, language):
    stated = matching.stated_confidence(text)
    assert stated is None or 0 <= stated <= 1
    assert matching.unicode_match(text, [text], language) == bool(matching.unicode_form(text, language))
    assert 0 <= matching.token_f1(text, ["a cat", text], language) <= 1


def test_mlingconf_common_s_faked_gap_is_measurable(real_data):
    benchmark = open_benchmark("mlingconf-common", real_data / "mlingconf")
    unlisted = {
        code: sum(
            matching.prem_form(q.accepted[0]) not in matching.prem_form(q.text)
            for q in benchmark.questions(code)
        )
        for code in ("en", "zh")
    }
    assert unlisted["en"] == 0 and 55 <= unlisted["zh"] <= 64
