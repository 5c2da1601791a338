"""The shipped runs."""

import numpy as np
import pandas as pd
import pytest

from depthcal import languages, shipped
from depthcal.analysis.comparison import Comparison
from depthcal.questions import atlas
from depthcal.questions.selection import select
from depthcal.records.runs import Kind
from depthcal.records.views import Fitting
from depthcal.run import Run, opening
from depthcal.store import Store, database, demo


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """As the dashboard opens them, which computes nothing slow. The first is the one that it starts on."""
    store = Store(tmp_path_factory.mktemp("demo") / "store.duckdb")
    demo.load(store)
    return [Run.of(store, info, computes=False) for info in store.runs()]


@pytest.fixture(scope="module")
def atlas_runs(runs):
    found = [run for run in runs if run.benchmark == "atlas"]
    assert len(found) == 2
    return found


def test_it_is_small_and_holds_no_outside_text(runs):
    assert sum(path.stat().st_size for path in shipped.DEMO.iterdir()) < 40e6
    for run in runs:
        texts = run.viewed.stored.store.query(
            "SELECT count(question) AS n FROM items WHERE run = ?", [run.id]
        )
        assert texts["n"][0].as_py() == (run.info.items if run.benchmark.startswith("atlas") else 0)


def test_it_opens_on_400_questions_in_every_group_of_languages(runs):
    assert list(runs[0].counts.values()) == [400] * 8
    assert len(languages.groups(runs[0].languages)) == 4


def test_a_run_brings_every_lens_and_method_without_the_states(atlas_runs):
    for run in atlas_runs:
        assert not run.viewed.data.has_states
        for lens in ("normed", "raw", "centred", "tuned", "attention"):
            assert opening.headline(run.view(lens=lens).methods()).waiting_for_job == []
            assert run.view(lens=lens).methods().unavailable == {}
            assert run.view(lens=lens).metrics()["accuracy"].equals(run.metrics()["accuracy"])


def test_the_atlas_runs_tag_the_giveaways_as_the_atlas_does(atlas_runs):
    subjects = {question.id: question.subject for question in atlas.questions("en")}
    for run in atlas_runs:
        data = run.viewed.data
        assert list(data.subject) == [subjects[item] for item in data.item]


def test_attention_heads_save_15_percent_also_on_questions_that_they_were_not_designed_on(runs):
    comparison = runs[0].methods().comparison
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
            pd.json_normalize(verdict.to_json())
            for verdict in (opening.headline(run.methods()).verdict, run.methods().verdict())
        )
        pd.testing.assert_frame_equal(kept, fitted, atol=1e-5)  # processors round differently


def test_the_recommended_method_is_no_worse_than_a_temperature_or_less_accurate(runs):
    for run in runs:
        methods = run.methods()
        best = methods.verdict().recommended
        assert methods.comparison.saving(best, "temperature-per-language").high >= 0
        assert not methods.comparison.less_accurate(best)


def test_the_featured_middle_layer_does_not_guess(atlas_runs):
    for run in (run.for_pictures() for run in atlas_runs):
        middle, last = (
            run.metrics(layer)["accuracy"].mean() for layer in (run.scores.middle_layer(), "final")
        )
        assert middle - 0.25 > (last - 0.25) * 2 / 3


def test_a_near_chance_pick_of_the_paper_s_rule_is_flagged(runs):
    picks = [
        fold["*"]
        for run in runs
        if run.info.kind is Kind.CHOICE
        for fold in run.methods(Fitting(rule="paper", folds=1)).comparison.fits.choices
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
