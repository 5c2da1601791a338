"""Short answers: the paper's Tables 7 to 11, and a browser of the answers."""

import streamlit as st

from depthcal.analysis import short_answers
from depthcal.api import figures, items, tables
from depthcal.api.comparing import read_like
from depthcal.api.exports.settings import Export
from depthcal.api.trace import LISTED_CONFIDENCES
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import browse, cache, code, downloads, frame, show, sidebar, url
from depthcal.display import columns
from depthcal.display.sentences import answers
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.runs import Kind
from depthcal.records.settings import Metric

show.title("When the model writes its own answer, which confidence says whether it is right?")
infos = {info.run: info for info in cache.runs() if info.kind is Kind.SHORT_ANSWER and info.items}
if not infos:
    show.stop(
        "No run has short answers yet. Measure atlas-open or mkqa on the Runs page, or with `depthcal run`."
    )
picked = sidebar.pick(among=list(infos.values()))
run, labels = picked.run, cache.labels()
if url.get("run") != run.id:
    show.note(
        f"{labels[url.get('run')]} has no short answers. This page shows another run, and the "
        "other pages keep yours."
    )
picked.answer(answers.best_confidence(tables.confidences(run)))
picked.show_health()
show.chart(figures.confidences(run), "confidences")


def kinds_of_confidence(other: ViewedRun, metric: Metric) -> None:
    """Show one run's table, under as much of the sidebar's filters as it shares."""
    other = read_like(other, run)
    confidences = tables.confidences(other)
    wide = short_answers.wide(confidences, metric)
    kinds = [
        columns.Column(kind, kind, columns.METRICS[metric].help)
        for kind in confidences["confidence"].unique()
    ]
    floor = [columns.Column("floor", "Noise floor", f"For {kinds[0].key}. {columns.FLOOR.help}")]
    shown = [columns.LANGUAGE, columns.N, columns.ACCURACY, *kinds, *(floor if metric == "ece" else [])]
    show.table(wide, shown, f"confidences-{other.id}", marked="group")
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


show.section(
    "In each language",
    "The final layer, in percent, with 95% intervals. Where no rule is picked, each run is scored by its "
    "benchmark's own.",
)
by_language()

show.section(
    "The answers", "The most confident wrong answers come first, so that faults of scoring are easy to spot."
)
unstated = ", ".join(
    f"{languages.name(code)} {share:.0%}" for code, share in items.unstated_shares(run).items()
)
show.small(f"Replies that stated no number: {unstated}.")
listed = items.answers(run, worst_first=True)
stated = [columns.Column(kind, kind) for kind in LISTED_CONFIDENCES if listed[kind].notna().any()]
said = [columns.text("gold", "Gold"), columns.text("model_answer", "Answer")]
browse.listing(
    run,
    listed,
    run.layer_numbers[-1],
    "answers",
    [*said, columns.VERDICT, columns.Column("f1", "F1"), *stated],
)

show.small("To grade the answers yourself, edit this file's `correct` column and import it on the Runs page.")
downloads.export_button("These answers (xlsx)", "answers.xlsx", run, Export(format="xlsx", table="answers"))
code.show_table(run, "answers")
