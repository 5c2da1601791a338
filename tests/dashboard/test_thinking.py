"""Runs with a budget of thought: their page, their charts and tables, their order, and Ask."""

import json
import shutil
from html import escape

import numpy as np
import pandas as pd
import pytest

import depthcal
import tiny
from depthcal.api import thinking
from depthcal.dashboard import live_model
from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.records.questions import Question
from depthcal.store import Store
from rendering import render, table_with

MARKUP = "<img src=x> **bold**"


@pytest.fixture(scope="module")
def measured(tmp_path_factory, model):
    """A store, and its runs by budget. The plain run has more questions and languages than the others."""
    store = Store(tmp_path_factory.mktemp("thinking") / "store.duckdb")
    asked = {"model": str(model), "dtype": "float32", "states": "none"}
    reports = runner.run_budgets(Request(**asked, languages="en,de", limit=20, think="0,4,10"), store)
    runner.run(Request(**asked, languages="de", limit=3, seed=1), store)
    runner.run(Request(**asked, languages="en,de,sw", limit=22), store)
    return store, dict(zip((0, 4, 10), (report.run for report in reports), strict=True))


@pytest.fixture
def runs(measured, store_path):
    store_path.parent.mkdir()
    shutil.copy(measured[0].path, store_path)
    return measured[1]


def test_the_page_the_commands_and_python_give_the_last_layer_s_figures_on_the_shared_questions(
    runs, cli, sql, model
):
    shared = f"SELECT language, item FROM predictions WHERE run = '{runs[10]}'"
    expected = {
        budget: sql(
            f"SELECT avg(correct::INT), avg(confidence) FROM predictions SEMI JOIN ({shared}) USING "
            f"(language, item) WHERE run = '{run}' AND layer = {tiny.LAYERS}"
        )[0]
        for budget, run in runs.items()
    }
    table = depthcal.open_run(runs[0]).table("thinking").query("language == 'all'")
    np.testing.assert_allclose(table[["accuracy", "confidence"]], list(expected.values()), atol=1e-5)
    page = render("thinking", run=runs[4])
    rows = table_with(page.html, "Budget")
    assert [(row["Budget"], row["Confidence"]) for row in rows[:3]] == [
        (str(budget), f"{100 * confidence:.1f}") for budget, (_, confidence) in expected.items()
    ]
    assert page.charts == 2 and len(rows) == 9
    said = f"its confidence from {expected[0][1]:.1%} to {expected[10][1]:.1%}"
    again = ("--model", model, "--languages", "de", "--limit", 1, "--states", "none", "--think", "0,10")
    for shown in (page.html, cli("run", *again).out, cli("study", runs[10], runs[0]).out):
        assert said in shown
    curves = depthcal.open_run(runs[4]).figure("thinking").data
    mean_confidence = [curve.y for curve in curves if curve.name == "Mean"][1]
    assert list(mean_confidence) == pytest.approx(table["confidence"].tolist())


def test_a_report_of_several_budgets_says_what_thinking_did(runs, cli, tmp_path, plain_reports):
    said = cli("study", runs[0], runs[10]).out.rpartition("Its accuracy went ")[2].strip()
    cli("export", runs[0], runs[10], "--format", "html", "--out", tmp_path / "report.html", "--folds", 2)
    html = (tmp_path / "report.html").read_text()
    assert said in html and "Tokens of thought" in html and len(table_with(html, "Budget")) == 6
    cli("export", runs[0], runs[10], "--format", "latex", "--out", tmp_path / "paper", "--folds", 2)
    main = (tmp_path / "paper/main.tex").read_text()
    assert said.replace("%", r"\%") in main and f"figures/{runs[0]}-thinking-curves.tex" in main


def test_a_question_s_map_and_thought_are_those_of_each_budget(runs):
    opened = {budget: depthcal.open_run(run, languages="de") for budget, run in runs.items()}
    item = opened[10].predictions()["item"][0]
    [cells] = opened[10].figure("thought", item=item).data
    for row, run in zip(cells.z, opened.values(), strict=True):
        own = run.predictions().query("item == @item")
        gold = "ABCD".index(own["gold"].iloc[0])
        assert row == pytest.approx([each[gold] for each in own["option_probs"]], abs=1e-5)
    for budget, thought in ((4, "First"), (10, f"First {MARKUP}")):
        with Store().changing(runs[budget]) as connection:
            connection.execute("UPDATE items SET thought = ? WHERE run = ?", [thought, runs[budget]])
    html = render("thinking", run=runs[10], item=item, **{"in": "de"}).html
    order = [
        "Before it thinks: ",
        ">First<",
        "Cut after 4 tokens: ",
        f">{escape(MARKUP)}<",
        "Cut after 10 tokens: ",
    ]
    assert sorted(order, key=html.index) == order
    assert escape(MARKUP) in render("ask", run=runs[10]).html


