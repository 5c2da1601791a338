"""Runs side by side, and their answers to one question."""

import streamlit as st

from depthcal.api import figures, items, methods, studying
from depthcal.api.comparing import RunComparison, read_like
from depthcal.dashboard import browse, cache, code, frame, show, sidebar, url
from depthcal.display import columns
from depthcal.display.sentences import answers, verdict
from depthcal.display.sentences.words import counted, named

ID_MEANINGS = {"unknown": "Not known to be the same", "same": "The same question"}

show.title("Which run is more often right, and which is better calibrated?")
picked = sidebar.pick()
run = picked.pictures
opening = st.container()


def side_by_side(beside: RunComparison) -> None:
    """Draw the runs' curves over relative depth, and their last layers."""
    show.chart(beside.chart(), "depth")
    show.small(
        " ".join(f"{label} is read through the {other.lens} lens." for label, other in beside.runs.items())
    )
    show.section(
        "The final layer",
        "Means over the shared languages, in percent with 95% intervals. Changes are paired, against the "
        "first run.",
    )
    changes = [
        columns.Column(f"{key}_change", f"{key.title()} change", kind="change")
        for key in ("accuracy", "brier")
    ]
    figures = [columns.N, columns.ACCURACY, columns.ECE, columns.FLOOR, columns.BRIER, columns.AUROC]
    show.table(beside.paired.finals, [columns.text("run", "Run"), *figures, *changes], "runs")
    for label, other in beside.runs.items():
        if unshared := [language for language in other.languages if language not in beside.paired.languages]:
            show.small(f"Left out of {label}: {named(unshared)}.")
    _, *rivals = beside.runs.values()
    code.show_table(run, "runs", rivals, same_ids=url.get("ids") == "same" or None)


@frame.fragment
def one_question(beside: RunComparison | None) -> None:
    """Show one question in every language, and in every run that has it."""
    item = browse.any_question(run).item.question.id
    said = [
        columns.text("question", "Question"),
        *browse.answer_columns(run),
        columns.CONFIDENCE,
        columns.VERDICT,
    ]
    if beside and len(rows := beside.answers(item)):
        show.table(rows, [columns.LANGUAGE, columns.text("run", "Run"), *said], "languages")
    else:
        if beside:
            show.small("The runs do not share this question, so these are the picked run's answers alone.")
        show.table(items.translations(run, item), [columns.LANGUAGE, *said], "languages")
    if run.data.has_options and run.layers > 1:
        show.small("The probability that the picked run gives the right option, among the options.")
        show.chart(figures.translations(run, item), "gold")
        picked.show_lens()


def pick_others() -> RunComparison | None:
    """Let the user pick other runs, and return their comparison with the picked one."""
    infos, labels = {info.run: info for info in cache.runs() if info.items}, cache.labels()
    others = {run_id: label for run_id, label in labels.items() if run_id in infos and run_id != run.id}
    alike = [run_id for run_id in others if infos[run_id].benchmark == run.benchmark]
    chosen = url.several("Compare the picked run with", "against", others, alike[:1])
    if not chosen:
        return None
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


@frame.fragment
def study() -> None:
    """Show one row a run, whatever their questions. Methods are fitted only on request."""
    infos = {info.run: info for info in cache.runs() if info.items}
    offered = {run_id: label for run_id, label in cache.labels().items() if run_id in infos}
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


beside = pick_others()
with opening:
    alone = "Pick a second run below. To get one, measure another model on the same benchmark."
    picked.answer(answers.shared(beside.paired) if beside else alone)
    picked.show_health()
if beside and beside.paired.languages:
    side_by_side(beside)
show.section("One question in every language")
one_question(beside)
if not (beside and beside.paired.languages):
    code.show_table(run, "predictions")
show.section(
    "Where do the layers help?",
    "Each run is scored on its own questions, under the default settings. The best method is set against "
    "the model's own confidence, and the layers against the best method that reads the last alone.",
)
study()
