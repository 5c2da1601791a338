"""Lenses on stored runs."""

import json

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

import synthetic
from depthcal.calibration.lenses import LENSES
from depthcal.ingest.importers import importing
from depthcal.store import Store


def test_metrics_equal_what_sql_gives(run, cli, sql):
    run("--languages", "en,ja", "--limit", 20)
    rows = cli.json("metrics", "--layer", "all")
    assert [(row["language"], row["layer"]) for row in rows] == [
        (c, n) for c in ("en", "ja") for n in (1, 2, 3)
    ]
    assert cli.json("metrics") == [row for row in rows if row["layer"] == 3]
    for row in rows:
        where = f"language = '{row['language']}' AND layer = {row['layer']}"
        correct, confidence, entropy, top = np.array(
            sql(f"SELECT correct, confidence, entropy, list_max(option_probs) FROM predictions WHERE {where}")
        ).T
        np.testing.assert_allclose(confidence, top)
        expected = (20, correct.mean(), brier_score_loss(correct, confidence), entropy.mean())
        assert (row["n"], row["accuracy"], row["brier"], row["entropy"]) == pytest.approx(expected, abs=1e-6)
    assert "Little probability falls on the option letters" in cli("metrics").err
    assert "Its layers go from 1 to 3" in cli.refusal("metrics", "--layer", 4)
    assert "usable" in cli("compare").out or "too little data" in cli.last.out


def test_every_lens_travels_in_a_bundle_without_the_side_files(run, cli, tmp_path):
    def read(*store):
        return [cli.json("metrics", "--layer", "all", "--lens", lens, *store) for lens in LENSES]

    run("--languages", "en,de", "--limit", 15)
    cli("export", "--format", "bundle", "--out", tmp_path / "run.depthcal")
    cli("import", tmp_path / "run.depthcal", "--store", tmp_path / "laptop.duckdb")
    here = read()
    assert read("--store", tmp_path / "laptop.duckdb") == here
    assert len({json.dumps(rows[0]) for rows in here}) == len(LENSES)
    assert len({json.dumps(rows[-1]) for rows in here}) == 1  # the last layer is the model's own
    assert not list(tmp_path.glob("laptop*/**/*.safetensors"))


def test_a_lens_that_a_run_cannot_give_says_why_and_how(run, cli):
    def refusal(lens):
        return cli.refusal("metrics", "--lens", lens)

    importing.save(Store(), synthetic.predictions(*synthetic.layered(n=20)))
    assert all("depthcal run" in refusal(lens) for lens in ("raw", "tuned", "attention"))
    run("--languages", "en", "--limit", 3, "--states", "none")
    assert "--limit" in refusal("centred")
    run("--languages", "en", "--limit", 12, "--states", "none")
    assert "--states all" in refusal("tuned") and "--states all" in refusal("attention")
    assert "--readout options" in cli.refusal("metrics", "--lens", "centred", "--readout", "vocabulary")
    run("--languages", "en", "--limit", 2, "--benchmark", "atlas-open", "--max-new-tokens", 2)
    assert "--lens raw" in refusal("raw") and "multiple-choice" in refusal("centred")


def test_each_confidence_of_a_short_answer_equals_its_formula(run, cli, sql):
    run("--benchmark", "atlas-open", "--languages", "en,de", "--limit", 6, "--max-new-tokens", 3)
    assert "--samples" in cli.refusal("metrics", "--confidence", "self-consistency")
    tokens = sql("SELECT token_logprobs[2], p_true[2] FROM short_answers WHERE language = 'en'")
    expected = {
        "geometric-mean": [np.exp(np.mean(steps)) for steps, _ in tokens],
        "sequence": [np.exp(np.sum(steps)) for steps, _ in tokens],
        "scaled-mean-default": [np.exp(np.mean(steps)) / 2 for steps, _ in tokens],
        "p-true": [p for _, p in tokens],
    }
    for kind, confidence in expected.items():
        row = cli.json("metrics", "--confidence", kind, "--layer", 2)[0]
        assert (row["accuracy"], row["auroc"]) == (0, None)
        assert row["ece"] == pytest.approx(np.mean(confidence), rel=1e-4)
    assert [row["n"] for row in cli.json("metrics", "--confidence", "scaled-mean")] == [3, 3]
    missing = {row["method"] for row in cli.json("compare", "--confidence", "p-true") if row["unavailable"]}
    assert missing == {"debiased", "head", "probe", "attention-heads"}
