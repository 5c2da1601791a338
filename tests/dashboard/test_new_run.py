"""The form that starts a run on a user's file, and the cards of the jobs."""

import io
import shlex

import pandas as pd
import pytest

from depthcal.dashboard.job_queue import Queue, write_json
from depthcal.ingest.measuring import runner
from rendering import render


@pytest.fixture(autouse=True)
def writable(monkeypatch):
    monkeypatch.setenv("DEPTHCAL_READ_ONLY", "0")


@pytest.fixture
def page():
    """The form with a workbook, whose second sheet has 120 questions in each of two languages."""
    rows = pd.DataFrame(
        {"language": code, "question": f"Draft {at}?", "final": f"Final {at}?", "answer": "yes"}
        for code in ("en", "de")
        for at in range(120)
    )
    with pd.ExcelWriter(content := io.BytesIO()) as workbook:
        rows[:2].to_excel(workbook, sheet_name="Old", index=False)
        rows.to_excel(workbook, sheet_name="New", index=False)
    page = render("runs")
    page.widget("selectbox", "Benchmark").select("My own file")
    page.again().app.file_uploader[0].set_value(("mine.xlsx", content.getvalue(), "application/zip"))
    page.again().widget("text_input", "Sheet").set_value("New")
    page.again().widget("multiselect", "question").select("final")
    return page.again()


def flags(page):
    words = shlex.split(page.code[0])[2:]
    return dict(zip(words[::2], words[1::2], strict=True))


def can_start(page):
    return "Start the run" in [button.label for button in page.app.button]


def test_corrections_outlast_another_view_and_the_file_can_then_be_removed(page):
    before = flags(page)
    assert (before["--sheet"], before["--columns"]) == ("New", "question=final")
    for view in ("stored", "new"):
        page.app.session_state["url"]["do"] = view
        page.again()
    assert flags(page) == before and "Using mine.xlsx." in page.html
    page.widget("button", "Remove").click()
    assert not can_start(page.again())


def test_a_file_is_measured_whole_unless_narrowed_and_not_once_it_is_removed(page):
    assert not {"--limit", "--languages"} & set(flags(page))
    assert "This measures all of the file&#39;s 240 questions, in English and German." in page.html
    page.widget("number_input", "Questions per language").set_value(50)
    assert "This measures 100 of the file&#39;s 240 questions" in page.again().html and can_start(page)
    page.app.file_uploader[0].clear()
    assert not can_start(page.again())


def test_a_benchmark_starts_as_a_trial_and_says_so():
    page = render("runs")
    assert "This measures up to 100 questions in English." in page.html
    page.widget("number_input", "Questions per language").set_value(None)
    page.widget("multiselect", "Languages to measure").select("de")
    for view in ("new", "stored", "new"):
        page.app.session_state["url"]["do"] = view
        page.again()
    assert "This measures every question in each of English and German." in page.html
    assert "--limit" not in flags(page)


def test_a_cancelled_job_says_what_it_kept_and_earlier_jobs_are_folded(cli, model, store_path, monkeypatch):
    queue = Queue(store_path)
    for number, status in enumerate(["done", "failed", "cancelled"]):
        job = {"title": f"job {number}", "arguments": ["run"], "status": status, "cause": "", "queued": 0}
        write_json(queue.folder / f"{number}.job", job)
    monkeypatch.setenv("DEPTHCAL_PROGRESS_FILE", str(queue.folder / "2.progress"))
    add = runner._Writer.add

    def stop_after_three(writer, outcomes):
        add(writer, outcomes[:3])
        raise KeyboardInterrupt

    monkeypatch.setattr(runner._Writer, "add", stop_after_three)
    cli.attempt("run", "--model", model, "--languages", "en", "--limit", 8)
    assert queue.jobs()[2].progress.notices[0].startswith("Measuring")

    page = render("runs", do="import")
    assert "job 2: cancelled. The run holds 3 measured questions. They are kept" in page.html
    assert "job 1: failed. Nothing was stored." in page.html and "Measuring" not in page.html
    [earlier] = page.app.expander
    assert earlier.label == "2 earlier jobs, 1 unfinished" and not earlier.proto.expanded
    page.widget("button", "Dismiss these").click()
    page.again()
    assert [job.title for job in queue.jobs()] == ["job 2"]
