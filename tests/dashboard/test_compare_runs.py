"""The page Compare runs: who leads, what is left out, and each run's answer to one question."""

import numpy as np
import pytest

import depthcal
import synthetic
from depthcal.ingest.importers import importing
from depthcal.records.errors import InputError
from depthcal.store import Store
from rendering import render, table_with

OPTIONS = {"en": ("Vienna", "Rome"), "de": ("Wien", "Rom"), "sw": ("Viena", "Roma")}


def imported(name, codes, right=60, sure=0.6, topic="geo"):
    """A run of 100 questions, of which the first `right` are answered rightly, with A."""
    first = np.where(np.arange(100) < right, sure, 1 - sure)
    logits = np.broadcast_to(np.log([first, 1 - first]).T[:, None], (len(codes), 100, 1, 2))
    found = synthetic.as_import(
        synthetic.choices(logits, np.zeros((len(codes), 100), int), codes),
        question=[f"{topic} {at} in {code}?" for code in codes for at in range(100)],
        options=[OPTIONS[code] for code in codes for _ in range(100)],
    )
    run = importing.save(Store(), found).run
    Store().rename(run, name)
    return depthcal.open_run(run)


def test_a_run_leads_only_where_noise_cannot_explain_it():
    honest, bold = imported("honest", ["en"]), imported("bold", ["en"], right=30, sure=0.9)
    assert (
        "honest is more often right: 60% against 30%. honest is better calibrated: an ECE of 0.0% against "
        "60.0%." in render("compare", run=bold.id, against=honest.id).html
    )
    alike = imported("alike", ["en"], right=61, sure=0.64)
    assert (
        "No run is clearly more often right: 61% against 60%. No run is clearly better calibrated: an ECE of "
        "0.0% against 3.0%." in render("compare", run=honest.id, against=alike.id).html
    )


def test_a_third_run_that_shares_nothing_is_named_and_the_others_are_compared():
    one, two = imported("one", ["en", "de"]), imported("two", ["de", "sw"], right=30)
    other = imported("other", ["de"], right=10, topic="art")
    page = render("compare", run=one.id, against=f"{other.id},{two.id}")
    rows = table_with(page.html, "Run", "Accuracy")
    assert [(row["Run"], row["n"], row["Accuracy"]) for row in rows] == [
        ("one", "100", "60.0"),
        ("two", "100", "30.0"),
    ]
    assert "other is left out" in page.html and "Not compared in English, where two did not" in page.html
    assert two.id in page.code[0] and other.id not in page.code[0]
    with pytest.raises(InputError, match=r"“3\. other”"):
        one.table("runs", against=[two, other])


def test_one_question_has_its_options_in_the_chosen_language():
    one, two = imported("one", ["en", "de"]), imported("two", ["de", "sw"], right=0, sure=0.9)
    page = render("compare", run=one.id, against=two.id, compared="question")

    def answers():
        return [tuple(row.values()) for row in table_with(page.html, "Run", "Verdict")]

    assert "geo 0 in de?" in page.html
    assert answers() == [("one", "A. Wien", "60.0", "right"), ("two", "B. Rom", "90.0", "wrong")]
    page.widget("selectbox", "Language").select("en")
    assert "two did not answer it in English." in page.again().html
    assert answers() == [("one", "A. Vienna", "60.0", "right")]
