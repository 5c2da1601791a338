"""A user's folder as a release left it: everything opens, gives the same numbers, and stays cached."""

import json
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest

from depthcal.ingest.measuring import plan
from depthcal.ingest.measuring.request import Request
from depthcal.store import Store
from released.make_home import MODEL, RUNS, STORE, answer, figures
from released.matching import assert_same_rows, keep_the_old_default_rule, undo_corrections

FORMATS = [1, 2, 3, 4]


@pytest.fixture(params=FORMATS)
def home(request, tmp_path, monkeypatch):
    """Makes it the working folder, and gives what the release printed there."""
    with tarfile.open(Path(__file__).with_name(f"home-{request.param}.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text()) | {"format": request.param}


@pytest.mark.parametrize("source", ["store", "bundles"])
def test_the_figures_are_the_released_ones(home, cli, source, monkeypatch):
    if home["format"] == 1:
        undo_corrections(monkeypatch)
    elif home["format"] == 2:
        keep_the_old_default_rule(monkeypatch)
    if source == "bundles":
        Path("store.duckdb").unlink()
        shutil.rmtree("store.duckdb.states")
        cli("import", "bundles", *STORE)
    for name, run in home["ids"].items():
        now, then = figures(run), home["figures"][name]
        assert_same_rows(now["metrics"], then["metrics"])
        assert_same_rows(now["compare"], then["compare"])


ONLY_FORMAT_2 = pytest.mark.parametrize("home", [2], indirect=True)  # format 1 is not extended


@ONLY_FORMAT_2
def test_the_command_that_made_a_run_finds_it_cached(home, cli):
    cli("delete", home["ids"]["file"], "--yes", *STORE)  # its file lay elsewhere, so take its bundle's word
    with duckdb.connect("store.duckdb") as connection:
        connection.execute("DELETE FROM remembered WHERE starts_with(key, 'file ')")
    cli("import", "bundles", *STORE)
    for name, run in home["ids"].items():
        report = cli.json("run", *MODEL, *RUNS[name], *STORE)
        assert (report["run"], report["computed"]) == (run, 0), name


@ONLY_FORMAT_2
def test_a_run_is_extended_under_its_own_prompts(home, cli):
    report = cli.json("run", *MODEL, *RUNS["normed"], "--limit", 20, *STORE)
    assert (report["run"], report["computed"]) == (home["ids"]["normed"], 8)
    assert_same_rows(cli.json("metrics", "--layer", "all", *STORE), home["extended"])
    assert cli.json("metrics", "--lens", "tuned", "--layer", 1, *STORE)[0]["n"] == 20


@pytest.mark.parametrize(("home", "stored"), [(3, 0), (4, 6)], indirect=["home"])
def test_a_run_gets_a_budget_of_thought_that_goes_on_from_what_is_stored(home, stored, cli):
    request = Request(model="tiny-llama", dtype="float32", languages="en,de", limit=16, shots=1, think=8)
    assert {len(task.thought) for task in plan.make(request, Store("store.duckdb")).missing} == {stored}
    plain, longer = cli.json("run", *MODEL, *RUNS["normed"], "--think", "0,8", *STORE)
    assert (plain["run"], plain["computed"], longer["computed"]) == (home["ids"]["normed"], 0, 32)


@pytest.mark.parametrize("home", [1], indirect=True)
def test_the_command_of_a_format_1_run_measures_a_current_run_beside_it(home, cli):
    old = home["ids"]["normed"]
    described = next(row for row in cli.json("runs", *STORE) if row["run"] == old)
    assert (described["tails"], described["state_form"]) == (["normed"], "head")
    assert all(
        "depthcal run" in cli.refusal("metrics", old, "--lens", lens, *STORE) for lens in ("raw", "attention")
    )
    full = cli.json("run", *MODEL, *RUNS["normed"], *STORE)
    assert full["run"] != old and full["computed"] == 32
    assert len(cli.json("metrics", "--lens", "attention", *STORE)) == 2
    assert_same_rows(figures(old)["metrics"], home["figures"]["normed"]["metrics"])


def test_the_calibrators_answer_as_they_did(home):
    for name, expected in home["answers"].items():
        assert answer(name, "tiny-llama") == pytest.approx(expected, abs=1e-4), name
