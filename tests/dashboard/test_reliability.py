"""Reliability shows one diagram, whose layer lives in the link."""

import json

import numpy as np
import pytest

import depthcal
import synthetic
from depthcal.calibration import metrics
from depthcal.ingest.importers import importing
from depthcal.store import Store
from rendering import render


@pytest.fixture
def run():
    return depthcal.open_run(importing.save(Store(), synthetic.predictions(*synthetic.layered(n=100))).run)


def diagrams(page):
    return [json.loads(chart.proto.spec) for chart in page.app.get("plotly_chart")]


def series(page):
    """The points of the page's first diagram, by the name of their layer."""
    return {trace["name"].split(":")[0]: trace for trace in diagrams(page)[0]["data"] if "name" in trace}


def test_one_slider_sets_the_layer_which_is_in_the_link_and_outlasts_other_choices(run):
    page = render("reliability", lens="normed")
    assert [chart["layout"].get("sliders") for chart in diagrams(page)] == [None]
    assert list(series(page)) == ["Final layer"] and "layer" not in page.address
    page.widget("select_slider", "Layer").set_value(2)
    assert page.again().address["layer"] == "2"
    page.widget("selectbox", "Language").set_value("de")
    page.again().widget("select_slider", "Number of bins").set_value(2)
    page.again().widget("multiselect", "Languages").set_value(["de"])
    assert page.again().address["layer"] == "2"
    items = run.predictions().query("language == 'de' and layer == 2")
    expected = items.groupby(items["confidence"] > 0.5)["correct"].mean()
    assert series(page)["Layer 2"]["y"] == pytest.approx(expected.tolist(), abs=1e-4)
    clicked = render("reliability", layer=2, bin="all,Final layer,9")
    assert "dc-card" in clicked.html and list(series(clicked)) == ["Final layer", "Layer 2"]


def test_only_the_layers_that_are_shown_are_counted_until_they_are_played(run, monkeypatch):
    counted, count = [], metrics.reliability
    monkeypatch.setattr(metrics, "reliability", lambda *a, **k: counted.append(len(a[0])) or count(*a, **k))
    page = render("reliability", bins=7)
    assert sorted(counted) == [100, 100, 200]  # the last layer: in each language, and pooled
    page.widget("button", "Play the layers").click()
    assert [frame["name"] for frame in diagrams(page.again())[-1]["frames"]] == ["1", "2", "3"]


def test_a_pooled_ece_is_named_apart_from_the_mean_over_languages():
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 300, 2)
    opposite = logits * np.array([3, 0.4])[:, None, None]  # English too sure, German too shy
    found = synthetic.predictions(np.stack([logits, opposite], axis=2), gold, ("en", "de"))
    run = depthcal.open_run(importing.save(Store(), found).run)
    final = run.predictions().query("layer == 2")
    gaps = (final["confidence"] - final["correct"]).groupby(np.ceil(10 * final["confidence"])).sum()
    pooled, mean = gaps.abs().sum() / len(final), run.metrics()["ece"].mean()
    page = render("reliability")
    assert f"pooled, the last layer&#39;s ECE is {pooled:.1%}" in page.html
    assert f"own ECEs is {mean:.1%}" in page.html and pooled < mean
    by_hand = render("methods", view="hand")
    assert series(by_hand)["Final layer"]["name"].startswith(f"Final layer: pooled ECE {pooled:.1%}")
    assert "means over the languages" in by_hand.html
