"""`depthcal run` and the commands around it, on a tiny model."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

import tiny
from depthcal.measure import runner

QUESTIONS = "id,language,question,A,B,C,answer\n1,en,One?,x,y,z,A\n2,en,Two?,x,y,,y\n1,de,Eins?,x,y,z,a\n"


@pytest.fixture
def run(cli, model):
    def counts(*arguments):
        report = cli.json("run", "--model", model, *arguments)
        counts.id = report["run"]
        return report["computed"], report["cached"], report["skipped"]

    return counts


def test_only_what_is_new_is_computed(run, cli, sql):
    assert run("--languages", "en", "--limit", 5) == (5, 0, 0)
    first = run.id
    assert run("--languages", "en", "--limit", 8) == (3, 5, 0)
    assert run("--languages", "English,DE_DE", "--limit", 8) == (8, 8, 0)
    assert cli.json("runs") == [
        {
            "run": first,
            "model": "tiny-llama",
            "benchmark": "atlas",
            "languages": ["en", "de"],
            "layers": 3,
            "items": 16,
        }
    ]
    assert sql("SELECT count(DISTINCT item), count(*) FROM predictions") == [(8, 48)]


def test_a_repeated_request_reads_no_data_until_the_data_or_the_run_changes(run, cli, tmp_path, monkeypatch):
    english, german = tmp_path / "mmlu/test/art_test.csv", tmp_path / "mmmlu/test/mmlu_DE-DE.csv"
    for path, text in (
        (english, "One?,w,x,y,z,A\n"),
        (german, ",Question,A,B,C,D,Answer,Subject\n0,Eins?,w,x,y,z,A,art\n"),
    ):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    asked = ("--benchmark", "mmmlu", "--data", tmp_path / "mmmlu")
    assert run(*asked) == (2, 0, 0)
    first = run.id
    run("--languages", "en", "--limit", 1)
    with monkeypatch.context() as patched:
        patched.setattr("depthcal.measure.runner.make", None)
        assert run(*asked) == (0, 2, 0)
    assert cli.json("runs")[0]["run"] == first
    for path in (english, german):
        path.write_text(path.read_text().replace("?", " then?"))
        assert run(*asked) == (1, 1, 0)
    cli("delete", first, "--yes")
    assert run(*asked) == (2, 0, 0)


def test_a_cached_run_imports_no_torch_and_ignores_the_folder_s_place(run, model, tmp_path):
    run("--languages", "en", "--limit", 3)
    moved = shutil.copytree(model, tmp_path / "elsewhere")
    script = (
        "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); from depthcal.cli "
        "import main; main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "run",
        "--model",
        moved,
        "--languages",
        "en",
        "--limit",
        "3",
        "--json",
    ]
    report, imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert json.loads(report) == {
        "run": run.id,
        "computed": 0,
        "cached": 3,
        "skipped": 0,
        "tokens": 0,
        "seconds": 0,
    }
    assert imported == "False"


def test_whatever_changes_a_number_makes_another_run(run, cli, tmp_path):
    changes = [
        [],
        ["--no-chat"],
        ["--shots", 1],
        ["--lens", "raw"],
        ["--seed", 1],
        ["--dtype", "float16"],
        ["--system", "Hi"],
        ["--template", "{question} {options}"],
    ]
    for change in changes:
        assert run("--languages", "en", "--limit", 1, *change) == (1, 0, 0)
    cli("run", "--model", tiny.save(tmp_path / "tiny-llama", seed=1), "--languages", "en", "--limit", 1)
    assert len(cli.json("runs")) == len(changes) + 1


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


def test_the_prompt_is_in_the_question_s_language_or_the_user_s(run, sql):
    run("--languages", "de", "--limit", 1, "--no-chat")
    [(prompt,)] = sql("SELECT DISTINCT prompt FROM predictions")
    assert prompt.startswith("Beantworte die") and prompt.endswith("\nAntwort:")
    run(
        "--languages",
        "de",
        "--limit",
        1,
        "--no-chat",
        "--system",
        "S {x}",
        "--template",
        r"Q: {question}\n{options}\nSo:",
    )
    [(prompt,)] = sql(f"SELECT DISTINCT prompt FROM predictions WHERE run = '{run.id}'")
    assert prompt.startswith("S {x}\n\nQ: ") and prompt.endswith("\nSo:") and "Antwort" not in prompt


def test_an_edited_question_replaces_the_old_one(run, sql, tmp_path):
    file = tmp_path / "mine.csv"
    file.write_text(QUESTIONS)
    assert run("--benchmark", file) == (3, 0, 0)
    first = run.id
    file.write_text(QUESTIONS.replace("One?", "{options} one?").replace("2,en,Two?,x,y,,y\n", ""))
    assert run("--benchmark", file) == (1, 1, 0)
    assert sql("SELECT item, question FROM items ORDER BY language") == [
        ("1", "Eins?"),
        ("1", "{options} one?"),
    ]
    namesake = tmp_path / "other" / "mine.csv"
    namesake.parent.mkdir()
    namesake.write_text("id,language,question,A,B,answer\n1,en,Other?,x,y,A\n")
    assert run("--benchmark", namesake) == (1, 0, 0) and run.id != first


def test_long_prompts_are_counted_and_not_tried_again(run, cli, tmp_path, monkeypatch):
    file = tmp_path / "long.csv"
    file.write_text(f"question,A,B,answer\n{'ß' * 3000},x,y,A\nShort?,x,y,B\n", encoding="utf-8")
    assert run("--benchmark", file) == (1, 0, 1)
    assert "cannot be paired" in cli.last.err and "English is used" in cli.last.err
    monkeypatch.setattr(runner, "LocalWorker", None)
    assert run("--benchmark", file) == (0, 1, 1)
    assert "too long" in cli("metrics").err


def test_nan_is_reported_and_not_stored(cli, sql, tmp_path):
    broken = tiny.model("llama")
    broken.get_input_embeddings().weight[tiny.tokenizer().convert_tokens_to_ids("!")] = float("nan")
    broken.save_pretrained(tmp_path / "broken")
    tiny.tokenizer().save_pretrained(tmp_path / "broken")
    (tmp_path / "q.csv").write_text(QUESTIONS.replace("Two?", "!"))
    report = cli.json("run", "--model", tmp_path / "broken", "--benchmark", tmp_path / "q.csv")
    assert (report["computed"], report["skipped"]) == (2, 1) and "gave NaN" in cli.last.err
    assert sql("SELECT DISTINCT item FROM predictions") == [("1",)] and "NaN" in cli("metrics").err


def test_states_stay_within_the_budget_and_damaged_ones_are_filled_in(run, cli, store_path, monkeypatch):
    monkeypatch.setenv("DEPTHCAL_STATES_GB", "0.0000001")
    run("--languages", "en", "--limit", 20)
    assert "not kept" in cli.last.err and not list(store_path.parent.rglob("*.safetensors"))
    for damage in (lambda file: file.write_bytes(file.read_bytes()[:-10]), lambda file: file.unlink()):
        assert run("--languages", "en", "--limit", 20, "--states", "all")[0] > 0
        assert run("--languages", "en", "--limit", 20, "--states", "all") == (0, 20, 0)
        damage(max(store_path.parent.rglob("*.safetensors"), key=lambda file: file.stat().st_mtime_ns))
        assert (
            "--states all"
            in next(row for row in cli.json("compare") if row["method"] == "head")["unavailable"]
        )
    cli("delete", run.id)
    assert cli.json("runs") == [] and not list(store_path.parent.rglob("*.safetensors"))


def test_a_bundle_without_text_holds_none_until_it_is_attached(run, cli, sql, tmp_path):
    run("--languages", "en,de", "--limit", 4, "--shots", 1)
    here, bundle, other = (
        cli.json("metrics", "--layer", "all"),
        tmp_path / "b.depthcal",
        tmp_path / "other.duckdb",
    )
    cli("export", "--format", "bundle", "--no-text", "--out", bundle)
    for _ in range(2):
        assert cli.json("import", bundle, "--store", other) == [{"run": run.id, "imported": 8, "skipped": 0}]
    assert cli.json("metrics", "--layer", "all", "--store", other) == here
    assert sql("SELECT count(*), count(question), count(options), count(prompt) FROM items", other) == [
        (8, 0, 0, 0)
    ]
    assert sql("SELECT count(*) FROM results", other) == [(0,)]
    assert "8 of 8" in cli("attach", "--store", other).out
    cli("import", bundle)  # over the copy that has text
    texts = "SELECT question, options FROM items ORDER BY ALL"
    assert sql(texts, other) == sql(texts) and sql(texts)[0][0]


def test_shards_merge_into_the_whole_run_with_their_states(run, cli, sql, tmp_path):
    asked = ("--languages", "en,de", "--limit", 5, "--states", "all", "--dtype", "float32")
    for part in (1, 2):
        store = ("--store", tmp_path / f"{part}.duckdb")
        assert run(*asked, "--shard", f"{part}/2", *store) == (5, 0, 0)
        cli("export", "--format", "bundle", "--states", "--out", tmp_path / f"{part}.depthcal", *store)
    cli("import", tmp_path / "1.depthcal", tmp_path / "2.depthcal")
    assert run(*asked) == (0, 10, 0)
    run(*asked, "--store", tmp_path / "whole.duckdb")
    query = "SELECT confidence FROM predictions ORDER BY language, item, layer"
    np.testing.assert_allclose(sql(query), sql(query, tmp_path / "whole.duckdb"), atol=1e-4)


def test_bad_input_gets_one_message_and_leaves_the_store_alone(run, cli, model, store_path, tmp_path):
    run("--languages", "en", "--limit", 1)
    before = store_path.read_bytes()

    def file(text):
        path = tmp_path / f"{len(text)}.csv"
        path.write_text(text)
        return path

    bert, torn, strange = (shutil.copytree(model, tmp_path / name) for name in ("bert", "torn", "strange"))
    (bert / "config.json").write_text('{"model_type": "bert", "architectures": ["BertForMaskedLM"]}')
    (strange / "config.json").write_text('{"model_type": "no-such-kind"}')
    (torn / "model.safetensors").write_bytes(b"123")
    cases = {
        "no questions in the language 'xx'": ["--languages", "xx"],
        "not a language": ["--languages", "Klingonese"],
        "neither a file nor a benchmark": ["--benchmark", "mmmmlu"],
        "does not exist": ["--benchmark", "mmmlu", "--data", tmp_path / "none"],
        "holds no files of belebele": ["--benchmark", "belebele", "--data", model],
        "lacks the column 'answer'": ["--benchmark", file("question,A,B\nWhy?,x,y\n")],
        "Row 3 of": ["--benchmark", file("question,A,B,answer\nWhy?,x,y,A\nHow?,x,y,E\n")],
        "--limit must": ["--limit", 0],
        "unknown field {foo}": ["--template", "{question}{options}{foo}"],
        "--shard 3/2": ["--shard", "3/2"],
        "'warp' is not available": ["--device", "warp"],
        "has no config.json": ["--model", tmp_path],
        "neither a folder nor an id": ["--model", "./no/such/folder"],
        "does not generate text": ["--model", bert],
        "could not be loaded": ["--model", torn],
        "is not supported": ["--model", strange],
    }
    for message, arguments in cases.items():
        assert message in cli.refusal("run", "--model", model, *arguments)
    assert "There is no run 'zz'" in cli.refusal("metrics", "zz")
    assert store_path.read_bytes() == before


def test_short_answers_are_measured_scored_and_graded(run, cli, sql, tmp_path):
    import pandas as pd

    asked = ("--benchmark", "atlas-open", "--languages", "en,de", "--limit", 6, "--max-new-tokens", 3)
    assert run(*asked) == (12, 0, 0)
    assert "--samples" in cli.refusal("metrics", "--confidence", "self-consistency")
    tokens = sql("SELECT token_logprobs[2], p_true[2] FROM items WHERE language = 'en'")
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

    cli("export", "--format", "csv", "--out", tmp_path / "answers.csv")
    sheet = pd.read_csv(tmp_path / "answers.csv", dtype=str, keep_default_na=False)
    sheet.loc[:2, "correct"], sheet.loc[11, "correct"] = "yes", ""
    sheet.to_csv(tmp_path / "answers.csv", index=False, sep=";")
    assert cli.json("import", tmp_path / "answers.csv") == [{"run": run.id, "imported": 11, "skipped": 1}]
    assert run(*asked, "--samples", 2) == (12, 0, 0)  # filling in samples keeps the grades
    for kind in ("geometric-mean", "self-consistency"):
        assert [
            row["accuracy"] for row in cli.json("metrics", "--confidence", kind, "--match", "prem")
        ] == pytest.approx([0.5, 0], abs=0.2)
    assert sql("SELECT count(*) FROM predictions WHERE correct") == [(9,)]
    assert [row["n"] for row in cli.json("metrics", "--confidence", "scaled-mean")] == [3, 3]
    missing = {row["method"] for row in cli.json("compare", "--confidence", "p-true") if row["unavailable"]}
    assert missing == {"debiased", "head"}
