"""The shipped runs."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from depthcal.analysis.comparison import Comparison
from depthcal.api import items, methods, tables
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
    found = [run for run in runs if run.info.kind is Kind.CHOICE]
    assert len(found) == 3
    return found


@pytest.fixture
def dashboard(runs, monkeypatch):
    monkeypatch.setenv("DEPTHCAL_STORE", str(runs[0].snapshot.store.path))
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")


@pytest.fixture(scope="module")
def atlas_runs(runs):
    found = [run for run in runs if run.benchmark == "atlas"]
    assert len(found) == 2
    return found


def test_it_is_small_and_holds_no_outside_text(runs):
    assert sum(path.stat().st_size for path in shipped.DEMO.iterdir()) < 40e6
    for run in runs:
        texts = run.snapshot.store.query("SELECT count(question) AS n FROM items WHERE run = ?", [run.id])
        assert texts["n"][0].as_py() == (run.info.items if run.benchmark.startswith("atlas") else 0)


def test_it_opens_on_400_questions_in_every_group_of_languages(runs):
    assert list(runs[0].counts.values()) == [400] * 8
    assert len(languages.groups(runs[0].languages)) == 4


def test_a_run_brings_every_lens_and_method_without_the_states(choice_runs):
    for run in choice_runs:
        assert not run.data.has_states
        for lens in ("normed", "raw", "centred", "tuned", "attention"):
            assert methods.method_summary.stored(run.view(lens=lens)).waiting_for_job == []
            not_run = methods.comparison(run.view(lens=lens)).fits.unavailable
            assert all(name.startswith("last-layer-") for name in not_run)  # the demo has no states for them
            assert run.view(lens=lens).metrics()["accuracy"].equals(run.metrics()["accuracy"])


def test_smollm3_has_250_questions_in_every_group_of_languages(runs):
    assert list(runs[1].counts.values()) == [250] * 6
    assert "en" in runs[1].languages and len(languages.groups(runs[1].languages)) == 4


def test_home_says_on_which_model_a_middle_layer_is_better_calibrated_and_leads_there(runs, dashboard):
    page = render("home", run=runs[0].id)
    rows = [list(row.values()) for row in table_with(page.html, "Run", "What does looking inside gain?")]
    assert [(middle.split(":")[0], gain) for _, middle, gain in rows] == [
        ("No", "attention-heads saves 27% of the answer loss"),
        ("Yes", "No gain"),
        ("No", "attention-heads saves 13% of the answer loss"),
    ]
    middle, last = (runs[1].view(lens="raw").metrics(layer)["ece"].mean() for layer in (23, "final"))
    assert rows[1][1] == f"Yes: layer 23 has an ECE of {middle:.1%}, and the last {last:.1%}"
    page.widget("button", "Show SmolLM3-3B on mmmlu").click()
    assert page.again().address["run"] == runs[1].id


def test_the_paper_s_effect_on_smollm3_is_there_through_the_raw_lens(runs, dashboard):
    page = render("paper", run=runs[0].id, view="ways")
    page.widget("button", "Show SmolLM3-3B on mmmlu").click()
    middle_layer_is_better = table_with(page.again().html, "Claim", "As published")[0]
    results = [cell.split(".")[0] for cell in list(middle_layer_is_better.values())[2:]]
    assert results == ["Holds", "Holds", "Unclear"]
    assert "layer 7 is never right" in page.html
    assert "yet to be computed" not in page.html


def test_the_atlas_runs_tag_the_giveaways_as_the_atlas_does(atlas_runs):
    subjects = {question.id: question.subject for question in atlas.questions("en")}
    for run in atlas_runs:
        data = run.data
        assert list(data.subject) == [subjects[item] for item in data.item]


def test_three_questions_differ_from_today_s_atlas_and_none_of_them_is_an_example(runs, atlas_runs):
    def outdated(run, benchmark):
        tasks = select(benchmark, run.languages, limit=None, shots=0, seed=0)
        return {item for _, item, _ in set(run.snapshot.keys) - {task.key for task in tasks}}

    assert outdated(runs[3], atlas.AtlasOpen()) == set()
    for run in (run.for_pictures() for run in atlas_runs):
        old = outdated(run, atlas.Atlas())
        assert len(old) == 3 and old <= set(atlas.CORRECTED)
        shown = {items.featured_flip(run).item.question.id, items.learnt_late(run).item.question.id}
        lists = [items.flipped(run, tables.middle_layer(run), won=won) for won in (False, True)]
        lists += [items.in_bin(run, None, code, None) for code in run.languages]
        assert old.isdisjoint(shown | {listed["item"].iloc[0] for listed in lists})


def test_attention_heads_save_15_percent_also_on_questions_that_they_were_not_designed_on(runs):
    comparison = methods.comparison(runs[0])
    data = comparison.data
    first = select(atlas.Atlas(), ["en"], limit=150, shots=0, seed=0)
    unseen = ~np.isin(data.item, [task.question.id for task in first])
    assert unseen.sum() == 8 * 250
    for scored in (data, data.take(unseen), data.take(unseen & (data.subject != atlas.GIVEAWAY))):
        saving = Comparison(comparison.fits.only(scored)).saving(
            "attention-heads", "temperature-per-language"
        )
        assert saving.share > 0.15 and saving.low > 0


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


def test_a_near_chance_pick_of_the_paper_s_rule_is_flagged(runs):
    picks = [
        fold["*"]
        for run in runs
        if run.info.kind is Kind.CHOICE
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
    assert named[runs[0].id] == "SmolLM2-1.7B-Instruct on atlas (float32)"
    assert "SmolLM2-1.7B-Instruct on atlas (earlier prompts, bfloat16)" in named.values()
