"""Each page answers its question first, explains its terms, and says how to get its numbers."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import depthcal
from depthcal.analysis.health import Problem
from depthcal.api import methods
from depthcal.dashboard.naming import as_widget
from depthcal.display.sentences import health, terms
from depthcal.records.errors import worded
from rendering import render

PAGES = (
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
def test_a_page_asks_a_question_answers_it_first_and_explains_its_terms(ids, name):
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


def test_the_paper_s_formula_is_the_raw_lens_alone(ids):
    page = render("paper", run=ids["choice"])
    page.widget("toggle", "Read the layers with the paper's formula").set_value(True)
    assert page.again().address == {"run": ids["choice"], "lens": "raw"}
    assert page.code[0].startswith(f"depthcal claims {ids['choice']} --lens raw --store")


def test_home_forgets_a_verdict_when_the_subjects_are_corrected():
    right = np.arange(400) % 2
    predictions = pd.DataFrame({"id": range(400), "confidence": np.linspace(0.4, 0.6, 400), "correct": right})
    predictions = pd.concat([predictions.assign(layer=1), predictions.assign(layer=2)])
    run = depthcal.from_predictions(
        predictions.assign(subject=np.where(predictions["correct"], "easy", "hard"))
    )
    assert methods.method_summary(run).verdict.recommended == "platt-per-subject"
    assert "Use a correction per subject" in render("home").html

    corrected = depthcal.from_predictions(
        predictions.assign(subject=np.where(predictions["id"] < 200, "easy", "hard"))
    )
    assert corrected.id == run.id and "have not been compared" in render("home").html
    assert methods.verdict(corrected).recommended != "platt-per-subject"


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
