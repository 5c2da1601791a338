"""Short answers that were stored before the rule `lenient` existed."""

import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from released.matching import keep_the_old_default_rule
from rendering import render

HOME = Path(__file__).parents[1] / "released" / "home-2.tar.gz"


@pytest.fixture
def old_store(tmp_path, monkeypatch):
    """A store of format 2, whose short answers all give the gold in a sentence. Returns their run."""
    with tarfile.open(HOME) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEPTHCAL_STORE", str(tmp_path / "store.duckdb"))
    with duckdb.connect("store.duckdb") as connection:
        connection.execute(
            "DELETE FROM grades; UPDATE short_answers SET answer = 'It is ' || accepted[1] || '.', "
            "unicode = false FROM items WHERE items.digest = short_answers.digest"
        )
    return json.loads(Path("expected.json").read_text())["ids"]["short"]


def as_format_2(path):
    """Take out of a bundle what format 3 added."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["manifest.json"] = json.dumps(
        json.loads(members["manifest.json"]) | {"format": 2, "match": "unicode"}
    )
    answers, written = pq.read_table(pa.BufferReader(members["short_answers.parquet"])), io.BytesIO()
    pq.write_table(answers.drop_columns("lenient"), written)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"short_answers.parquet": written.getvalue()}).items():
            archive.writestr(name, content)


def accuracies(cli, *arguments):
    return {row["accuracy"] for row in cli.json("metrics", *arguments)}


def test_a_store_is_graded_anew_and_the_rule_is_named(cli, sql, old_store):
    assert accuracies(cli, old_store) == {1} and accuracies(cli, old_store, "--match", "unicode") == {0}
    assert sql(f"SELECT DISTINCT correct FROM predictions WHERE run = '{old_store}'", "store.duckdb") == [
        (True,)
    ]
    assert "by the lenient rule" in " ".join(cli("metrics", old_store).out.split())
    assert "an answer is right by: lenient" in render("overview", run=old_store).html


def test_a_bundle_keeps_its_rule_until_its_text_arrives(cli, old_store):
    for name, flag in (("whole", "--text"), ("withheld", "--no-text")):
        cli("export", old_store, "--format", "bundle", flag, "--out", f"{name}.depthcal")
        as_format_2(f"{name}.depthcal")
    other = ("--store", "other.duckdb")
    cli("import", "withheld.depthcal", *other)
    cli("attach", old_store, *other)  # the questions, but not the answers
    cli("import", "withheld.depthcal", *other)
    assert accuracies(cli, *other) == {0}
    assert "by the unicode rule" in " ".join(cli("metrics", *other).out.split())
    assert "--match unicode" in cli.refusal("metrics", "--match", "lenient", *other)
    cli("import", "whole.depthcal", *other)
    assert accuracies(cli, *other) == {1}


def test_an_old_calibrator_is_checked_under_its_own_rule(cli, old_store, monkeypatch):
    content = json.loads(Path("platt.json").read_text())
    Path("platt.json").write_text(json.dumps(content | {"fitted_on": []}))
    check = ("check", "platt.json", old_store, "--json")
    with monkeypatch.context() as patch:
        keep_the_old_default_rule(patch)
        before = json.loads(
            cli.attempt(*check, "--store", shutil.copy("store.duckdb", "as-it-was.duckdb")).out
        )
    assert len(before) == 2 and json.loads(cli.attempt(*check).out) == before
