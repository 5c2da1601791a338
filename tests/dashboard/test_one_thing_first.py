"""Layers opens on one lens, and Methods and `compare` on a few methods."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import depthcal
import synthetic
from depthcal.api import figures, lensing, stopping
from depthcal.calibration.methods import METHODS
from depthcal.ingest.importers import importing
from depthcal.store import Store
from rendering import render, table_with


@pytest.fixture(autouse=True)
def fewer_methods():
    for name in ("debiased", "stack", "layer-ensemble", "temperature-per-language"):  # the slowest to fit
        del METHODS[name]


def imported(logits, gold, codes=("en",)):
    return depthcal.open_run(importing.save(Store(), synthetic.predictions(logits, gold, codes)).run)


def first_chart(page):
    return json.loads(page.app.get("plotly_chart")[0].proto.spec)


def titles(page):
    return [note["text"] for note in first_chart(page)["layout"]["annotations"]]


def test_layers_names_its_one_lens_and_switches_it_beside_the_chart():
    run = imported(*synthetic.layered(n=150))
    page = render("layers")
    assert page.charts == 1 and titles(page)[0].endswith("through the centred lens")
    page.widget("button_group", "Read each layer through the lens").set_value("normed")
    assert page.again().address["lens"] == "normed" and page.widget("selectbox", "Lens").value == "normed"
    assert titles(page)[0].endswith("through the normed lens") and "layer 3" in titles(page)
    middle, last = (100 * run.metrics(layer)["ece"].mean() for layer in (3, 4))
    assert f"off by {last:.1f} points at the end, and by {middle:.1f} at layer 3" in page.html
    bands = [shape for shape in first_chart(page)["layout"]["shapes"] if shape["type"] == "rect"]
    assert [(band["x0"], band["x1"]) for band in bands] == [(0.5, 1.5)] * 2
    page.widget("button_group", "Read each layer through the lens").set_value("centred")
    assert "lens" not in page.again().address  # so the verdicts go back to the run's own lens
    both = " ".join(titles(render("layers", lenses="all")))
    assert "<b>normed</b>" in both and "<b>centred</b>" in both


def test_overview_resamples_an_earlier_layer_only_when_asked():
    imported(*synthetic.layered(n=60))
    page = render("overview", layer=2)
    plain = pd.read_csv(io.BytesIO(page.downloads["overview.csv"]()))
    page.widget("toggle", "Add the intervals").set_value(True)
    full = pd.read_csv(io.BytesIO(page.again().downloads["overview.csv"]()))
    assert "ece_low" in full and "ece_low" not in plain and page.address["intervals"] == "on"
    pd.testing.assert_frame_equal(plain, full[plain.columns])


def test_against_entropy_a_guesser_is_grey_and_each_language_s_best_is_named(monkeypatch):
    logits, gold, codes = synthetic.layered(n=600, codes=("en", "de", "sw"))
    logits[1] = logits[1][:, [0, 2, 1, 3]]  # German is calibrated at layer 2
    logits[2] = logits[2][:, [0] * 4]  # Swahili guesses throughout
    whole = lensing.whole
    monkeypatch.setattr(
        lensing, "whole", lambda *given: replace(whole(*given), entropy=1 - whole(*given).confidence)
    )
    run = imported(logits, gold, codes)
    guessers, *others = figures.entropy(run, ["ece"]).figure.data
    assert sorted(layer for layer, _ in guessers.customdata) == [1, 1, 1, 2, 3, 4]
    named = {trace.name for trace in others if trace.showlegend}
    assert named == {"English: layer 3", "German: layer 2", "Swahili: none"}


def test_the_shortlist_has_each_role_s_lowest_loss_and_one_unit(cli):
    run = imported(*synthetic.layered(n=150))
    rows = run.compare().query("language == 'all'").dropna(subset="n").set_index("method")
    layered = rows.index.map(lambda name: METHODS[name].uses_layers).to_numpy()
    in_paper = rows.index.map(lambda name: METHODS[name].in_paper).to_numpy()
    expected = {
        "the model's own": "final",
        "best baseline": rows[~layered]["loss"].idxmin(),
        "the paper's best": rows[in_paper]["loss"].idxmin(),
        "recommended": rows["recommended"].idxmax(),
    }
    page, printed = render("methods"), cli("compare").out
    shown = table_with(page.html, "Role")
    for role, name in expected.items():
        [cells] = [cells for cells in shown if role in cells["Role"].lower()]
        share = 1 - rows.loc[name, "loss"] / rows.loc["final", "loss"]
        assert (cells["Method"], cells["Saves"]) == (METHODS[name].title, f"{100 * share:+.1f}")
        assert cells["Method"] in printed and cells["Saves"] in printed
    low, high = rows.loc[expected["recommended"], ["saving_low", "saving_high"]]
    assert f"by {share:.1%} (95% interval {low:.1%} to {high:.1%})" in page.html  # as in the table
    assert len(shown) == len(set(expected.values())) == len(first_chart(page)["data"][0]["x"])
    assert "Isotonic" not in printed and set(rows.index) <= set(cli("compare", "--all").out.split())
    assert set(rows.index) <= set(pd.read_csv(io.BytesIO(page.downloads["methods.csv"]()))["method"])


def test_methods_that_equal_the_final_layer_fold_into_one_line_that_says_why(cli):
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 200)
    run = imported(np.stack([0 * logits, logits], axis=2), gold)
    losses = run.compare().query("language == 'all'").set_index("method")["loss"]
    same = [name for name in losses.index[np.isclose(losses, losses["final"], rtol=0)] if name != "final"]
    line = f"{len(same)} of the paper's methods equal the final layer here, because no earlier layer was"
    page = render("methods", methods="all")
    assert len(same) >= 6 and line in cli("compare").out and line.replace("'", "&#39;") in page.html
    shown = {cells["Method"] for cells in table_with(page.html, "Answer loss")}
    assert shown == {METHODS[name].title for name in losses.index if name not in same}
    assert set(same) <= {row["method"] for row in cli.json("compare")}


def test_stop_early_fits_one_method_on_the_guessers_and_is_kept(monkeypatch):
    rng = np.random.default_rng(0)
    logits, gold = synthetic.calibrated(rng, 150)
    run = imported(np.stack([*rng.normal(size=(4, *logits.shape)), logits, logits], axis=2), gold)
    fitted, fit = {}, stopping._ending_at
    monkeypatch.setattr(
        stopping,
        "_ending_at",
        lambda run, layer, names: fitted.update({layer: names}) or fit(run, layer, names),
    )
    curve = run.table("stop-early")
    assert [layer for layer in sorted(fitted) if len(fitted[layer]) == 1] == [1, 2]
    assert curve["loss"][:4].tolist() == pytest.approx([0.75 + 0.25 * 0.75] * 4, abs=0.06)
    fitted.clear()
    pd.testing.assert_frame_equal(depthcal.open_run(run.id).table("stop-early"), curve)
    assert list(fitted) == [5]  # which only finds out what a job could add
