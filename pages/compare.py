"""Runs side by side, and one question across its languages."""

import numpy as np

from depthcal import charts
from depthcal.analysis import questions, scores
from depthcal.records import View
from depthcal.reports import columns
from depthcal.ui import browse, scene, show, url
from depthcal.ui import data as cache

show.title("Compare runs", "Models of any depth side by side, on the questions that they share.")
view = scene.pick(layer=False, bins=False)
data = view.data
view.health()

infos = {info.run: info for info in cache.runs() if info.items}
labels = cache.labels(list(infos.values()))
others = {run: label for run, label in labels.items() if run != view.info.run}
alike = [run for run in others if infos[run].benchmark == view.info.benchmark]
chosen = url.several("Compare the picked run with", "against", others, alike[:1])
if not chosen:
    show.note("Pick a second run above. To get one, measure another model on the same benchmark.")
else:
    runs = {labels[view.info.run]: data}
    for info in map(infos.__getitem__, chosen):
        same_kind = (info.short_answer, info.imported) == (view.info.short_answer, view.info.imported)
        runs[labels[info.run]] = cache.trajectories(info, data.view if same_kind else View())
    curves, finals = view.memo(
        ("beside", *((run, infos[run].stamp) for run in chosen)), lambda: scores.side_by_side(runs)
    )
    if finals.empty:
        show.note("These runs share no question in any picked language. Pick runs of one benchmark.")
    else:
        show.small(
            "The final layer, as means over the shared languages, in percent with 95% intervals. "
            "Changes are paired, against the first run."
        )
        changes = [
            columns.Column(f"{key}_change", f"{key.title()} change", kind="change")
            for key in ("accuracy", "brier")
        ]
        figures = [columns.N, columns.ACCURACY, columns.ECE, columns.FLOOR, columns.BRIER, columns.AUROC]
        show.table(finals, [columns.text("run", "Run"), *figures, *changes], "runs")
        show.chart(
            charts.layer_curves(curves, ["ece", "accuracy", "brier", "auroc"], "depth", by="run"),
            curves,
            "depth",
        )

show.section("One question in every language")
position = browse.any_question(view)
versions = browse.with_text(
    view, questions.listing(data, np.flatnonzero(data.question == data.question[position]))
)
answer = columns.text("model_answer" if view.info.short_answer else "answer", "Answer")
shown = [columns.LANGUAGE, columns.text("question", "Question"), answer, browse.CONFIDENCE, browse.VERDICT]
show.table(versions, shown, "languages")
if data.has_options and data.layers > 1:
    show.small("The probability of the right option, among the options.")
    gold = questions.gold_paths(data, versions["position"].to_numpy())
    show.chart(charts.heatmap(gold, "probability"), gold, "gold")
