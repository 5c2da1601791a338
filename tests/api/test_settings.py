"""A setting is resolved once and kept, and a `Run` is one snapshot."""

import json
import shlex

import pandas as pd
import pytest

import depthcal
from depthcal.api import methods
from depthcal.ingest.requests import repeat_command
from depthcal.store import Store
from depthcal.store.snapshot import Snapshot


@pytest.mark.parametrize("lens", ["normed", "centred"])
def test_an_explicit_lens_beats_the_preset_in_python_as_in_the_shell(run, cli, lens):
    def best_layer(rows):
        return pd.DataFrame(rows).query("method == 'best-layer'")["brier"].tolist()

    run("--languages", "en", "--limit", 14, "--states", "none")
    run = depthcal.open_run()
    in_python = best_layer(run.view(lens=lens).compare(preset="paper"))
    assert in_python == best_layer(cli.json("compare", run.id, "--preset", "paper", "--lens", lens))
    assert in_python != best_layer(run.compare(preset="paper"))


def test_extending_a_run_keeps_its_lens_unless_another_is_given(run):
    run("--languages", "en", "--limit", 2, "--preset", "paper")
    run("--languages", "en", "--limit", 3)
    assert depthcal.open_run().lens == "raw"
    run("--languages", "en", "--limit", 3, "--preset", "paper", "--lens", "normed")
    assert depthcal.open_run().lens == "normed"


def repeated(cli, run, store):
    """What the run's command reports in a new store."""
    command = repeat_command(Snapshot(Store(), run), local=True)
    return cli.json(*shlex.split(command)[1:], "--store", store)


def test_the_command_that_repeats_a_run_makes_it_again(run, cli, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("id,text,A,B,C,answer\n1,Eins?,x,y,z,1\n2,Zwei?,x,y,z,2\n")
    run("--benchmark", path, "--answers", "from-0", "--language", "de", "--columns", "question=text")
    other = tmp_path / "other.duckdb"
    again = depthcal.open_run(repeated(cli, run.id, other)["run"], store=other)
    pd.testing.assert_frame_equal(again.predictions(), depthcal.open_run().predictions())
    assert again.languages == ["de"] and again.predictions()["gold"].unique().tolist() == ["B", "C"]


def test_the_command_that_repeats_an_import_makes_it_again(cli, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("x,y\n9,1\n4,0\n")
    [first] = cli.json(
        "import", path, "--columns", "confidence=x,correct=y", "--scale", 10, "--language", "sw"
    )
    assert repeated(cli, first["run"], tmp_path / "other.duckdb") == [first]


def test_the_command_in_an_export_writes_it_again(ids, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = ("--fit-on", "en", "--subjects", "a", "--folds", 2)
    cli("export", ids["stated"], "--format", "csv", "--table", "methods", "--out", "first.csv", *settings)
    first = pd.read_csv("first.csv")
    cli(*shlex.split(json.loads(first["provenance"][0])["export_command"])[1:])
    pd.testing.assert_frame_equal(pd.read_csv("methods.csv"), first)


def test_an_open_run_stays_as_it_was_when_the_run_is_extended(run):
    run("--languages", "en", "--limit", 14)
    opened = depthcal.open_run()
    run("--languages", "en,de", "--limit", 20)
    for lens in ("normed", "raw", "centred", "attention"):
        assert opened.view(lens=lens).metrics()["n"].tolist() == [14]
    assert opened.predictions()["prompt"].nunique() == 14
    assert depthcal.open_run().metrics()["n"].tolist() == [20, 20]


@pytest.mark.parametrize("scope", ["global", "language"])
def test_chosen_layers_under_a_filter_are_those_that_the_methods_used(ids, scope):
    run = depthcal.open_run(ids["choice"]).with_settings(rule="paper", scope=scope, folds=1)
    swahili = run.view(languages="sw")
    table = methods.chosen_layers(swahili)
    pd.testing.assert_frame_equal(table, methods.chosen_layers(run).query("language != 'en'"))
    [used] = table.query("language == 'sw' and used > 0")["layer"]
    fits = methods.comparison(swahili).fits
    assert fits.predictions["best-layer"].confidence == pytest.approx(fits.data.confidence[:, used - 1])
