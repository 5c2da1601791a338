"""A grade belongs to a question and the answer that was graded."""

from dataclasses import replace

import pandas as pd
import pytest

import depthcal
from depthcal.ingest.measuring import runner
from released.record import printed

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


def edited(path, **verdicts):
    """Export the answers, and change the verdicts of the items named as `_1`, `_2`, ..."""
    assert printed("export", "--format", "csv", "--out", path, "--json")
    sheet = pd.read_csv(path, dtype=str, keep_default_na=False)
    for name, verdict in verdicts.items():
        sheet.loc[sheet["item"] == name.replace("_", "#"), "correct"] = verdict
    sheet.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("dropped", [[], ["correct_as_exported"]])
def test_only_the_edited_row_becomes_a_grade(cli, own_ids, sql, tmp_path, dropped):
    short, path = own_ids["short"], tmp_path / "answers.csv"
    before = {rule: cli.json("metrics", short, "--match", rule)[0]["accuracy"] for rule in ("exact", "prem")}
    cli("export", short, "--format", "csv", "--match", "prem", "--out", path)
    sheet = pd.read_csv(path, dtype=str, keep_default_na=False)
    sheet.loc[(sheet["item"] == "#6") & (sheet["language"] == "en"), "correct"] = "yes"  # wrong by every rule
    sheet.drop(columns=dropped).to_csv(path, index=False)
    assert "Grades: 1 added, 0 kept, 0 in conflict" in cli("import", path).out
    assert sql("SELECT language, item, correct FROM grades") == [("en", "6", True)]
    assert before["exact"] < before["prem"]
    for rule, accuracy in before.items():
        assert cli.json("metrics", short, "--match", rule)[0]["accuracy"] == pytest.approx(accuracy + 1 / 14)


def test_an_older_copy_undoes_no_grade(graded, cli, tmp_path):
    unedited, first = edited(tmp_path / "unedited.csv"), edited(tmp_path / "first.csv", _3="yes")
    assert "1 added, 2 kept, 0 in conflict" in cli("import", first).out
    assert "0 added, 3 kept, 0 in conflict" in cli("import", unedited).out and right() == ["1", "2", "3"]
    assert "1 added, 2 kept" in cli("import", edited(tmp_path / "second.csv", _3="no")).out
    assert "1 in conflict. The store's own grade stands for 3 (en)" in cli("import", first).out
    assert right() == ["1", "2"]


@pytest.mark.parametrize("text", ["--text", "--no-text"])
def test_a_colleague_s_bundle_adds_grades_and_names_conflicts(
    graded, cli, tmp_path, monkeypatch, store_path, text
):
    bundle = tmp_path / "run.depthcal"
    cli("export", "--format", "bundle", "--out", bundle)
    monkeypatch.setenv("DEPTHCAL_STORE", str(tmp_path / "colleague.duckdb"))
    cli("import", bundle)
    cli("import", edited(tmp_path / "theirs.csv", _1="no", _3="yes"))
    cli("export", "--format", "bundle", "--out", bundle, text)
    monkeypatch.setenv("DEPTHCAL_STORE", str(store_path))
    said = cli("import", bundle).out
    assert "0 imported, 3 already there" in said and "1 added, 1 kept, 1 in conflict" in said
    assert "1 (en)" in said and right() == ["1", "2", "3"]
