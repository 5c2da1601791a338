"""Short answers: the paper's Tables 7 to 11, and a browser of the answers."""

import streamlit as st

from depthcal import languages
from depthcal.dashboard import browse, cache, files, show, sidebar, url
from depthcal.errors import InputError
from depthcal.records.runs import Kind
from depthcal.records.views import Metric
from depthcal.reports import columns
from depthcal.reports.exports import Export
from depthcal.run import Run
from depthcal.run.beside import like
from depthcal.run.questions import LISTED_CONFIDENCES

show.title(
    "Short answers",
    "The model writes its own answer. Which kind of confidence says best whether it is right?",
)
infos = {info.run: info for info in cache.runs() if info.kind is Kind.SHORT_ANSWER and info.items}
if not infos:
    show.stop(
        "No run has short answers yet. Measure atlas-open or mkqa on the Runs page, or with `depthcal run`."
    )
if url.get("run") not in infos:
    url.put("run", next(iter(infos)))
picked = sidebar.pick(among=list(infos.values()))
run = picked.run
picked.show_health()


def kinds_of_confidence(other: Run, metric: Metric) -> None:
    """One run's table, under as much of the sidebar's filters as it shares."""
    scores = like(other, run).scores
    wide = scores.confidences_by(metric)
    kinds = [columns.Column(kind, kind, columns.METRICS[metric].help) for kind in scores.confidence_kinds()]
    floor = [columns.Column("floor", "Noise floor", f"For geometric-mean. {columns.FLOOR.help}")]
    shown = [columns.LANGUAGE, columns.N, columns.ACCURACY, *kinds, *(floor if metric == "ece" else [])]
    show.table(wide, shown, f"confidences-{other.id}", marked="group")


show.section(
    "Kinds of confidence",
    "The final layer, in percent, with 95% intervals. Where no rule is picked, each run is scored by its "
    "benchmark's own.",
)
labels = cache.labels(list(infos.values()))
left, right = st.columns([3, 2])
with left:
    chosen = url.several("Runs", "runs", labels, list(dict.fromkeys([run.id, *infos]))[:4]) or [run.id]
with right:
    titles: dict[Metric, str] = {"ece": "ECE", "brier": "Brier", "auroc": "AUROC"}
    metric = url.buttons("Metric", "metric", titles)
for run_id in chosen:
    show.text(labels[run_id])
    try:
        kinds_of_confidence(cache.opened(infos[run_id]), metric)
    except InputError as error:
        show.small(error.message)

show.section(
    "The answers", "The most confident wrong answers come first, so that faults of scoring are easy to spot."
)
unstated = ", ".join(
    f"{languages.name(code)} {share:.0%}" for code, share in run.questions.unstated_shares().items()
)
show.small(f"Replies that stated no number: {unstated}.")
listed = run.questions.answers(worst_first=True)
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
files.export_button("These answers (xlsx)", "answers.xlsx", run, Export(format="xlsx", table="answers"))
