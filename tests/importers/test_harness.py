"""Logs of lm-evaluation-harness."""

import json

import numpy as np
import pytest

from depthcal.importers import harness


def test_real_harness_logs_give_their_recorded_accuracy(cli, real_data):
    logs = sorted((real_data / "lm_eval_samples").iterdir())
    done = cli.json("import", real_data / "lm_eval_samples")
    assert "kobest" in cli.last.err
    for entry, log in zip(done, logs[:2], strict=True):
        recorded = [json.loads(line)["acc"] for line in log.read_text(encoding="utf-8").splitlines()]
        [row] = cli.json("metrics", entry["run"])
        assert (row["language"], row["n"], row["accuracy"]) == (
            "it",
            len(recorded),
            pytest.approx(np.mean(recorded)),
        )
    assert "holds no probabilities" in cli.refusal("import", logs[2])


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("global_mmlu_full_de_anatomy", ("global_mmlu_full", "de", "anatomy")),
        ("mmmlu_sw_ke_us_foreign_policy", ("mmmlu", "sw", "us_foreign_policy")),
        ("global_mmlu_full_de_us_foreign_policy", ("global_mmlu_full", "de", "us_foreign_policy")),
        ("belebele_zho_Hans", ("belebele", "zh", "")),
        ("mmlu_us_foreign_policy", ("mmlu", "en", "us_foreign_policy")),
        ("my_task", ("my_task", "und", "")),
    ],
)
def test_the_language_comes_from_the_task(tmp_path, task, expected):
    assert harness.task_of(tmp_path / f"samples_{task}_2026-01-02T03-04-05.678.jsonl") == expected
