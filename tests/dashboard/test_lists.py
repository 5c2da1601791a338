"""Lists of questions: each keeps its own place, and names the options that it shows."""

import io

import pandas as pd
import pytest

import depthcal
import synthetic
from depthcal.dashboard.naming import as_widget
from depthcal.ingest.importers import importing
from depthcal.records.errors import Setting
from depthcal.store import Store
from rendering import render, table_with


def test_a_link_s_place_in_one_list_does_not_reach_the_next():
    measured = synthetic.choices(*synthetic.layered(n=450))
    options = [["north", "east", "south", "west"]] * len(measured)
    importing.save(Store(), synthetic.as_import(measured, options=options))
    page = render("flips", layer=2, **{"from": 101})
    menu = page.widget("selectbox", "Question")
    assert menu.options[0].startswith("101. ")
    assert "Wrong answer" not in page.html  # the table is drawn when it is unfolded
    menu.select_index(2)
    page.app.session_state["open-flips"] = True
    assert {"from", "question"} <= set(page.again().address)
    letters = pd.read_csv(io.BytesIO(page.downloads["flips.csv"]()))["gold"][100:200]
    spelled = {"A": "A. north", "B": "B. east", "C": "C. south", "D": "D. west"}
    assert [row["Right answer"] for row in table_with(page.html, "Wrong answer")] == [*letters.map(spelled)]

    page.app.session_state["url"]["list"] = "won"
    assert page.again().widget("selectbox", "Showing").options[1].startswith("101 to ")
    assert page.widget("selectbox", "Question").index == 0
    assert not {"from", "question"} & set(page.address)


@pytest.mark.parametrize(
    ("kind", "scored", "why"),
    [("scaled-mean", 14, "Those were used to fit its factor"), ("verbalized", 26, "Those replies stated no")],
)
def test_short_answers_says_which_a_confidence_leaves_out(ids, kind, scored, why):
    said = f"“{kind}” leaves out {28 - scored} of 28 answers. {why}"
    assert said in render("answers", run=ids["short"]).html
    page = render("answers", run=ids["short"], confidence=kind, answers="list")
    rows = table_with(page.html, "Verdict")
    assert said in page.html and len(rows) == scored
    assert list(rows[0]) == ["Language", "Question", "Accepted", "Answer", "Verdict", "Confidence"]
    last = depthcal.open_run(ids["short"], confidence=kind).predictions().query("layer == layer.max()")
    assert sorted(row["Confidence"] for row in rows) == sorted(f"{100 * c:.1f}" for c in last["confidence"])
    assert len(pd.read_csv(io.BytesIO(page.downloads["answers.csv"]()))) == scored


@pytest.mark.parametrize(
    ("read_only", "shots", "measure"),
    [("0", "“Shots” on the Runs page", "on the Runs page."), ("1", "`--shots`", "with <code>depthcal run<")],
)
def test_a_message_points_to_the_runs_page_only_where_there_is_one(monkeypatch, read_only, shots, measure):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", read_only)
    assert as_widget(Setting("shots")) == shots
    assert f"Measure atlas-open or mkqa {measure}" in render("answers").html
    assert f"Start one {measure.rstrip('.')}" in render("overview").html
