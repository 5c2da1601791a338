"""What an import keeps: the names of its classes, and all that an exported table holds."""

import io
import shlex

import numpy as np
import pandas as pd
import pytest

import depthcal
from depthcal.api import items
from depthcal.ingest.requests import repeat_command

CLASSES = ["=cat", "dog", "'-owl"]


@pytest.fixture
def animals():
    """A classifier that is too sure of itself."""
    rng = np.random.default_rng(0)
    true = rng.dirichlet([0.6] * 3, 300)
    gold = [CLASSES[rng.choice(3, p=row)] for row in true]
    said = true**2 / (true**2).sum(axis=1, keepdims=True)
    return pd.DataFrame(said, columns=CLASSES).assign(label=gold, id=[f"-{n:03}" for n in range(300)])


def test_tables_and_items_name_the_classes(animals, cli, sql, tmp_path):
    run = depthcal.from_predictions(animals)
    expected = list(zip(animals[CLASSES].idxmax(axis=1), animals["label"], strict=True))
    assert list(run.predictions()[["answer", "gold"]].itertuples(index=False, name=None)) == expected
    assert sql("SELECT answer, gold FROM predictions ORDER BY item") == expected
    trace = items.trace(run, "und", "-000")
    assert (trace.choice()[0], trace.path()["option"].tolist()) == (expected[0][0], CLASSES)
    cli("export", "--format", "bundle", "--no-text", "--out", tmp_path / "run.depthcal")
    assert "the names of the labels" in cli.last.out + cli.last.err
    cli("import", tmp_path / "run.depthcal", "--store", other := tmp_path / "other.duckdb")
    assert depthcal.open_run(store=other).predictions()["gold"].tolist() == animals["label"].tolist()


def test_a_predicted_label_is_kept_beside_its_confidence(sql):
    rows = {
        "id": [1, 1],
        "layer": [1, 2],
        "y_true": ["cat"] * 2,
        "y_pred": ["owl", "cat"],
        "conf": [0.6, 0.9],
    }
    run = depthcal.from_predictions(pd.DataFrame(rows))
    assert run.predictions()[["answer", "gold"]].to_numpy().tolist() == [["owl", "cat"], ["cat", "cat"]]
    assert sql("SELECT answer, gold FROM predictions ORDER BY layer") == [("owl", "cat"), ("cat", "cat")]
    assert items.trace(run, "und", "1").choice(1) == ("owl", 0.6)


def test_a_calibrator_takes_and_returns_the_classes(animals, tmp_path):
    depthcal.from_predictions(animals).calibrator("temperature").save(tmp_path / "c.json")
    calibrator = depthcal.load_calibrator(tmp_path / "c.json")
    answer = calibrator.calibrate_options({"dog": 0.9, "'-owl": 0.06, "=cat": 0.04})
    assert (calibrator.classes, answer.answer) == (tuple(CLASSES), "dog")
    assert answer.confidence == pytest.approx(0.68, abs=0.08)  # the square roots, renormalised
    assert answer == calibrator.calibrate_options([0.04, 0.9, 0.06])
    for wrong in ({"dog": 0.9, "cow": 0.1}, [0.9, 0.1]):
        with pytest.raises(depthcal.DepthcalError, match="exactly these classes"):
            calibrator.calibrate_options(wrong)


def test_a_binary_calibrator_takes_the_positive_class_s_probability(animals, cli, read):
    frame = pd.DataFrame(
        {"label": np.where(animals["label"] == "dog", "dog", "other"), "y_prob": animals["dog"]}
    )
    cli("import", read.file(frame.to_csv()), "--labels", "other,dog")
    calibrator = depthcal.open_run().calibrator("platt-per-language")
    assert [calibrator.calibrate_options(p).answer for p in (0.2, 0.8)] == ["other", "dog"]
    with pytest.raises(depthcal.DepthcalError, match="probability of 'dog'"):
        calibrator.calibrate(0.2)


def exported(cli, path, *arguments):
    cli("export", *arguments, "--format", "csv", "--table", "predictions", "--out", path)
    return pd.read_csv(io.BytesIO(path.read_bytes()), dtype=str, keep_default_na=False)


def test_an_exported_table_is_read_back_whole(animals, cli, run, read, tmp_path):
    asked = read.file("id,question,A,B,C,answer\n1,=1+1?,2,1,,A\n2,@ is?,at,'+,-x,B")
    ids = [depthcal.from_predictions(animals.head(9)).id]
    for flags in ((), ("--scoring", "text"), ("--columns", "options=", "--max-new-tokens", 2)):
        run("--benchmark", asked, *flags)
        ids.append(run.id)
    first = exported(cli, tmp_path / "first.csv", *ids)
    other = ("--store", tmp_path / "other.duckdb")
    again = [done["run"] for done in cli.json("import", tmp_path / "first.csv", *other)]
    second = exported(cli, tmp_path / "second.csv", *again, *other)

    texts = ["language", "item", "layer", "answer", "gold", "correct", "subject", "options", "prompt"]
    pd.testing.assert_frame_equal(second[texts], first[texts])
    with_options = first["option_probs"] != ""
    for name, rows in (
        ("option_probs", with_options),
        ("entropy", with_options),
        ("confidence", slice(None)),
    ):
        numbers = [
            table[name][rows].str.findall(r"[\d.e-]+").explode().astype(float) for table in (first, second)
        ]
        np.testing.assert_allclose(*numbers, atol=2e-6)
    back = depthcal.open_run(again[0], store=other[1])
    assert (back.info.classes, back.predictions()["item"][0]) == (tuple(CLASSES), "-000")
    assert depthcal.open_run(again[1], store=other[1]).model == depthcal.open_run(ids[1]).model


def test_the_command_of_a_run_from_a_folder_and_one_model_repeats_it(cli, tmp_path):
    (folder := tmp_path / "out").mkdir()
    for name, rows in (("birds", "1,s,a,0.9\n1,l,a,0.8"), ("rivers", "1,s,b,0.3\n1,l,b,0.6")):
        (folder / f"{name}.csv").write_text(f"id,system,label,y_prob\n{rows}")
    done = cli.json("import", folder, "--columns", "model=system", "--labels", "b,a")
    assert [(depthcal.open_run(each["run"]).model, each["imported"]) for each in done] == [("s", 2), ("l", 2)]
    command = repeat_command(depthcal.open_run(done[1]["run"]).snapshot, local=True)
    assert cli.json(*shlex.split(command)[1:], "--store", tmp_path / "other.duckdb") == done
