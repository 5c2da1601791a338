import pytest

from depthcal import languages, shipped
from depthcal.analysis import scores
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import cross_fit
from depthcal.methods.base import ANY
from depthcal.records import Settings
from depthcal.reports.study import Study
from depthcal.store import Store, database, demo


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("demo") / "store.duckdb")
    return [Study(store, store.find(info.run)) for info, _, _ in demo.load(store)]


def test_the_demo_is_small_parallel_and_holds_no_outside_text(studies):
    assert sum(path.stat().st_size for path in shipped.DEMO.iterdir()) < 25e6
    for study in studies:
        assert len({frozenset(part.item) for _, part in study.data.by_language()}) == 1
        has_text = {row["has_text"] for row in study.store.index(study.info.run)}
        assert has_text == {study.info.benchmark.startswith("atlas")}


def test_the_demo_has_enough_languages_and_questions(studies):
    def largest(model, benchmark, questions):
        infos = [s.info for s in studies if model in s.info.model and s.info.benchmark == benchmark]
        return max(({c for c, n in info.counts.items() if n >= questions} for info in infos), key=len)

    atlas = largest("SmolLM2-1.7B", "atlas", 400)
    assert len(atlas) >= 8 and "en" in atlas and len(languages.groups(atlas)) == 4
    assert largest("SmolLM2-1.7B", "mmmlu", 200) == {"en", "sw", "ja"}
    assert len(largest("", "atlas-open", 200)) >= 6 and len(largest("", "mkqa", 200)) >= 4


def test_every_row_shows_and_the_recommendation_costs_no_accuracy(studies):
    for study in studies:
        assert study.info.short_answer or study.comparison.fits.unavailable == {}
        assert study.comparison.change(study.comparison.recommended, "final", "accuracy").interval()[1] >= 0


def test_the_featured_middle_layer_does_not_guess(studies):
    for study in (study for study in studies if study.data.has_options):
        assert study.data.correct[:, scores.best_middle_layer(study.data)].mean() > 0.3


def test_a_near_chance_pick_of_the_paper_s_rule_is_flagged(studies):
    met = []
    for study in (study for study in studies if study.data.has_options):
        fits = cross_fit(study.data, Settings(rule="paper"), methods=["final", "best-layer"])
        if any(study.data.correct[:, fold[ANY].best].mean() < 0.32 for fold in fits.choices):
            met.append(Comparison(fits).warning)
    assert met and all("near chance" in warning for warning in met)


def test_the_default_store_gets_the_demo_once(cli, studies, tmp_path, monkeypatch):
    monkeypatch.delenv("DEPTHCAL_STORE")
    monkeypatch.setattr(database, "default_path", lambda: tmp_path / "default.duckdb")
    runs = cli.json("runs")
    assert len(runs) == len(studies) and "SmolLM2-1.7B" in runs[0]["model"]
    cli("delete", runs[0]["run"], "--yes")
    assert cli.json("runs") == runs[1:]
