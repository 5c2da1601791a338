"""Text leaves a store only when the user means it to."""

import io
import json
import shutil
import zipfile

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

import depthcal
import serving
import synthetic
from depthcal.ingest.importers import importing
from depthcal.store import Store


def readable(content):
    """All that a file says, with its archives and Parquet tables unpacked."""
    if content.startswith(b"PAR1"):
        table = pq.read_table(io.BytesIO(content))
        return f"{table.to_pylist()} {table.schema.metadata}"
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return " ".join(readable(archive.read(name)) for name in archive.namelist())
    return content.decode(errors="replace")


@pytest.fixture
def exported(cli, tmp_path):
    def export(kind, *flags):
        cli("export", "--format", kind, "--out", tmp_path / "out.zip", *flags)
        return readable((tmp_path / "out.zip").read_bytes())

    return export


@pytest.fixture
def questions(tmp_path):
    """Each question, option and gold answer holds the word "secret", and its language and subject."""
    rows = [
        {
            "id": n,
            "language": code,
            "subject": subject,
            "question": f"{word} {n}?",
            "A": f"{word} a",
            "B": "b",
        }
        | {"answer": "AB"[n % 2]}
        for code in ("en", "de")
        for n, subject in enumerate(["art", "law"] * 5)
        for word in [f"secret-{code}-{subject}"]
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "mine.csv", index=False)
    return tmp_path / "mine.csv"


@pytest.mark.parametrize("flags", [("--shots", 1), ("--scoring", "text"), ("--system", "A secret.")])
def test_no_text_holds_in_every_table(run, cli, exported, questions, flags):
    run("--benchmark", questions, *flags)
    for kind in ("csv", "xlsx", "parquet"):
        assert "secret" in exported(kind) and "holds the questions" in cli.last.out
        assert "secret" not in exported(kind, "--no-text") and "holds no text" in cli.last.out
    assert "secret" not in exported("csv", "--table", "metrics", "--no-text")


def test_a_table_without_text_has_the_same_numbers(run, cli, questions, tmp_path):
    run("--benchmark", questions)
    for flag in ("--text", "--no-text"):
        cli("export", "--format", "parquet", "--out", tmp_path / flag, flag)
    whole, bare = (pd.read_parquet(tmp_path / flag) for flag in ("--text", "--no-text"))
    assert bare["prompt"].isna().all() and bare.drop(columns="prompt").equals(whole.drop(columns="prompt"))


def test_a_calibrator_names_its_solved_examples_or_refuses(run, cli, exported, questions, tmp_path):
    run("--benchmark", questions, "--shots", 1)
    method = ("--method", "temperature")
    assert "secret-de" in exported("calibrator", *method) and "the solved examples" in cli.last.out
    assert "secret-de" not in exported("calibrator", *method, "--languages", "en")
    assert "solved examples" in cli.refusal(
        "export", "--format", "calibrator", "--no-text", "--out", tmp_path / "c.json"
    )


def test_short_answers_are_text_too(cli, exported, own_ids, sql, tmp_path):
    short, other = own_ids["short"], tmp_path / "other.duckdb"
    with Store().changing(short) as connection:
        connection.execute(
            "UPDATE short_answers SET answer = 'secret', answer_tokens = ['secret'], samples = ['secret', "
            "'x'], verbal_reply = 'secret'"
        )
    assert "secret" in exported("bundle", short) and "the model's answers" in cli.last.out
    shutil.copy(tmp_path / "out.zip", tmp_path / "whole.depthcal")
    for kind in ("csv", "bundle"):
        assert "secret" not in exported(kind, short, "--no-text")
    cli("import", tmp_path / "out.zip", "--store", other)
    assert cli.json("metrics", "--store", other) == cli.json("metrics", short)
    cli("import", tmp_path / "whole.depthcal", "--store", other)
    assert sql("SELECT DISTINCT answer, samples FROM short_answers", other) == [("secret", ["secret", "x"])]


