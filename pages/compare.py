"""Runs side by side, and their answers to one question."""

import streamlit as st

from depthcal.api import figures, methods, studying
from depthcal.api.comparing import RunComparison, read_like
from depthcal.dashboard import browse, cache, code, frame, show, sidebar, url
from depthcal.display import columns
from depthcal.display.sentences import comparing, verdict
from depthcal.display.sentences.words import counted, listed
from depthcal.records import languages

ID_MEANINGS = {"unknown": "Not known to be the same", "same": "The same question"}
RUN = columns.text("run", "Run")

show.title("Which run is more often right, and which is better calibrated?")
picked = sidebar.pick()
run, labels = picked.pictures, cache.labels()
infos = {info.run: info for info in cache.runs() if info.items}
offered = {run_id: label for run_id, label in labels.items() if run_id in infos}


def pick_others() -> RunComparison:
    """Let the user pick other runs, and return their comparison with the picked one."""
    others = {run_id: label for run_id, label in offered.items() if run_id != run.id}
    alike = [run_id for run_id in others if infos[run_id].benchmark == run.benchmark]
    chosen = url.several("Compare the picked run with", "against", others, alike[:1])
    rivals = {
        labels[run_id]: read_like(cache.opened(infos[run_id]), run, filtered=False) for run_id in chosen
    }
    same_ids = url.get("ids") == "same"
    beside = RunComparison({labels[run.id]: run} | rivals, same_ids=same_ids)
    if beside.paired.doubtful or same_ids:
        show.note(
            "These runs number their questions alike, and nothing else says that they are the same "
            "questions. Import the files with a `question` column, or say so here if you know that they "
            "are."
        )
        url.choice("The same number is", "ids", ID_MEANINGS)
    return beside


def final_layers() -> None:
    """Draw the runs' last layers."""
    show.chart(beside.finals_chart(), "finals")
    show.small(comparing.scope(paired))
    show.section(
        "In figures",
        "Means over the shared languages, in percent. Changes are paired, against the first run.",
    )
    changes = [
        columns.Column(f"{key}_change", f"{key.title()} change", kind="change")
        for key in ("accuracy", "brier")
    ]
    figures = [columns.N, columns.ACCURACY, columns.ECE, columns.FLOOR, columns.BRIER, columns.AUROC]
    show.table(paired.finals, [RUN, *figures, *changes], "runs")
    rivals = [beside.runs[label] for label in paired.finals["run"][1:]]
    code.show_table(run, "runs", rivals, same_ids=url.get("ids") == "same" or None)


def through_the_layers() -> None:
    """Draw the runs' curves over relative depth."""
    show.chart(beside.chart(), "depth")
    lenses = (
        f"{label} is read through the {beside.runs[label].lens} lens." for label in paired.finals["run"]
    )
    show.small(" ".join(lenses))


@frame.fragment
def one_question() -> None:
    """Show one question with each run's answer, in the chosen language and then in all."""
    trace = browse.any_question(run, paired.shared if paired.languages else None)
    question = trace.item.question
    rows = beside.answers(question.id)
    here = rows[rows["language"] == question.language]
    answer = [columns.text("answer", "Answer")] if rows["answer"].notna().any() else []
    said = [RUN, *answer, columns.CONFIDENCE, columns.VERDICT]
    left, right = st.columns([2, 3], gap="medium")
    with left:
        show.question(question, classes=trace.classes)
        browse.in_english(run, question)
    with right:
        show.bare_table(here, said)
        if lacking := [label for label in beside.runs if label not in set(here["run"])]:
            show.small(f"{listed(lacking)} did not answer it in {languages.name(question.language)}.")
    if len(rows) > len(here):
        show.section("In every language")
        show.table(rows, [columns.LANGUAGE, *said], "languages")
    if run.data.has_options and run.layers > 1:
        show.small(f"The probability that {labels[run.id]} gives the right option, among the options.")
        show.chart(figures.translations(run, question.id), "gold")
        picked.show_lens()
    code.show_table(run, "predictions")


@frame.fragment
def study() -> None:
    """Show one row a run, whatever their questions. Methods are fitted only on request."""
    show.section(
        "Where do the layers help?",
        "Each run is scored on its own questions, in all its languages and under the default settings. The "
        "best method is set against the model's own confidence, and the layers against the best method that "
        "reads the last alone.",
    )
    chosen = url.several("Runs", "study", offered, placeholder="All runs") or list(offered)
    runs = [cache.opened(infos[run_id]) for run_id in chosen]
    unfitted = [
        each for each in runs if methods.can_compare(each) and not methods.method_summary.stored(each)
    ]
    if unfitted and not st.button(f"Compare the methods on {counted(len(unfitted), 'more run')}"):
        runs = [each for each in runs if each not in unfitted]
    if runs:
        with st.spinner("Fitting every method on each run"):
            rows = studying.table(runs)
        show.text(verdict.across_runs(rows["layers_help"].tolist()))
        show.chart(studying.chart(rows), "study-forest")
        show.bare_table(rows, columns.STUDY_VERDICTS)
        show.table(rows, columns.STUDY_CALIBRATION, "study")
        code.show_study(runs)


opening = st.container()
beside = pick_others()
paired = beside.paired
with opening:
    alone = "Pick a second run below. To get one, measure another model on the same benchmark."
    picked.answer(comparing.leaders(paired) if len(beside.runs) > 1 else alone)
    picked.show_health()
views = {"question": ("One question", one_question), "study": ("All runs", study)}
if paired.languages:
    if left_out := comparing.left_out(paired, beside.unshared_languages()):
        show.note(*left_out)
    views = {"final": ("Overall", final_layers), "depth": ("By layer", through_the_layers)} | views
show.tabs("View", "compared", views)