@pytest.mark.parametrize("link", [{"lens": "raw", "readout": "vocabulary"}, {"languages": "de", "bins": 3}])
def test_the_page_takes_the_sidebar_s_settings(runs, link):
    page = render("thinking", run=runs[0], **link)
    assert page.charts == 2 and "dc-note error" not in page.html


def test_short_answers_think_too(model):
    asked = {"languages": "de", "limit": 3, "max_new_tokens": 2}
    run = depthcal.measure(model, "atlas-open", think=[0, 3], **asked)
    page = render("thinking", run=run.id)
    assert page.charts == 2 and "cannot be judged on fewer than 30 questions" in page.html
    assert run.table("thoughts")["length"].tolist() == [3] * 3


def test_without_a_second_budget_the_way_to_one_is_shown(runs, monkeypatch):
    assert "No other budget" in render("thinking", run=runs[0], languages="sw").html
    lone = next(info.run for info in Store().runs() if info.spec.seed)
    assert "has no other budget of thought, so this is another" in render("thinking", run=lone).html
    for name in ("thinking", "thoughts"):
        with pytest.raises(depthcal.DepthcalError, match="think="):
            depthcal.open_run(lone).table(name)
    monkeypatch.setenv("DEPTHCAL_STORE", str(Store().path.with_name("empty.duckdb")))
    loaded = []
    monkeypatch.setattr("depthcal.store.demo.load", loaded.append)
    page = render("thinking")
    assert "--think 0,64,256" in page.code[0] and page.links[0]["label"] == "Start a new run"
    page.widget("button", "Load the shipped runs").click()
    assert page.again().charts == 0 and loaded[0].path == Store().path


def test_budgets_stand_together_from_the_smallest_up(runs):
    groups = [[info.think for info in group] for group in thinking.grouped(Store().runs())]
    assert groups == [[0, 4, 10], [0]]
    assert render("overview").widget("selectbox", "Run").options[-2:] == [
        "tiny-llama on atlas, thinking 4 tokens",
        "tiny-llama on atlas, thinking 10 tokens",
    ]


def test_thoughts_are_exported_as_text_is(runs, cli, tmp_path):
    def exported(*flags):
        said = cli("export", runs[10], "--table", "thoughts", "--out", tmp_path / "t.parquet", *flags)
        return pd.read_parquet(tmp_path / "t.parquet"), "the model's thoughts" in said.out

    table, is_disclosed = exported("--format", "parquet", "--languages", "de")
    prompts = depthcal.open_run(runs[10], languages="de").predictions().groupby("item")["prompt"].first()
    assert is_disclosed and len(table) == 20 and any(table["thought"])
    assert all(prompts[row.item].endswith(f"{row.thought}\n\nAntwort:") for row in table.itertuples())
    table, is_disclosed = exported("--format", "parquet", "--no-text")
    assert not is_disclosed and table["thought"].isna().all() and set(table["length"]) == {10}
    cli("export", runs[10], "--format", "html", "--out", tmp_path / "report.html")
    assert "first thinks for up to 10 tokens" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_ask_and_a_calibrator_think_as_the_run_did(runs, cli, tmp_path):
    run = depthcal.open_run(runs[10], languages="de")
    stored = thinking.items.trace(run, "de", run.predictions()["item"][0])
    asked, server = stored.item.question, live_model._Server(Store())

    def live(think):
        typed = Question(id="", language="de", text=asked.text, options=asked.options).to_json()
        return server.answer({"model": "", "run": runs[0], "question": typed, "think": think}, print).result

    assert live(10).prompt == stored.item.result.prompt and live(0).thought is None
    said = cli("export", run.id, "--format", "calibrator", "--method", "final", "--out", tmp_path / "c.json")
    assert "up to 10 tokens of thought" in said.out
    assert json.loads((tmp_path / "c.json").read_text())["version"] == 4  # earlier releases refuse it
    answer = depthcal.load_calibrator(tmp_path / "c.json").answer(asked.text, asked.options, language="de")
    assert (answer.answer, answer.confidence) == pytest.approx(stored.choice(), abs=1e-4)
    assert "another budget of thought" in cli.attempt("check", tmp_path / "c.json", runs[0]).err


def test_the_form_starts_a_run_with_budgets():
    page = render("runs")
    page.widget("text_input", "Tokens of thought").input("0, 64")
    assert "--think '0, 64'" in page.again().code[-1]
    page.widget("text_input", "Tokens of thought").input("lots")
    assert "takes numbers of tokens" in page.again().html
