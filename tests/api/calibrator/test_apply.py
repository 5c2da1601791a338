"""A calibrator on files and frames without labels."""

import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from scipy.special import expit, logit

import depthcal
from depthcal.analysis import drift
from depthcal.questions import atlas
from depthcal.records.coverage import Coverage

ADDED = ["answer", "confidence", "abstain"]
PETS = ["cat", "dog", "eel"]


def stated(seed, n=1600, top=1.0):
    rng = np.random.default_rng(seed)
    sure = rng.uniform(0.3, top, n).round(4)
    frame = pd.DataFrame({"id": range(n), "language": np.resize(["en", "de"], n), "confidence": sure})
    return frame.assign(correct=rng.random(n) < sure)


def classified(seed, n=900):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet([0.3, 0.4, 0.5], n)
    gold = (rng.random(n)[:, None] > shares.cumsum(axis=1)[:, :2]).sum(axis=1)
    return pd.DataFrame(shares, columns=[f"prob_{pet}" for pet in PETS]).assign(gold=np.array(PETS)[gold])


@pytest.fixture
def saved(tmp_path):
    depthcal.from_predictions(stated(0)).calibrator("platt-per-language").save(tmp_path / "c.json")
    return tmp_path / "c.json"


@pytest.fixture
def apply(cli, saved, tmp_path):
    """`depthcal apply` on a file with this content. It gives the path of the file that was written."""

    def written(content, *flags, name="in.csv", out="out.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        cli.attempt("apply", saved, tmp_path / name, "--out", tmp_path / out, *flags)
        return tmp_path / out

    return written


def test_the_file_gets_the_formula_s_confidences_and_drift_exits_with_3(cli, apply, saved):
    new, file = stated(1).drop(columns="correct"), json.loads(saved.read_text())
    out = pd.read_csv(apply(new.to_csv(index=False), "--json"))
    slope, offset = np.array([file["params"][code] for code in new["language"]]).T
    expected = expit(slope * logit(new["confidence"]) + offset)
    assert cli.last.status == 0 and list(out) == ["id", "language", "original_confidence", *ADDED]
    np.testing.assert_allclose(out["confidence"], expected, atol=1e-4)
    assert out["abstain"].equals(expected < new["language"].map(file["thresholds"]))
    english = json.loads(cli.last.out)[0]
    assert english == {
        "language": "en",
        "n": 800,
        "coverage": pytest.approx(1 - out["abstain"][::2].mean()),
        "certified_coverage": depthcal.load_calibrator(saved).coverage["en"],
        "drift": False,
    }
    shifted = pd.concat([new[::2], stated(2, top=0.7)[1::2], new[:5].assign(language="Swahili")])
    assert len(pd.read_csv(apply(shifted.to_csv(), "--json"))) == 1605 and cli.last.status == 3
    assert [row["drift"] for row in json.loads(cli.last.out)] == [False, True, None]
    assert "Drift in German" in cli.last.err and "no threshold for Swahili" in cli.last.err


@pytest.mark.parametrize(
    ("seen", "certified", "drifts"),
    [
        ((45_000, 100_000), (5000, 10_000), False),  # clearly, but not by much
        ((2, 10), (500, 1000), False),  # by much, but not clearly
        ((6300, 10_000), (25, 50), False),  # the certified coverage is itself uncertain
        ((300, 1000), (500, 1000), True),
        ((700, 1000), (500, 1000), True),
        ((0, 1000), (80, 1000), True),
    ],
)
def test_drift_is_a_clear_and_large_difference(seen, certified, drifts):
    found = drift.table({"en": np.arange(seen[1]) < seen[0]}, {"en": Coverage(*certified)})
    assert found["drift"].tolist() == [drifts]


def test_a_question_that_is_asked_again_and_again_is_no_drift(cli, apply):
    new = stated(1).drop(columns="correct")
    apply(pd.concat([new, *[new.nsmallest(1, "confidence")] * 3000]).to_csv(index=False), "--json")
    assert cli.last.status == 0 and [row["n"] for row in json.loads(cli.last.out)] == [800, 800]


def test_text_stays_text_and_a_row_that_cannot_be_read_abstains(cli, apply):
    content = "id,note,lang,pred,conf,change\n007,=1+1,en,@a,0.99,-0.50\n8,NA,en,b,n/a,-1\n9,x,?!,c,0.99,2\n"
    rows = list(csv.reader(apply(content).read_text().splitlines()))
    assert rows[1][:7] == ["007", "'=1+1", "en", "'@a", "0.99", "-0.50", "'@a"] and rows[1][8] == "False"
    assert rows[2] == ["8", "NA", "en", "b", "n/a", "-1", "", "", "True"] and rows[3][8] == "True"
    assert "no confidence and abstain: 3." in cli.last.err and "language and abstain: 4." in cli.last.err
    cells = list(load_workbook(apply(content, out="out.xlsx")).active.iter_rows())[1]
    assert [(cell.value, cell.data_type) for cell in cells[:2]] == [("007", "s"), ("=1+1", "s")]
    assert pd.read_parquet(apply(content, out="out.parquet"))["id"].tolist() == ["007", "8", "9"]


def test_json_and_parquet_keep_their_types(apply):
    record = {"id": "12", "tags": [1, "ü"], "big": 2**60 + 1, "confidence": 0.99}
    kept = {"id": "12", "tags": [1, "ü"], "big": 2**60 + 1, "original_confidence": 0.99, "abstain": False}
    written = json.loads(apply(json.dumps(record), name="in.jsonl", out="out.jsonl").read_bytes())
    assert {key: written[key] for key in kept} == kept
    frame = pd.DataFrame([record | {"tags": [1.5]}])
    [row] = pd.read_parquet(apply(frame.to_parquet(), name="in.parquet", out="o.parquet")).to_dict("records")
    assert (row["id"], row["tags"].tolist(), row["big"]) == ("12", [1.5], 2**60 + 1)


def test_nothing_of_the_user_s_is_replaced(cli, apply, tmp_path):
    content = "confidence\n0.9\n"
    out = apply(content)
    assert apply(content) == out and cli.last.status == 0
    out.write_text("mine")
    for name, message in (("out.csv", "--force"), ("in.csv", "the file that is read"), ("c.json", ".xlsx")):
        before = (tmp_path / name).read_bytes()
        assert apply(content, out=name).read_bytes() == before
        assert cli.last.status == 2 and message in cli.last.err
    assert apply("text\nhello\n", "--force").read_text() == "mine" and "lacks the column" in cli.last.err
    assert "abstain" in apply(content, "--force").read_text()


def test_its_output_is_not_taken_for_the_model_s_own(saved):
    calibrator, new = depthcal.load_calibrator(saved), stated(1)
    labelled_later = calibrator.apply(new.drop(columns="correct")).assign(correct=new["correct"])
    for read in (calibrator.apply, depthcal.from_predictions):
        with pytest.raises(depthcal.DepthcalError, match="confidence=original_confidence"):
            read(labelled_later)
    run = depthcal.from_predictions(labelled_later, columns="confidence=original_confidence,answer=")
    assert run.id == depthcal.from_predictions(new).id


def test_a_frame_keeps_its_rows_and_is_read_as_its_run_was():
    labelled = stated(0).assign(marks=lambda frame: frame.pop("confidence") * 10)
    calibrator = depthcal.from_predictions(labelled, columns={"confidence": "marks"}, scale=10).calibrator()
    frame = pd.DataFrame({"marks": [9.9, None, 0.9], "language": ["de", None, "en"]}, index=[7, 7, 2])
    found = calibrator.apply(frame)
    pd.testing.assert_frame_equal(found[list(frame)], frame)
    expected = [calibrator.calibrate(0.99, "de").confidence, np.nan, calibrator.calibrate(0.09).confidence]
    np.testing.assert_allclose(found["confidence"], expected)
    assert found["abstain"].tolist() == [False, True, True] and list(frame) == ["marks", "language"]
    assert [(row["language"], row["coverage"]) for row in found.attrs["coverage"]] == [("en", 0), ("de", 1)]
    assert list(calibrator.apply(frame[:0])) == [*frame, *ADDED]


def test_classes_are_matched_by_name_and_others_are_refused():
    calibrator, new = depthcal.from_predictions(classified(0)).calibrator("debiased"), classified(1, 30)
    expected = calibrator.calibrate_options(new.iloc[:, :3].to_numpy())
    keyed = new.iloc[:, :3].set_axis(PETS, axis=1)
    for frame in (
        new.iloc[:, [2, 0, 1]],
        keyed.iloc[:, ::-1],
        pd.DataFrame({"scores": keyed.to_dict("records")}),
    ):
        found = calibrator.apply(frame)
        assert found["answer"].tolist() == expected.answer.tolist() and set(found["answer"]) == set(PETS)
        np.testing.assert_allclose(found["confidence"], expected.confidence, atol=1e-6)
    for frame in (new.rename(columns={"prob_eel": "prob_fox"}), new.assign(prob_fox=0.0), new[["prob_cat"]]):
        with pytest.raises(depthcal.DepthcalError, match="fitted on the classes cat, dog, eel"):
            calibrator.apply(frame)


def test_one_number_is_the_probability_of_the_class_that_it_names():
    rng = np.random.default_rng(0)
    spam = rng.beta(0.4, 0.4, 600)
    labelled = pd.DataFrame({"prob_spam": spam, "gold": np.where(rng.random(600) < spam, "spam", "ham")})
    calibrator = depthcal.from_predictions(labelled).calibrator("temperature")
    for frame in ({"prob_spam": [0.9, 0.2]}, {"prob_ham": [0.1, 0.8]}, {"score": [0.9, 0.2]}):
        assert calibrator.apply(pd.DataFrame(frame))["answer"].tolist() == ["spam", "ham"]
    with pytest.raises(depthcal.DepthcalError, match="confidence in the prediction"):
        calibrator.apply(pd.DataFrame({"label": ["spam", "ham"], "score": [0.9, 0.8]}))


def test_the_rows_of_an_item_s_layers_share_its_answer():
    rng = np.random.default_rng(0)
    sure = rng.random((300, 3))
    rows = pd.DataFrame(
        {"id": np.repeat(range(300), 3), "layer": [1, 2, 3] * 300, "confidence": sure.ravel()}
    )
    labelled = rows.assign(correct=np.repeat(rng.random(300) < sure[:, 1], 3))
    calibrator = depthcal.from_predictions(labelled).calibrator("stack", 0.4)
    found = calibrator.apply(rows[1:30].sample(frac=1, random_state=0)).sort_index()
    expected = [calibrator.calibrate(list(layers)).confidence for layers in sure[1:10]]
    np.testing.assert_allclose(found["confidence"], [np.nan] * 2 + np.repeat(expected, 3).tolist())


def test_questions_are_asked_as_answer_asks_them(cli, ids, model, tmp_path):
    depthcal.open_run(ids["choice"]).calibrator("debiased", 0.9).save(tmp_path / "c.json")
    asked = [*atlas.questions("de")[:2], *atlas.questions("en")[:2], *atlas.questions("de")[:1]]
    rows = [[q.language, q.text, *q.options] for q in asked] + [
        ["en", "", *"abcd"],
        ["en", "x " * 3000, *"abcd"],
    ]
    pd.DataFrame(rows, columns=["lang", "question", *"ABCD"]).to_csv(tmp_path / "in.csv", index=False)
    cli.attempt(
        "apply", tmp_path / "c.json", tmp_path / "in.csv", "--out", tmp_path / "o.csv", "--model", model
    )
    calibrator, found = depthcal.load_calibrator(tmp_path / "c.json", model), pd.read_csv(tmp_path / "o.csv")
    expected = [calibrator.answer(q.text, q.options, language=q.language) for q in asked]
    assert found["answer"][:5].tolist() == [answer.answer for answer in expected]
    np.testing.assert_allclose(
        found["confidence"], [a.confidence for a in expected] + [np.nan] * 2, atol=5e-3
    )
    assert found["abstain"][5:].all() and "1 row(s) of in.csv have no question and abstain" in cli.last.err
    numbers = pd.DataFrame([[0.7, 0.1, 0.1, 0.1]], columns=["p_A", "p_B", "p_C", "p_D"])
    assert calibrator.apply(numbers)["confidence"][0] == pytest.approx(
        calibrator.calibrate_options(numbers.iloc[0]).confidence
    )


NUMPY_ALONE = """
import json, sys

class OnlyNumpy:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {"numpy", "depthcal", *sys.stdlib_module_names}:
            raise ModuleNotFoundError(name)

import numpy as np
sys.meta_path.insert(0, OnlyNumpy())
import depthcal

sure = depthcal.load_calibrator(sys.argv[1]).calibrate(np.array([0.99, 0.4, 0.99]), ["de", "en", "sw"])
pets = depthcal.load_calibrator(sys.argv[2]).calibrate_options(np.array([[0.1, 0.9, 0], [0.98, 0.01, 0.01]]))
print(json.dumps([sure.confidence.tolist(), sure.abstain.tolist(), pets.answer.tolist()]))
"""


def test_it_loads_and_calibrates_arrays_with_numpy_alone(saved, tmp_path):
    depthcal.from_predictions(classified(0)).calibrator("debiased").save(tmp_path / "pets.json")
    command = [sys.executable, "-c", NUMPY_ALONE, saved, tmp_path / "pets.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    confidence, abstain, pets = json.loads(done.stdout)
    calibrator = depthcal.load_calibrator(saved)
    singly = [calibrator.calibrate(*each).confidence for each in ((0.99, "de"), (0.4, "en"), (0.99, "sw"))]
    assert (confidence, abstain, pets) == (pytest.approx(singly), [False, True, True], ["dog", "cat"])
