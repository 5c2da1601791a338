"""Faults that users met on the pages, each as the steps that led to it."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import depthcal
from depthcal.api import tables
from depthcal.dashboard import cache
from depthcal.dashboard.job_queue import Queue, write_json
from depthcal.models.installing import Installing
from depthcal.records.results import Item
from depthcal.store import Store
from depthcal.store.results import StoredResults
from rendering import render, table_with


@pytest.fixture(autouse=True)
def writable(monkeypatch):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")


def imported(name, codes, questions=("Same?", "Same?", "Other?")):
    rows = [
        {"id": f"geo/{at}", "language": code, "question": text, "answer": "A", "p_A": 0.7, "p_B": 0.3}
        for code in codes
        for at, text in enumerate(questions)
    ]
    return depthcal.from_predictions(pd.DataFrame(rows), name=name).id


def test_only_a_job_s_results_make_the_dashboard_compute_a_run_anew():
    info = depthcal.open_run(imported("one", ["en"])).info
    before, result = cache.opened(info), {"weights": np.zeros(1)}
    before.snapshot.results.put({"of the dashboard": result})
    assert cache.opened(info) == before
    StoredResults(Store(), info.run).put({"of a job": result})
    assert cache.opened(info) != before


def test_short_answers_leaves_the_run_of_the_other_pages_alone(ids):
    page = render("answers", run=ids["choice"])
    assert page.address == {"run": ids["choice"], "instead": ids["short"]}
    assert "has no short answers" in page.html


def test_self_consistency_is_offered_only_with_samples(run):
    asked = ("--benchmark", "atlas-open", "--languages", "en", "--limit", 2, "--max-new-tokens", 2)
    run(*asked)
    assert "self-consistency" not in render("answers").widget("selectbox", "Confidence").options
    run(*asked, "--samples", 2)
    assert "self-consistency" in render("answers").widget("selectbox", "Confidence").options


def test_two_questions_of_one_wording_can_both_be_picked():
    page = render("ask", run=imported("mine", ["en"]))
    menu = page.widget("selectbox", "Question (type to search)")
    assert menu.options == ["1. Same?", "2. Same?", "3. Other?"]
    menu.select("geo/1")
    assert page.again().address["item"] == "geo/1"


def test_the_run_to_delete_stays_when_another_is_written():
    first = imported("b", ["en"])
    page = render("runs", do="stored")
    imported("a", ["de"])
    assert page.again().widget("selectbox", "Manage").value == first


def test_a_run_that_is_deleted_while_it_is_measured_stays_deleted(run, cli, model, monkeypatch):
    from depthcal.store import writing

    save, asked = writing.save, ("--languages", "en,de", "--limit", 3)

    def then_delete(store, info, done):
        save(store, info, done)
        store.delete(info.run)

    with monkeypatch.context() as patch:
        patch.setattr("depthcal.ingest.measuring.runner.WRITE_EVERY", 0)
        patch.setattr(writing, "save", then_delete)
        failed = cli.attempt("run", "--model", model, *asked)
    assert failed.status == 1 and "was deleted while" in failed.err
    assert Store().runs() == [] and not list(Store().beside("states").rglob("*.safetensors"))
    assert run(*asked) == (6, 0, 0)


def test_the_bundle_says_whether_it_has_the_states(run):
    def has_states(page):
        return any(
            "states" in name
            for name in zipfile.ZipFile(io.BytesIO(page.downloads[f"{run.id}.depthcal"]())).namelist()
        )

    run("--languages", "en", "--limit", 2)
    page = render("runs", do="stored")
    assert not has_states(page)
    page.app.checkbox[0].check()
    assert "hidden states" in page.app.checkbox[0].label and has_states(page.again())


def test_a_job_s_card_has_its_notices_and_a_link_to_its_result(run, store_path, monkeypatch):
    queue = Queue(store_path)
    write_json(
        queue.folder / "1.job", {"title": "t", "arguments": [], "status": "done", "cause": "", "queued": 0}
    )
    monkeypatch.setenv("DEPTHCAL_PROGRESS_FILE", str(queue.folder / "1.progress"))
    monkeypatch.setenv("DEPTHCAL_STATES_GB", "0")
    run("--languages", "en", "--limit", 2)
    page = render("runs", do="stored")
    assert "Add “Keep hidden states” set to all" in page.html
    assert [link["query_params"] for link in page.links] == [{"run": run.id}]


def test_the_form_keeps_its_values_and_offers_the_other_ways_to_ask(ids):
    page = render("runs")
    page.widget("number_input", "Shots").set_value(3)
    page.widget("number_input", "Orders of the options").set_value(2)
    page.widget("checkbox", "Use the chat template").uncheck()
    page.again().app.session_state["url"]["do"] = "stored"
    page.again().app.session_state["url"]["do"] = "new"
    assert page.again().code[0].endswith("--limit 100 --shots 3 --no-chat --orders 2")


def test_runs_that_differ_in_their_settings_say_so(run):
    for shots in (0, 2):
        run("--languages", "en", "--limit", 2, "--shots", shots)
    titles = render("overview").widget("selectbox", "Run").options
    assert titles == ["tiny-llama on atlas (2-shot)", "tiny-llama on atlas (zero-shot)"]


def test_ask_starts_in_english_and_warns_of_the_model_that_is_asked(run, monkeypatch):
    from dataclasses import replace

    from depthcal.store import reading

    run("--languages", "sw", "--limit", 3)
    monkeypatch.setattr("depthcal.dashboard.asking._cost", lambda *_: "")
    page = render("ask", source="live")
    assert page.widget("selectbox", "Language").value == "en" and "caution" in page.html
    page.widget("selectbox", "Model").select("google/flan-t5-base")
    assert "caution" not in page.again().html

    stored = reading.item(depthcal.open_run().snapshot, "sw", depthcal.open_run().predictions()["item"][0])
    unread = Item(stored.question, replace(stored.result, unknown_tokens=4))
    monkeypatch.setattr("depthcal.dashboard.live_model.LiveModel.ask", lambda *_: unread)
    page.widget("button", "Ask").click()
    assert "cannot write all of the question: 4 of its" in page.again().html


@pytest.mark.parametrize(
    ("running", "said"), [(True, "still being installed"), (False, "could not be installed")]
)
def test_pages_that_need_the_engine_show_its_installation(ids, monkeypatch, running, said):
    monkeypatch.setattr("depthcal.models.installing.state", lambda: Installing(running, "Downloading torch."))
    for name in ("ask", "runs"):
        assert f"{said}. Downloading torch." in render(name, run=ids["choice"]).html


def test_overview_shows_how_often_the_order_decides(run):
    run("--languages", "en", "--limit", 8, "--orders", 3)
    changes = tables.order_dependence(depthcal.open_run())["changes"].item()
    assert (
        table_with(render("overview").html, "Answer changes")[0]["Answer changes"] == f"{100 * changes:.1f}"
    )