def test_a_bundle_without_text_keeps_no_top_token_but_the_letters(run, cli, sql, tmp_path):
    run("--languages", "en", "--limit", 3)
    cli("export", "--format", "bundle", "--no-text", "--out", tmp_path / "b")
    cli("import", tmp_path / "b", "--store", tmp_path / "other.duckdb")
    tokens = "SELECT DISTINCT trim(unnest(flatten(top_tokens))) FROM choices"
    assert any(len(token) > 1 for (token,) in sql(tokens))
    assert all(token == "…" or token.isupper() for (token,) in sql(tokens, tmp_path / "other.duckdb"))


def test_a_report_quotes_a_user_s_question_only_on_request(cli, exported):
    found = synthetic.predictions(*synthetic.layered(n=150))
    found.texts = {"question": ["A secret question?"] * 300}
    importing.save(Store(), found)
    assert "A secret question" not in exported("html") and "--text" in cli.last.out
    assert "A secret question" in exported("html", "--text") and "at most 12 questions" in cli.last.out


def test_a_filtered_bundle_holds_nothing_of_what_was_left_out(run, cli, exported, questions, sql, tmp_path):
    run("--benchmark", questions, "--shots", 1)
    english = exported("bundle", "--languages", "en")
    assert "secret-en" in english and "secret-de" not in english
    [(shown,)] = sql("SELECT DISTINCT shots ->> '$[0].subject' FROM examples")
    [kept] = {"art", "law"} - {shown}
    for kind in ("csv", "bundle"):
        assert f"-{shown}" not in exported(kind, "--subjects", kept)
    assert f"secret-en-{kept}" in exported("bundle", "--subjects", kept, "--states")
    cli("import", tmp_path / "out.zip", "--store", other := tmp_path / "other.duckdb")
    states = depthcal.open_run(store=other).states()
    np.testing.assert_array_equal(states, depthcal.open_run(subjects=kept).states())
    files = (tmp_path / "other.duckdb.states").rglob("*.safetensors")
    assert sum(len(load_file(file)["states"]) for file in files) == len(states) == 10


def test_no_local_path_is_stored_or_exported(run, cli, exported, model, store_path, tmp_path):
    (folder := tmp_path / "private-folder").mkdir()
    rows = [
        {"premise": str(n), "choice1": "a", "choice2": "b", "question": "cause", "label": n % 2, "idx": n}
        for n in range(4)
    ]
    (folder / "data" / "it").mkdir(parents=True)
    (folder / "data" / "it" / "test.it.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("--benchmark", "xcopa", "--data", folder, "--languages", "it")
    found = [
        store_path.read_bytes().decode(errors="replace"),
        *map(exported, ("csv", "bundle", "calibrator")),
    ]
    with duckdb.connect(store_path, read_only=True) as connection:
        found.append(str(connection.sql("FROM remembered").fetchall()))
    assert not [text for text in found if "private-folder" in text or str(model.parent) in text]
    assert depthcal.open_run().calibrator("temperature").answer("Why?", ["a", "b"], language="it").text


def test_a_key_in_an_endpoint_s_path_is_neither_stored_nor_shown(cli, exported, store_path, sql):
    with serving.mock(lambda *_: serving.said("A", {"A": -0.2, "B": -2.0})) as (address, _):
        secret = address.replace("/v1", "/topsecret/v1")
        command = (
            "run",
            "--model",
            "/home/someone/m",
            "--endpoint",
            secret,
            "--languages",
            "en",
            "--limit",
            4,
        )
        first = cli.json(*command)
        found = [cli.last.err, *map(exported, ("csv", "bundle", "calibrator"))]
        found += [str(sql(f"FROM {table}")) for table in ("runs", "remembered")]
        assert not [text for text in found if "topsecret" in text or "someone" in text]
        assert "/HIDDEN/v1" in found[1]
        again = cli.json(*command)
        assert (again["run"], again["cached"]) == (first["run"], 4)
        assert (
            cli.json(*command[:4], address.replace("/v1", "/other/v1"), *command[5:])["run"] != first["run"]
        )
