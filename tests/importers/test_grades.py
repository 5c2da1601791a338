"""A grade belongs to a question and the answer that was graded."""

from dataclasses import replace

import pandas as pd
import pytest

import depthcal
from depthcal.measuring import runner

ASKED = "id,language,question,answer\n1,en,Who?,Curie\n2,en,Where?,Bern\n3,en,When?,1994\n"


@pytest.fixture
def graded(run, cli, tmp_path):
    """The command that measures a file of three questions, of which the first two are graded right."""
    (tmp_path / "mine.csv").write_text(ASKED)
    asked = ("--benchmark", tmp_path / "mine.csv", "--max-new-tokens", 3)
    run(*asked)
    cli("export", "--format", "csv", "--out", tmp_path / "answers.csv")
    sheet = pd.read_csv(tmp_path / "answers.csv", dtype=str, keep_default_na=False)
    sheet.assign(correct=["yes", "TRUE", ""]).to_csv(tmp_path / "answers.csv", index=False, sep=";")
    assert cli.json("import", tmp_path / "answers.csv") == [{"run": run.id, "imported": 2, "skipped": 1}]
    return asked


def right():
    return depthcal.open_run().predictions().query("layer == 1 and correct")["item"].tolist()


def test_a_grade_overrides_every_rule_and_survives_a_new_measurement(graded, run, cli, sql):
    assert run(*graded, "--samples", 2) == (3, 0, 0)
    for flags in (("--match", "prem"), ("--confidence", "self-consistency")):
        assert cli.json("metrics", *flags)[0]["accuracy"] == pytest.approx(2 / 3)
    assert sql("SELECT DISTINCT item FROM predictions WHERE correct ORDER BY 1") == [("1",), ("2",)]


def test_a_grade_follows_an_edit_of_the_gold_and_not_of_the_question(graded, run, cli, tmp_path):
    (tmp_path / "mine.csv").write_text(ASKED.replace("Curie", "Marie Curie").replace("Where?", "Whither?"))
    run(*graded)
    assert right() == ["1"]
    assert cli.json("import", tmp_path / "answers.csv")[0]["imported"] == 1 and right() == ["1"]
    (tmp_path / "mine.csv").write_text(ASKED)
    run(*graded)
    assert right() == ["1", "2"]


def test_a_grade_never_moves_to_another_answer(graded, run, cli, tmp_path, monkeypatch):
    outcome = runner._outcome
    monkeypatch.setattr(
        runner, "_outcome", lambda plan, task, result: outcome(plan, task, replace(result, answer="other"))
    )
    run(*graded, "--samples", 1)
    assert right() == []
    assert cli.json("import", tmp_path / "answers.csv")[0]["imported"] == 0
    assert "about another answer" in cli.last.err
    monkeypatch.setattr(runner, "_outcome", outcome)
    run(*graded, "--samples", 2)
    assert right() == ["1", "2"]


def test_grades_travel_in_a_bundle_without_text(graded, cli, tmp_path):
    cli("export", "--format", "bundle", "--no-text", "--out", tmp_path / "run.depthcal")
    cli("delete", cli.json("runs")[0]["run"], "--yes")
    cli("import", tmp_path / "run.depthcal")
    assert right() == ["1", "2"]
