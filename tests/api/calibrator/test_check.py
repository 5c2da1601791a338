import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import depthcal
from depthcal.analysis import checking
from depthcal.records.coverage import Coverage


def predictions(seed, worse_in_german=0.0):
    """Every file numbers its rows from 0."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [*range(800)] * 2,
            "language": np.repeat(["en", "de"], 800),
            "confidence": rng.uniform(0.3, 1, 1600),
        }
    )
    return frame.assign(
        correct=rng.random(1600) < frame["confidence"] - worse_in_german * (frame["language"] == "de")
    )


@pytest.fixture
def saved(tmp_path):
    depthcal.from_predictions(predictions(0)).calibrator("platt-per-language").save(tmp_path / "c.json")
    return tmp_path / "c.json"


def test_it_passes_on_like_questions_and_exits_with_3_after_a_shift(cli, saved):
    new, calibrator = predictions(1), depthcal.load_calibrator(saved)
    depthcal.from_predictions(new)
    rows = cli.json("check", saved)
    assert [(row["result"], row["holds"]) for row in rows] == [("holds", True)] * 2
    english = new[:800][[not calibrator.calibrate(sure, "en").abstain for sure in new["confidence"][:800]]]
    assert (rows[0]["n"], rows[0]["coverage"], rows[0]["error"]) == pytest.approx(
        (800, len(english) / 800, 1 - english["correct"].mean())
    )
    shifted = depthcal.from_predictions(predictions(1, 0.3))
    assert cli.attempt("check", saved).status == 3 and "in German" in cli.last.err
    assert shifted.check(calibrator)["holds"].tolist() == [True, False]


def test_the_questions_that_it_was_fitted_on_are_left_out(cli, saved):
    assert "nothing new" in cli.refusal("check", saved)
    depthcal.from_predictions(
        pd.concat([predictions(0).query("id < 300"), predictions(1).query("id >= 300")])
    )
    assert [row["n"] for row in cli.json("check", saved)] == [500, 500] and "600 of 1,600" in cli.last.err


@pytest.mark.parametrize(
    ("method", "lens"), [("probe", None), ("best-last-hidden", "raw"), ("best-layer", "centred")]
)
def test_a_run_that_has_grown_is_checked_on_its_new_questions(run, cli, tmp_path, method, lens):
    run("--languages", "en", "--limit", 26)
    depthcal.open_run(lens=lens).calibrator(method, 0.99).save(tmp_path / "c.json")
    run("--languages", "en,de", "--limit", 30)
    english, german = json.loads(cli.attempt("check", tmp_path / "c.json", "--json").out)
    assert (english["n"], german["n"], german["coverage"], german["error"]) == (4, 30, 0, None)


def test_format_1_cannot_tell_an_overlap(cli):
    released = Path(__file__).parents[2] / "released"
    cli("import", released / "choice-1.depthcal")
    assert cli.attempt("check", released / "calibrator-1.json").status == 4
    assert "cannot be told" in cli.last.err and "coverage is not tested" in cli.last.err


def results(*counts, certified=None):
    """The result in each language, given its numbers of wrong answers, answers and questions."""
    applied = {
        str(at): checking.Applied(np.ones(n), np.arange(n) >= wrong, np.arange(n) < given, True, certified)
        for at, (wrong, given, n) in enumerate(counts)
    }
    return checking.table(applied, 0.2)["result"].tolist()


def test_the_tests_are_exact_and_corrected_for_the_languages():
    for wrong in range(15, 35):
        is_broken = binomtest(wrong, 100, 0.2, "greater").pvalue <= 0.05
        holds = binomtest(wrong, 100, 0.3, "less").pvalue <= 0.05
        assert results((wrong, 100, 100)) == ["broken" if is_broken else "holds" if holds else "unclear"]
    assert results((28, 100, 100), (10, 100, 100)) == ["unclear", "holds"]
    assert results((28, 100, 100), (50, 100, 100)) == ["broken", "broken"]
    assert results((11, 36, 100)) == results((0, 5, 5)) == results((0, 0, 100)) == ["unclear"]
    for given in range(10, 20):
        is_broken = binomtest(given, 100, 0.2, "less").pvalue <= 0.05
        assert results((0, given, 100), certified=Coverage(40, 100)) == ["broken" if is_broken else "holds"]


@pytest.mark.parametrize(
    ("change", "status", "expected"),
    [
        (lambda new: new.assign(confidence=new["confidence"] / 2), 3, ["broken", "broken"]),
        (lambda new: new[:800].assign(language="sw", correct=False), 4, ["uncovered"]),
        (lambda new: new.replace({"language": {"de": "sw"}}), 0, ["holds", "uncovered"]),
        (lambda new: new[:808], 4, ["holds", "unclear"]),
    ],
    ids=["it answers nothing", "nothing is checked", "a new language", "few answers"],
)
def test_it_passes_only_on_what_it_has_checked(cli, saved, change, status, expected):
    depthcal.from_predictions(change(predictions(1)))
    assert cli.attempt("check", saved, "--json").status == status
    holds = {"holds": True, "broken": False}
    assert [(row["result"], row["holds"]) for row in json.loads(cli.last.out)] == [
        (result, holds.get(result)) for result in expected
    ]


def test_a_repeated_question_counts_once(cli, saved):
    rows = {"id": range(300), "question": [f"Is it {number % 6}?" for number in range(300)]}
    depthcal.from_predictions(pd.DataFrame(rows).assign(language="en", confidence=0.99, correct=True))
    [row] = json.loads(cli.attempt("check", saved, "--json").out)
    assert (row["n"], row["result"], cli.last.status) == (6, "unclear", 4)


def test_an_import_s_classes_may_come_in_any_order():
    def frame(seed):
        rng = np.random.default_rng(seed)
        shares = rng.dirichlet([0.2, 0.4, 0.8], 600)
        gold = (rng.random((600, 1)) > shares.cumsum(axis=1)[:, :2]).sum(axis=1)
        scores = pd.DataFrame(shares * [4, 1, 1], columns=["prob_cat", "prob_dog", "prob_eel"])
        return scores.div(scores.sum(axis=1), axis=0).assign(gold=np.array(["cat", "dog", "eel"])[gold])

    calibrator, new = depthcal.from_predictions(frame(0)).calibrator("debiased", 0.3), frame(1)
    applied = calibrator.apply(new.drop(columns="gold"))
    [error] = depthcal.from_predictions(new.iloc[:, [1, 2, 0, 3]]).check(calibrator)["error"]
    assert error == pytest.approx((applied["answer"] != new["gold"])[~applied["abstain"]].mean())
    with pytest.raises(depthcal.DepthcalError, match="fitted on the classes cat, dog, eel"):
        depthcal.from_predictions(new.rename(columns={"prob_eel": "prob_fox"}).replace("eel", "fox")).check(
            calibrator
        )
