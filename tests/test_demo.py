"""The shipped runs."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from depthcal.api import methods, tables
from depthcal.api.run import Run
from depthcal.display.sentences.titles import titles
from depthcal.questions import atlas
from depthcal.questions.selection import select
from depthcal.records import languages, shipped
from depthcal.records.runs import Kind
from depthcal.store import Store, bundles, database, demo
from depthcal.store.snapshot import Snapshot
from rendering import render, table_with


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """As the dashboard opens them, which computes nothing slow. The first is the one that it starts on."""
    store = Store(tmp_path_factory.mktemp("demo") / "store.duckdb")
    demo.load(store)
    return [Run.of(Snapshot(store, info.run, defers_slow_work=True)) for info in store.runs()]


@pytest.fixture(scope="module")
def choice_runs(runs):
    found = [run for run in runs if run.info.kind is Kind.CHOICE and not run.info.think]
    assert len(found) == 4
    return found


@pytest.fixture
def dashboard(runs, monkeypatch):
    monkeypatch.setenv("DEPTHCAL_STORE", str(runs[0].snapshot.store.path))
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")


@pytest.fixture(scope="module")
def atlas_runs(runs):
    found = [run for run in runs if run.benchmark == "atlas" and not run.info.think]
    assert len(found) == 3
    return found


def test_it_is_small_and_holds_no_outside_text(runs):
    assert sum(path.stat().st_size for path in shipped.DEMO.iterdir()) < 35e6
    for run in runs:
        texts = run.snapshot.store.query("SELECT count(question) AS n FROM items WHERE run = ?", [run.id])
        assert texts["n"][0].as_py() == (run.info.items if run.benchmark.startswith("atlas") else 0)


def test_it_opens_on_smollm3_in_eight_languages_of_every_group(runs):
    assert (runs[0].model, runs[0].benchmark) == ("HuggingFaceTB/SmolLM3-3B", "atlas")
    assert list(runs[0].counts.values()) == [200] * 8
    assert len(languages.groups(runs[0].languages)) == 4


def test_a_run_brings_every_lens_and_method_without_the_states(choice_runs):
    for run in choice_runs:
        assert not run.data.has_states
        for lens in ("normed", "raw", "centred", "tuned", "attention"):
            assert methods.method_summary.stored(run.view(lens=lens)).waiting_for_job == []
            not_run = methods.comparison(run.view(lens=lens)).fits.unavailable
            assert all(name.startswith("last-layer-") and run.benchmark == "mmmlu" for name in not_run)
            assert run.view(lens=lens).metrics()["accuracy"].equals(run.metrics()["accuracy"])


def test_the_first_run_tells_the_whole_story_and_leads_to_the_runs_without_the_effect(runs, dashboard):
    page = render("home")
    raw = runs[0].view(lens="raw", languages="ar,hi,id,sw,yo")
    middle, last = (raw.metrics(layer)["ece"].mean() for layer in (29, "final"))
    assert f"in low-resource languages ({middle:.0%} error against {last:.0%})" in page.html
    assert "looking inside helps" in page.html and "within noise of chance in Yoruba" in page.html
    assert [button.label for button in page.app.button] == [
        "SmolLM2-1.7B-Instruct on atlas",
        "flan-t5-base on atlas",
    ]


def test_the_paper_s_effect_on_smollm3_is_there_through_the_raw_lens(runs, dashboard):
    page = render("paper", run=runs[0].id, view="ways")
    for _ in ("atlas", "mmmlu"):
        middle_layer_is_better = table_with(page.html, "Claim", "As published")[0]
        results = [cell.split(".")[0] for cell in list(middle_layer_is_better.values())[2:]]
        assert results == ["Holds", "Holds", "Unclear"]
        assert "is never right" in page.html and "yet to be computed" not in page.html
        if page.address["run"] == runs[0].id:
            page.widget("button", "Show SmolLM3-3B on mmmlu").click()
            page.again()


def test_the_first_run_has_two_budgets_of_thought(runs, dashboard):
    assert [(run.info.think, list(run.counts.values())) for run in runs[-2:]] == [
        (64, [100] * 3),
        (192, [100] * 3),
    ]
    assert runs[-1].table("thoughts")["thought"].str.len().min() > 0
    page = render("thinking")
    assert "192 tokens" in page.html and "Yoruba" not in page.html  # in which the model did not think
    assert page.widget("selectbox", "Question (type to search)").options[0].startswith("1. Became ")


def test_the_atlas_runs_tag_the_giveaways_as_the_atlas_does(atlas_runs):
    subjects = {question.id: question.subject for question in atlas.questions("en")}
    for run in atlas_runs:
        data = run.data
        assert list(data.subject) == [subjects[item] for item in data.item]


def test_every_atlas_question_is_today_s(runs):
    for run in runs:
        if benchmark := {"atlas": atlas.Atlas(), "atlas-open": atlas.AtlasOpen()}.get(run.benchmark):
            tasks = select(benchmark, run.languages, limit=None, shots=0, seed=run.info.spec.seed)
            assert set(run.snapshot.keys) <= {task.key for task in tasks}


def test_the_kept_verdict_is_the_one_that_fitting_gives(runs):
    for run in runs:
        kept, fitted = (
            pd.json_normalize(asdict(verdict))
            for verdict in (methods.method_summary.stored(run).verdict, methods.verdict(run))
        )
        pd.testing.assert_frame_equal(kept, fitted, atol=1e-5)  # processors round differently


def test_the_recommended_method_is_no_worse_than_a_temperature_or_less_accurate(runs):
    for run in runs:
        best, comparison = methods.verdict(run).recommended, methods.comparison(run)
        assert comparison.saving(best, "temperature-per-language").high >= 0
        assert not comparison.less_accurate(best)


def test_the_featured_middle_layer_does_not_guess(atlas_runs):
    for run in (run.for_pictures() for run in atlas_runs):
        middle, last = (
            run.metrics(layer)["accuracy"].mean() for layer in (tables.middle_layer(run), "final")
        )
        assert middle - 0.25 > (last - 0.25) * 2 / 3


def test_a_near_chance_pick_of_the_paper_s_rule_is_flagged(choice_runs):
    picks = [
        fold["*"]
        for run in choice_runs
        for fold in methods.comparison(run.with_settings(rule="paper", folds=1)).fits.choices
    ]
    assert {pick.near_chance for pick in picks if pick.accuracy < 0.28} == {True}


def test_the_default_store_gets_it_once_and_keeps_what_it_had(cli, runs, tmp_path, monkeypatch):
    monkeypatch.delenv("DEPTHCAL_STORE")
    (tmp_path / "mine.csv").write_text("confidence,correct\n0.9,1\n0.4,0\n")
    [mine] = cli.json("import", tmp_path / "mine.csv", "--store", tmp_path / "default.duckdb")
    monkeypatch.setattr(database, "default_path", lambda: tmp_path / "default.duckdb")
    listed = [row["run"] for row in cli.json("runs")]
    assert listed == [mine["run"], *(run.id for run in runs)]
    cli("delete", listed[1], "--yes")
    assert [row["run"] for row in cli.json("runs")] == [listed[0], *listed[2:]]


def test_a_store_with_an_earlier_demo_keeps_it_beside_this_one_under_other_titles(
    runs, tmp_path, monkeypatch
):
    monkeypatch.delenv("DEPTHCAL_STORE")
    monkeypatch.setattr(database, "default_path", lambda: tmp_path / "default.duckdb")
    for path in (Path(__file__).parent / "released" / "demo-1").iterdir():
        bundles.read(Store(), path)
    earlier = {info.run: info.counts for info in Store().runs()}

    infos = demo.open_store().runs()
    assert {info.run: info.counts for info in infos} == earlier | {run.id: run.info.counts for run in runs}
    assert len(infos) == len(earlier) + len(runs)
    named = titles(infos)
    assert len(set(named.values())) == len(infos)
    assert any("SmolLM2-1.7B-Instruct on atlas (earlier prompts" in title for title in named.values())
