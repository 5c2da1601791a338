"""A study: one row for each of several runs, across models, benchmarks, prompts and seeds."""

from collections.abc import Sequence

import pandas as pd

from depthcal.analysis.comparison import Saving
from depthcal.api import methods, tables, thinking
from depthcal.api.figures import Chart
from depthcal.api.viewed import ViewedRun
from depthcal.display import charts
from depthcal.display.sentences.titles import titles
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.hashing import JsonObject
from depthcal.records.listeners import Listener
from depthcal.records.settings import Settings
from depthcal.store import Store
from depthcal.store.snapshot import Snapshot

_GROUPS = {
    "English": "ece_english",
    "High-resource": "ece_high_resource",
    "Low-resource": "ece_low_resource",
    "Latin script": "ece_latin",
    "Non-Latin script": "ece_non_latin",
}
_COLUMNS = [
    *("run", "title", "model", "benchmark", "think", "n", "accuracy", "ece", *_GROUPS.values()),
    *("layers", "answer_layer", "answer_depth", "recommended", "gain", "gain_low", "gain_high"),
    *("layer_method", "baseline", "layer_gain", "layer_gain_low", "layer_gain_high", "layers_help"),
]


def open_runs(store: Store, names: Sequence[str] | None, settings: Settings) -> list[ViewedRun]:
    """Return the named runs under the same settings, or by default every run that has results."""
    if names:
        infos = [store.find(name) for name in names]
    else:
        infos = [
            info
            for group in thinking.grouped([info for info in store.runs() if info.items])
            for info in group
        ]
    if not infos:
        raise InputError("The store holds no runs. Measure one with `depthcal run`, or try `depthcal demo`.")
    runs = []
    for run in dict.fromkeys(info.run for info in infos):
        try:
            runs.append(ViewedRun.of(Snapshot(store, run), settings).loaded())
        except InputError as error:
            raise InputError(f"The run {run} cannot be part of this study. {error.message}") from error
    return runs


def _calibration(run: ViewedRun) -> JsonObject:
    final = tables.at_layers(run, "final").set_index("language")
    members = languages.groups(run.languages) | ({"English": ["en"]} if "en" in run.languages else {})
    by_group = {_GROUPS[name]: final.loc[codes, "ece"].mean() for name, codes in members.items()}
    return {"n": len(run.data), "accuracy": final["accuracy"].mean(), "ece": final["ece"].mean()} | by_group


def _where_the_answer_forms(run: ViewedRun) -> JsonObject:
    if run.layers == 1 or run.data.same_answer:
        return {}
    pictures, last = run if run.settings.lens else run.for_pictures(), run.layer_numbers[-1]
    layer = tables.answer_layer(pictures) or last
    is_known = layer in tables.able_layers(pictures)
    return {"answer_layer": layer, "answer_depth": layer / last} if is_known else {}


def _saving(name: str, saving: Saving) -> JsonObject:
    return {name: saving.share, f"{name}_low": saving.low, f"{name}_high": saving.high}


def _verdict(run: ViewedRun) -> JsonObject:
    if not methods.can_compare(run):
        return {"layers_help": "unclear"}
    summary = methods.method_summary.stored(run)
    if summary is None or (summary.waiting_for_job and not run.snapshot.defers_slow_work):
        summary = methods.method_summary(run)
    verdict = summary.verdict
    row = {"recommended": verdict.recommended, "layers_help": verdict.layers_help} | _saving(
        "gain", verdict.saving
    )
    if gain := verdict.layer_gain:
        row |= {"layer_method": gain.method, "baseline": gain.baseline} | _saving("layer_gain", gain.saving)
    return row


def table(runs: Sequence[ViewedRun], listener: Listener | None = None) -> pd.DataFrame:
    """Return a row for each run, under a title that sets it apart. Figures are means over languages."""
    named, listener = titles([run.info for run in runs]), listener or Listener()
    rows: list[JsonObject] = []
    for run in runs:
        listener.progress(len(rows), len(runs))
        described = {"run": run.id, "title": named[run.id], "model": run.model, "benchmark": run.benchmark}
        rows.append(
            described
            | {"think": run.info.think, "layers": run.layers}
            | _calibration(run)
            | _where_the_answer_forms(run)
            | _verdict(run)
        )
    listener.progress(len(rows), len(runs))
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"answer_layer": "Int64"})


def chart(rows: pd.DataFrame) -> Chart:
    """Draw what the best method and the layers save in each run of a study's table."""
    return Chart(charts.study_forest(rows), rows)
