"""`max_layer`: a run as if its model ended early, the choice of that layer, and its calibrator."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import binom

import depthcal
import synthetic
import tiny
from depthcal.analysis.comparison import REFERENCE
from depthcal.analysis.stopping import MARGIN, against_whole
from depthcal.api import methods, stopping
from depthcal.calibration.methods import METHODS
from depthcal.ingest.importers import importing
from depthcal.questions import atlas
from depthcal.records.folds import splits
from depthcal.store import Store

FIGURES = ["method", "language", "accuracy", "brier", "loss", "loss_change_low", "recommended", "max_layer"]


def imported(logits, gold, codes=("en",)):
    return depthcal.open_run(importing.save(Store(), synthetic.predictions(logits, gold, codes)).run)


def forming(noise, n=1200, seed=0):
    """Each layer sees the truth through its share of noise. None is a layer that only guesses."""
    rng = np.random.default_rng(seed)
    true, gold = synthetic.calibrated(rng, n)
    layers = [
        rng.normal(size=true.shape) if share is None else true + share * rng.normal(size=true.shape)
        for share in noise
    ]
    return np.stack(layers, axis=2), gold


def keep_methods(*names):
    for name in set(METHODS) - {"base-rate", "final", "temperature-per-language", *names}:
        del METHODS[name]


@pytest.mark.parametrize("lens", ["normed", "centred"])
@pytest.mark.parametrize("layer", [1, 3])
def test_a_cut_run_is_the_run_of_a_shorter_model(layer, lens):
    logits, gold, codes = synthetic.layered(n=80)
    whole = imported(logits, gold, codes).view(lens=lens)
    shorter = imported(logits[:, :, :layer], gold, codes).view(lens=lens if layer > 1 else None)
    cut, uncut = whole.compare(max_layer=layer), whole.compare()
    pd.testing.assert_frame_equal(cut[FIGURES], shorter.compare()[FIGURES])
    best = uncut.query("language == 'all'").nsmallest(1, "loss").iloc[0]
    rows = cut.dropna(subset="n").query("language == 'all'")
    assert set(rows["whole_method"]) == {best["method"]} and set(uncut["max_layer"]) == {4}
    np.testing.assert_allclose(rows["loss_vs_whole"], rows["loss"] - best["loss"])
    pd.testing.assert_frame_equal(whole.compare(max_layer=4), uncut)


@pytest.mark.parametrize(
    ("noise", "expected"),
    [((None, 3, 0, 0, 0, 0, 0), 3), ((None, None, 2, 0), 4), ((None, None, None), 3)],
    ids=["forms early", "forms last", "never forms"],
)
def test_auto_stops_where_the_answer_has_formed(noise, expected, cli, tmp_path):
    keep_methods("stack")
    imported(*forming(noise))
    assert {row["max_layer"] for row in cli.json("compare", "--max-layer", "auto")} == {expected}
    assert "margin of 5%" in cli.last.err
    cli("export", "--format", "calibrator", "--max-layer", "auto", "--out", tmp_path / "c.json")
    assert (depthcal.load_calibrator(tmp_path / "c.json").max_layer or len(noise)) == expected
    assert "--max-layer auto" in json.loads((tmp_path / "c.json").read_text())["provenance"]["export_command"]


def test_a_layer_that_is_good_only_on_the_questions_that_chose_it_is_turned_down():
    keep_methods()
    logits, gold = forming((0, 0))
    [held_out] = splits(imported(logits, gold).data, 1, 0)
    logits[0, held_out, 0] = np.random.default_rng(1).normal(size=(held_out.sum(), 4))
    run = stopping.cut(imported(logits, gold), "auto")
    assert (run.choice.candidates, run.choice.tests[0].no_worse, run.layers) == ((1,), False, 2)


def test_a_layer_just_past_the_margin_is_seldom_called_no_worse():
    keep_methods()
    [row, _] = (
        imported(*forming((0.5, 0), n=8000))
        .compare(max_layer=1)
        .query("method == 'temperature-per-language'")
        .to_dict("records")
    )
    assert MARGIN < row["loss_vs_whole"] / row["whole_loss"] < 2 * MARGIN
    verdicts = []
    for seed in range(100):
        data = synthetic.trajectories(*forming((0.5, 0), 300, seed))
        cut, whole = (synthetic.compare(each, [REFERENCE], folds=1) for each in (data.up_to(1), data))
        verdicts.append(against_whole(cut, REFERENCE, whole, REFERENCE).no_worse)
    assert verdicts.count(True) <= 3


def test_thresholds_are_tested_more_strictly_when_the_same_questions_chose_the_layer():
    keep_methods()
    run = imported(*forming((0, 0, 0, 0)))
    chosen, named = stopping.cut(run, "auto"), stopping.cut(run, 1)
    assert (chosen.layers, len(chosen.choice.candidates)) == (1, 3)

    def p_values(cut):
        found = {target: methods.certificates(cut, target)[0] for target in np.linspace(0.1, 0.3, 40)}
        counts = [(round(c.coverage * c.n), c.risk, target) for target, c in found.items() if c.coverage]
        return [binom.cdf(round(risk * n), n, target) for n, risk, target in counts]

    assert max(p_values(chosen)) <= 0.005 / 4 < max(p_values(named)) <= 0.005


def test_a_cut_calibrator_reads_its_own_layer_of_whatever_it_is_given(cli, tmp_path):
    logits, gold = forming((None, 0, None), n=300)
    new = imported(*(each[:, 200:] for each in (logits, gold)))
    imported(logits[:, :200], gold[:, :200])
    out = tmp_path / "c.json"
    assert (
        "stops at layer 2 of 3"
        in cli(
            "export",
            "--format",
            "calibrator",
            "--method",
            "final",
            "--max-layer",
            2,
            "--target",
            0.5,
            "--out",
            out,
        ).out
    )
    calibrator, given = depthcal.load_calibrator(out), softmax(logits[0, 200:], axis=-1)
    expected = given[:, 1].max(axis=-1)
    for layers in (2, 3):
        np.testing.assert_allclose(
            calibrator.calibrate_options(given[:, :layers]).confidence, expected, atol=1e-4
        )
    with pytest.raises(depthcal.DepthcalError, match="stops at layer 2"):
        calibrator.calibrate_options(given[0, -1])
    rows = pd.DataFrame(given.reshape(-1, 4), columns=["p_A", "p_B", "p_C", "p_D"]).assign(
        id=np.repeat(range(100), 3), layer=[1, 2, 3] * 100
    )
    np.testing.assert_allclose(calibrator.apply(rows)["confidence"][::3], expected, atol=1e-4)
    with pytest.raises(depthcal.DepthcalError, match="lacks a layer"):
        calibrator.apply(rows.query("layer == 3").drop(columns="layer"))
    answered = expected >= calibrator.thresholds["en"]
    wrong = given[:, 1].argmax(axis=-1) != gold[0, 200:]
    assert new.check(calibrator)["error"][0] == pytest.approx(wrong[answered].mean())


def test_the_curve_holds_what_compare_gives_at_each_layer():
    keep_methods("stack")
    run = imported(*forming((None, 2, 0, 0), n=400))
    curve = run.table("stop-early")
    assert curve["share_run"].tolist() == [0.25, 0.5, 0.75, 1] and curve["no_worse"].tolist() == [
        False,
        False,
        True,
        True,
    ]
    for point in curve.itertuples():
        rows = run.compare(max_layer=point.max_layer).query("language == 'all'").set_index("method")
        assert point.loss == pytest.approx(rows.loc[point.method, "loss"])
    cut, whole, _ = run.figure("stop-early").data
    assert list(cut.y) == curve["loss"].tolist() and set(whole.y) == {rows["loss"].min()}


def test_what_cannot_stop_early_says_why(ids, cli, tmp_path):
    assert "layers 1 to 3" in cli.refusal("compare", ids["choice"], "--max-layer", 0)
    assert "or auto" in cli.refusal("compare", ids["choice"], "--max-layer", "half")
    for layer in (2, "auto"):
        assert "written by the whole model" in cli.refusal("compare", ids["short"], "--max-layer", layer)
    out = ("--out", tmp_path / "run.depthcal", "--max-layer", 2)
    assert "--format calibrator" in cli.refusal("export", ids["choice"], "--format", "bundle", *out)


@pytest.fixture(scope="module")
def measured(tmp_path_factory, model):
    """A run of the tiny model, and of a model that was built with its first two blocks alone."""
    folder = tmp_path_factory.mktemp("cut")
    asked = {"languages": "en", "limit": 40, "store": folder / "store.duckdb"}
    tiny.cut(tiny.model("llama"), 2).save_pretrained(folder / "shorter")
    tiny.tokenizer().save_pretrained(folder / "shorter")
    return depthcal.measure(model, **asked), depthcal.measure(folder / "shorter", **asked)


@pytest.mark.parametrize(
    ("method", "view"),
    [
        ("final", {}),
        ("attention-heads", {}),
        ("last-layer-head", {"lens": "raw"}),
        ("stack", {"lens": "raw"}),
        ("stack", {"lens": "tuned"}),
        ("best-last-hidden", {"lens": "raw", "readout": "vocabulary"}),
    ],
)
def test_a_cut_calibrator_answers_as_it_was_certified_and_as_a_shorter_model_would(
    measured, model, method, view, tmp_path
):
    whole, shorter = (run.view(**view) for run in measured)
    whole.calibrator(method, max_layer=2, rule="paper").save(tmp_path / "c.json")
    calibrator = depthcal.load_calibrator(tmp_path / "c.json", model)
    certified = methods.half_fit(whole.with_settings(max_layer=2, rule="paper"), method)[0].test
    by_id = {question.id: question for question in atlas.questions("en")}
    asked = [(by_id[item].text, by_id[item].options) for item in certified.data.item]
    answers = calibrator.answer_many(asked)
    for expected in (
        certified.predictions[method].confidence,
        [each.confidence for each in shorter.calibrator(method, rule="paper").answer_many(asked)],
    ):
        np.testing.assert_allclose([each.confidence for each in answers], expected, atol=2e-3)
