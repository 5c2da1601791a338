from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import depthcal
from depthcal.analysis import checking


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
    assert list(rows[0]) == ["language", "n", "coverage", "error", "target", "ece", "holds"]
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
    english, german = cli.json("check", tmp_path / "c.json")
    assert (english["n"], german["n"], german["coverage"], german["error"]) == (4, 30, 0, None)


def test_format_1_cannot_tell_an_overlap(cli):
    released = Path(__file__).parents[2] / "released"
    cli("import", released / "choice-1.depthcal")
    assert cli.json("check", released / "calibrator-1.json") and "cannot be told" in cli.last.err


def test_the_test_is_exact_and_corrected_for_the_languages():
    def holds(*wrong):
        applied = {
            str(at): checking.Applied(np.ones(100), np.arange(100) >= count, np.ones(100, bool))
            for at, count in enumerate(wrong)
        }
        return checking.table(applied, 0.2)["holds"].tolist()

    assert (
        binomtest(27, 100, 0.2, alternative="greater").pvalue
        > 0.05
        > binomtest(28, 100, 0.2, alternative="greater").pvalue
        > 0.025
    )
    assert (holds(27), holds(28), holds(28, 10), holds(28, 50)) == (
        [True],
        [False],
        [True, True],
        [False, False],
    )
