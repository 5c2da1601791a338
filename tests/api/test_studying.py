"""Findings across runs: `compare --fit-run`, `study`, and their joint exports."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import depthcal
import synthetic
from depthcal.ingest.importers import importing
from depthcal.store import Store
from rendering import render, table_with


def stated(name, questions, temperature, seed):
    """A model whose confidence is calibrated once its log-odds are divided by this temperature."""
    rng = np.random.default_rng(seed)
    true = rng.uniform(0.05, 0.95, len(questions))
    frame = pd.DataFrame({"question": [f"Question {number}?" for number in questions], "language": "en"})
    frame = frame.assign(confidence=expit(temperature * logit(true)), correct=rng.random(len(true)) < true)
    return depthcal.from_predictions(frame, name=name), frame


def test_a_method_is_fitted_there_and_scored_here_without_the_shared_questions(cli):
    there, _ = stated("there", range(3000), 3, seed=0)
    here, frame = stated("here", range(2500, 4500), 0.5, seed=1)
    rows = pd.DataFrame(cli.json("compare", here.id, "--fit-run", there.id))
    assert "500 of 2,000" in cli.last.err
    row = rows.query("method == 'temperature' and language == 'all'").iloc[0]
    new = frame[500:]

    def loss(temperature):
        return (
            (expit(logit(new["confidence"]) / temperature) - new["correct"]) ** 2 + ~new["correct"]
        ).mean()

    assert (row["n"], row["loss"], row["home_loss"]) == pytest.approx((1500, loss(3), loss(0.5)), abs=0.003)
    assert row["loss_change"] > 0 > row["home_loss_change"]
    assert here.compare(fit_run=there)["loss"].dropna().tolist() == rows["loss"].dropna().tolist()
    shown = table_with(
        render("methods", run=here.id, view="transfer", between="runs", methods="all").html, "Fitted at home"
    )
    [cells] = [cells for cells in shown if cells["Method"] == "Temperature"]
    assert cells["Answer loss"] == f"{100 * row['loss']:.1f}"


def test_every_method_goes_from_one_measured_run_to_another(run, cli):
    run("--languages", "en", "--limit", 14, "--seed", 1)
    there = run.id
    run("--languages", "en,sw", "--limit", 14)
    assert not [row for row in cli.json("compare", "--fit-run", there) if row["unavailable"]]
    run("--languages", "de", "--limit", 14, "--seed", 1, "--no-chat")  # the same questions, translated
    assert "none is left to score" in cli.refusal("compare", "--fit-run", there)
    imported, _ = stated("other", range(9), 1, seed=0)
    assert "--fit-run" in cli.refusal("compare", there, "--fit-run", imported.id)


@pytest.fixture
def three_runs():
    logits, gold, codes = synthetic.layered(n=900, codes=("en", "sw"))
    kept = {"helps": logits, "no gain": logits[:, :, :3], "one layer": logits[:, :, 3:]}
    ids = [importing.save(Store(), synthetic.predictions(each, gold, codes)).run for each in kept.values()]
    for run, name in zip(ids, kept, strict=True):
        Store().rename(run, name)
    return ids


def test_a_study_has_each_run_s_own_figures_everywhere(three_runs, cli):
    rows = cli.json("study", *three_runs)
    assert [row["layers_help"] for row in rows] == ["yes", "no", "unclear"]
    for row in rows:
        english, swahili = cli.json("metrics", row["run"])
        assert (row["ece_english"], row["ece_low_resource"]) == (english["ece"], swahili["ece"])
        assert row["accuracy"] == pytest.approx((english["accuracy"] + swahili["accuracy"]) / 2)
    compared = {row["method"]: row for row in cli.json("compare", three_runs[0]) if row["language"] == "all"}
    best = compared[rows[0]["recommended"]]
    assert best["recommended"] and rows[0]["gain"] == pytest.approx(
        1 - best["loss"] / compared["final"]["loss"]
    )
    assert [row["answer_layer"] for row in rows] == [3, 3, None]
    assert depthcal.study(three_runs)["gain"].tolist() == [row["gain"] for row in rows]

    summed_up = "The layers help in 1 of 3 runs, and 1 cannot tell."
    html = render("compare", compared="study").html
    assert summed_up in cli("study").out and summed_up in html
    shown = {row["Run"]: row["It saves"] for row in table_with(html, "Layers help")}
    assert shown == {row["title"]: format(row["gain"], "+z.1%")[:-1] for row in rows}


def test_an_export_of_several_runs_has_joint_tables(three_runs, cli, tmp_path, plain_reports):
    cli("export", *three_runs, "--format", "latex", "--out", tmp_path, "--folds", 2)
    names = {path.stem for path in (tmp_path / "tables").iterdir()}
    assert names == {"all-study", "all-languages", "all-methods", "all-accuracy"}
    lines = (tmp_path / "tables/all-languages.tex").read_text().splitlines()
    [swahili] = [line.replace("\\textbf", "").split("&")[1:] for line in lines if line.startswith("Swahili")]
    printed = [cli.json("metrics", run)[1] for run in three_runs]
    expected = [f"{100 * row[key]:.1f}" for row in printed for key in ("auroc", "ece", "brier", "accuracy")]
    assert [cell.strip(" {}\\") for cell in swahili] == expected


def test_the_list_of_runs_tells_two_seeds_apart(run, cli):
    for seed in (0, 1):
        run("--languages", "en", "--limit", 1, "--seed", seed)
    assert all(f"tiny-llama on atlas (seed {seed})" in cli("runs").out for seed in (0, 1))


def test_the_answer_forms_at_one_layer_on_every_page_and_not_at_one_that_is_only_lucky(cli):
    gold = np.arange(40) % 4
    # The first layer ties with the last, on other questions.
    wrong_at = [range(8), range(8, 16), range(8, 16)]
    chosen = np.stack(
        [np.where(np.isin(range(40), wrong), (gold + 1) % 4, gold) for wrong in wrong_at], axis=1
    )
    logits = 3.0 * np.eye(4)[chosen][None]
    importing.save(Store(), synthetic.predictions(logits, gold, ("en",)))
    assert cli.json("study")[0]["answer_layer"] == 2
    for page in ("home", "layers"):
        assert "by layer 2 of 3" in render(page).html


def test_the_answer_does_not_form_at_a_layer_after_which_the_model_guesses_again(cli):
    gold = np.arange(40) % 4
    chosen = np.stack([gold, np.zeros_like(gold), gold, gold], axis=1)
    importing.save(Store(), synthetic.predictions(3.0 * np.eye(4)[chosen][None], gold, ("en",)))
    assert cli.json("study")[0]["answer_layer"] == 3
