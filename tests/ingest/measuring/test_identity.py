"""Which run a file belongs to. Only `delete` destroys."""

from openpyxl import Workbook

import depthcal
import tiny
from depthcal.api import items
from depthcal.models import rendering

QUESTIONS = "id,language,question,A,B,C,answer\n1,en,One?,x,y,z,A\n2,en,Two?,x,y,,y\n1,de,Eins?,x,y,z,a\n"


HEADER = ["id", "language", "question", "A", "B", "answer"]


def listed(run_id):
    return sorted(items.in_bin(depthcal.open_run(run_id), None, None, None)["question"])


def test_an_edited_file_updates_its_run_and_what_it_replaces_stays_cached(run, tmp_path):
    file = tmp_path / "mine.csv"
    file.write_text(QUESTIONS)
    assert run("--benchmark", file) == (3, 0, 0)
    first = run.id
    file.write_text(QUESTIONS.replace("One?", "{options} one?").replace("2,en,Two?,x,y,,y\n", ""))
    assert run("--benchmark", file) == (1, 1, 0) and run.id == first
    assert listed(first) == ["Eins?", "{options} one?"]
    file.write_text(QUESTIONS)
    assert run("--benchmark", file) == (0, 3, 0) and listed(first) == ["Eins?", "One?", "Two?"]


def test_two_sheets_of_a_workbook_are_two_runs(run, tmp_path):
    book, ids = Workbook(), []
    for name in ("One", "Two"):
        sheet = book.create_sheet(name)
        for row in (HEADER, [1, "en", f"{name}?", "x", "y", "A"], [2, "en", "Both?", "x", "y", "B"]):
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    for name in ("One", "Two"):
        run("--benchmark", tmp_path / "book.xlsx", "--sheet", name)
        ids.append(run.id)
    assert [listed(each) for each in ids] == [["Both?", "One?"], ["Both?", "Two?"]]


def test_namesakes_that_overlap_are_two_runs_and_share_their_measurements(run, cli, tmp_path):
    ids = []
    for folder, counts in (("a", (3, 0, 0)), ("b", (1, 2, 0))):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.csv").write_text(QUESTIONS.replace("Two?", f"In {folder}?"))
        assert run("--benchmark", tmp_path / folder / "mine.csv") == counts
        ids.append(run.id)
    assert [listed(each) for each in ids] == [["Eins?", "In a?", "One?"], ["Eins?", "In b?", "One?"]]
    assert len({row["benchmark"] for row in cli.json("runs")}) == 2
    cli("delete", ids[0], "--yes")
    assert depthcal.open_run(ids[1]).data.has_states


def test_a_question_that_grows_too_long_or_changes_its_subject_leaves_no_old_row(run, sql, tmp_path):
    file, rows = tmp_path / "mine.csv", "id,subject,question,A,B,answer\n1,{},One?,x,y,A\n2,art,{},x,y,B\n"
    file.write_text(rows.format("art", "Two?"), encoding="utf-8")
    run("--benchmark", file)
    file.write_text(rows.format("law", "ß" * 3000), encoding="utf-8")
    assert run("--benchmark", file) == (0, 1, 1)
    assert sql("SELECT DISTINCT item, subject FROM predictions") == [("1", "law")]


def test_a_subject_that_the_prompt_shows_is_measured_again(run, tmp_path):
    file = tmp_path / "mine.csv"
    for subject in ("art", "law"):
        file.write_text(f"id,subject,question,A,B,answer\n1,{subject},One?,x,y,A\n")
        assert run("--benchmark", file, "--template", "{subject} {question} {options}") == (1, 0, 0)
    assert depthcal.open_run().predictions()["prompt"].str.contains("law One?", regex=False).all()


def test_only_a_model_whose_prompts_have_changed_gets_a_new_run(cli, tmp_path, monkeypatch, sql):
    folder = tiny.save(tmp_path / "model")
    # Like Mistral's, this template prints the system prompt only if the user's turn is the last.
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages if m.role != 'system' or messages[-1].role == 'user' %}"
        "{{ m.content }}|{% endfor %}"
    )

    def measured(*flags):
        report = cli.json("run", "--model", folder, "--languages", "en", "--limit", 2, *flags)
        [(seen,)] = sql(f"SELECT bool_and('Be brief' IN prompt) FROM items WHERE run = '{report['run']}'")
        return report["run"], report["computed"], seen

    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(rendering, "resolve", lambda _, spec, *__: (spec, {}))
        plain, with_system = measured(), measured("--system", "Be brief.")
    assert with_system[1:] == (2, False) and measured() == (plain[0], 0, False)
    corrected = measured("--system", "Be brief.")
    assert corrected[0] != with_system[0] and corrected[1:] == (2, True)
