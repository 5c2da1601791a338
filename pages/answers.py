"""Short answers: the paper's Tables 7 to 11, and a browser of the answers."""

from functools import partial
from pathlib import Path

import streamlit as st

from depthcal import exports
from depthcal.analysis import answers, questions, scores
from depthcal.reports import columns
from depthcal.reports.study import Study
from depthcal.ui import browse, files, scene, show, url
from depthcal.ui import data as cache

show.title(
    "Short answers",
    "The model writes its own answer. Which kind of confidence says best whether it is right?",
)
infos = {info.run: info for info in cache.runs() if info.short_answer and info.items}
if not infos:
    show.stop(
        "No run has short answers yet. Measure atlas-open or mkqa on the Runs page, or with `depthcal run`."
    )
if url.get("run") not in infos:
    url.put("run", next(iter(infos)))
view = scene.pick(layer=False, bins=False, among=list(infos.values()))
view.health()
store, rule = cache.store(), view.data.view.rule

show.section(
    "Kinds of confidence",
    "The final layer, in percent, with 95% intervals. Where no rule is picked, each run is scored by "
    "its benchmark's own.",
)
labels = cache.labels(list(infos.values()))
left, right = st.columns([3, 2])
with left:
    chosen = url.several("Runs", "runs", labels, list(infos)[:4]) or [view.info.run]
with right:
    metric = url.buttons(
        "Metric", "metric", {key: columns.METRICS[key].title for key in ("ece", "brier", "auroc")}
    )
floor = [columns.Column("floor", "Noise floor", f"For geometric-mean. {columns.FLOOR.help}")] * (
    metric == "ece"
)
for run in chosen:
    table = cache.memo(
        ("confidences", run, infos[run].stamp, rule), partial(answers.by_confidence, store, infos[run], rule)
    )
    wide = answers.wide(table, metric)
    if picked := view.filters[0]:
        wide = wide[wide["language"].isin([*picked, scores.ALL])]
    kinds = [
        columns.Column(kind, kind, columns.METRICS[metric].help) for kind in table["confidence"].unique()
    ]
    show.text(labels[run])
    show.table(
        wide, [columns.LANGUAGE, columns.ACCURACY, *kinds, *floor], f"confidences-{run}", marked="group"
    )

show.section(
    "The answers", "The most confident wrong answers come first, so that faults of scoring are easy to spot."
)
listing = view.memo("answers", lambda: answers.listing(store, view.info, rule), filtered=False)
asked = listing["verbalized"].isna().groupby(listing["language"], sort=False).mean()
show.small(
    "Replies that stated no number: "
    + ", ".join(f"{columns.LANGUAGE.show(code)} {share:.0%}" for code, share in asked.items())
    + "."
)
ranked = questions.behind(view.data, -1).head(browse.MOST_LISTED)[["position", "language", "item"]]
listed = ranked.astype({"language": "str", "item": "str"}).merge(listing, on=["language", "item"])
listed["question"] = listed["question"].astype(object).fillna(listed["item"])
browse.detail(view, browse.choose(listed), view.data.layers - 1, "answer", translation=False)
stated = [
    columns.Column(kind, kind)
    for kind in ("geometric-mean", "sequence", "p-true", "verbalized", "self-consistency")
    if listed[kind].notna().any()
]
texts = [
    columns.text(key, title)
    for key, title in (("question", "Question"), ("gold", "Gold"), ("model_answer", "Answer"))
]
show.table(
    listed.drop(columns="position"),
    [columns.LANGUAGE, *texts, browse.VERDICT, columns.Column("f1", "F1"), *stated],
    "answers",
)


def write(path: Path) -> None:
    exports.write([Study(store, view.info, view.data.view)], "xlsx", path, table="answers")


show.small("To grade the answers yourself, edit this file's `correct` column and import it on the Runs page.")
files.download("All answers (xlsx)", "answers.xlsx", write)
