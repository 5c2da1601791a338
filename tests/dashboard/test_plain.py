"""Each page answers its question first, explains its terms, and says how to get its numbers."""

import json
import re
import shlex

import pytest

import depthcal
import synthetic
from depthcal.analysis.health import Problem
from depthcal.dashboard.naming import as_widget
from depthcal.display.sentences import health, terms
from depthcal.ingest.importers import importing
from depthcal.records.errors import worded
from depthcal.store import Store
from rendering import render, table_with

PAGES = (
    "home",
    "overview",
    "reliability",
    "layers",
    "flips",
    "answers",
    "compare",
    "methods",
    "abstention",
    "ask",
    "paper",
)


@pytest.fixture(autouse=True)
def writable(monkeypatch):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_asks_answers_explains_and_gives_code_that_runs(ids, name, cli, tmp_path, monkeypatch):
    page = render(name, run=ids["short" if name == "answers" else "choice"], languages="sw", scope="language")
    assert page.app.title[0].value.endswith("?")
    kinds = [
        "answer" if element.type == "html" and "dc-answer" in element.proto.body else element.type
        for element in page.app.main
    ]
    assert kinds.index("answer") < kinds.index("plotly_chart")
    assert len(page.app.sidebar.expander) == 1
    explained = re.findall("<dfn>(.*?)</dfn>", page.html)
    shown = re.sub(r"(?s)<details.*?</details>|<p class=.dc-terms.*?</p>|<td.*?</td>|<[^>]+>", " ", page.html)
    assert len(explained) == len(set(explained)) and set(terms.found_in(shown)) <= set(explained)

    command, python = page.code
    monkeypatch.chdir(tmp_path)
    assert "--languages sw" in command and cli(*shlex.split(command)[1:]).out
    *lines, last = python.splitlines()
    exec("\n".join(lines), names := {})
    assert names["run"].languages == ["sw"] and eval(last, names) is not None


def test_the_code_gives_the_page_s_own_numbers(ids, cli):
    page = render("layers", run=ids["choice"], layer=2, bins=4, binning="mass")
    shown = [row["ECE"] for row in table_with(page.html, "Layer", "ECE")]
    command, python = page.code
    exec(python.replace("\nrun.", "\nfound = run."), names := {})
    printed = cli.json(*shlex.split(command)[1:])
    assert (
        shown
        == [f"{100 * row['ece']:.1f}" for row in printed]
        == [f"{100 * x:.1f}" for x in names["found"]["ece"]]
    )


def test_cautions_fold_into_one_line_and_name_no_flag(ids):
    [(line, details)] = re.findall(
        r'(?s)<details class="dc-folded warning"><summary>(.*?)</summary>(.*?)</details>',
        render("overview", run=ids["choice"]).html,
    )
    assert f"{details.count('<p>')} cautions" in line and "“Shots” on the Runs page" in details
    assert not [problem for problem in Problem if "--" in worded(health._WORDINGS[problem].advice, as_widget)]


def test_one_switch_sets_the_paper_s_recipe_and_takes_it_back(ids):
    page = render("methods", run=ids["choice"])
    page.widget("toggle", "The paper's recipe").set_value(True)
    recipe = {"lens": "raw", "readout": "vocabulary", "rule": "paper", "folds": "1"}
    assert page.again().address == {"run": ids["choice"]} | recipe
    page.widget("toggle", "The paper's recipe").set_value(False)
    assert page.again().address == {"run": ids["choice"]}


def test_home_fits_nothing_and_shows_a_verdict_that_was_kept(cli, monkeypatch):
    run = importing.save(Store(), synthetic.predictions(*synthetic.layered(n=150))).run

    def home():
        with monkeypatch.context() as patch:
            patch.setattr("depthcal.api.methods.cross_fit", None)
            patch.setattr("depthcal.analysis.layers.fit_temperatures", None)
            return render("home", run=run)

    assert [button.label for button in home().app.button] == ["Compare the methods on this run"]
    printed = cli("compare").out
    [advice] = re.findall(r"(?m)^Use [\w-]+", printed)
    assert advice in home().html and not home().app.button


def test_home_s_first_picture_is_kept_until_the_run_changes(run, monkeypatch):
    from depthcal.dashboard import cache
    from depthcal.records.settings import View

    run("--languages", "en", "--limit", 3)
    cache.first_picture(Store().find(), View())
    cache._OPEN_RUNS.clear()
    with monkeypatch.context() as patch:
        patch.setattr("depthcal.store.reading.measurements", None)
        assert cache.first_picture(Store().find(), View()).table["n"].tolist() == [3]
    run("--languages", "en", "--limit", 5)
    assert cache.first_picture(Store().find(), View()).table["n"].tolist() == [5]


def test_each_frame_of_the_reliability_player_is_that_layer_s_diagram(ids):
    run = depthcal.open_run(ids["imported options"])
    figure, items = json.loads(run.figure("reliability", bins=1).to_json()), run.predictions()
    assert [frame["name"] for frame in figure["frames"]] == [str(layer) for layer in range(1, run.layers)]
    for frame in figure["frames"]:
        own = items[items["layer"] == int(frame["name"])]
        points = frame["data"][0]
        assert points["x"] + points["y"] == pytest.approx(
            [own["confidence"].mean(), own["correct"].mean()], abs=1e-4
        )
