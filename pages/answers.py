"""Short answers: the paper's Tables 7 to 11, and a browser of the answers."""

import streamlit as st

from depthcal.analysis import short_answers
from depthcal.api import figures, items, tables
from depthcal.api.comparing import read_like
from depthcal.api.exports.settings import Export
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import browse, cache, code, downloads, frame, show, sidebar, url
from depthcal.dashboard.naming import on_runs_page
from depthcal.display import columns
from depthcal.display.sentences import confidences
from depthcal.records.errors import InputError, setting
from depthcal.records.runs import Kind
from depthcal.records.settings import Metric

show.title("Which confidence says whether a written answer is right?")
infos = {info.run: info for info in cache.runs() if info.kind is Kind.SHORT_ANSWER and info.items}
if not infos:
    show.stop(f"No run has short answers yet. Measure atlas-open or mkqa {on_runs_page('run')}.")
picked = sidebar.pick(among=list(infos.values()))
run, labels = picked.run, cache.labels()
picked.answer(confidences.best(tables.confidences(run)))
if url.get("run") != run.id:
    show.small(
        f"{labels[url.get('run')]} has no short answers. This page shows another run, and the "
        "other pages keep yours."
    )
picked.show_health()


def show_left_out(scored: ViewedRun) -> None:
    """Say which kinds of confidence score only some of a run's answers."""
    show.small(confidences.all_left_out(tables.confidences(scored), items.answer_count(scored)))


def overall() -> None:
    """Draw each kind of confidence, as a mean over the languages."""
    show.chart(figures.confidences(run), "confidences")
    show_left_out(run)
    code.show_table(run, "confidences")


def kinds_of_confidence(other: ViewedRun, metric: Metric) -> None:
    """Show one run's table, under as much of the sidebar's filters as it shares."""
    other = read_like(other, run)
    table = tables.confidences(other)
    wide = short_answers.wide(table, metric)
    kinds = [
        columns.Column(kind, kind, f"The {confidences.KINDS[kind]}.") for kind in table["confidence"].unique()
    ]
    floor = [columns.Column("floor", "Noise floor", f"For {kinds[0].key}. {columns.FLOOR.help}")]
    shown = [columns.LANGUAGE, columns.N, columns.ACCURACY, *kinds, *(floor if metric == "ece" else [])]
    show.table(wide, shown, f"confidences-{other.id}", marked="group")
    show_left_out(other)
    code.show_table(other, "confidences")


@frame.fragment
def by_language() -> None:
    """Draw the kinds of confidence in each language, for several runs."""
    left, right = st.columns([3, 2])
    with left:
        offered = {run_id: label for run_id, label in labels.items() if run_id in infos}
        chosen = url.several("Runs", "runs", offered, [run.id]) or [run.id]
    with right:
        titles: dict[Metric, str] = {"ece": "ECE", "brier": "Brier", "auroc": "AUROC"}
        metric = url.buttons("Metric", "metric", titles)
    for run_id in chosen:
        show.text(f"{labels[run_id]}: {titles[metric]}")
        try:
            kinds_of_confidence(cache.opened(infos[run_id]), metric)
        except InputError as error:
            show.small(error.message)
    show.small(
        "The final layer, in percent, with 95% intervals. Where no rule is picked, each run is scored by its "
        "benchmark's own."
    )


def the_answers() -> None:
    """List the answers under the sidebar's kind of confidence."""
    kind, listed = run.current_view.confidence, items.worst_answers(run)
    show.small(f"The wrong answers that are surest by the {confidences.KINDS[kind]} come first.")
    if left_out := confidences.left_out(kind, len(listed), items.answer_count(run)):
        show.note(f"{left_out} Pick another {setting('confidence')} to list and download them.")
    said = [columns.text("gold", "Accepted"), columns.text("model_answer", "Answer")]
    shown = [*said, columns.VERDICT, columns.Column(kind, "Confidence")]
    browse.listing(run, listed, run.layer_numbers[-1], "answers", shown)
    show.small(
        "To grade the answers yourself, edit this file's `correct` column and import it "
        f"{on_runs_page('import')}."
    )
    export = Export(format="xlsx", table="answers")
    downloads.export_button("These answers (xlsx)", "answers.xlsx", run, export)
    code.show_table(run, "answers")


VIEWS = {
    "overall": ("Overall", overall),
    "languages": ("By language", by_language),
    "list": ("The answers", the_answers),
}
show.tabs("View", "answers", VIEWS)
