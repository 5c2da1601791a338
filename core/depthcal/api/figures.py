"""A run's charts of layers, languages and questions, each with the table that it draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd
import plotly.graph_objects as go

from depthcal.analysis import scores
from depthcal.api import items, tables
from depthcal.api.trace import ItemTrace
from depthcal.api.viewed import ViewedRun
from depthcal.display import charts
from depthcal.display.charts import intervals
from depthcal.display.sentences.confidences import KINDS
from depthcal.display.sentences.words import layer_name
from depthcal.records.errors import InputError, setting
from depthcal.records.settings import Lens, Metric

Lines = Literal["language", "group"]
CURVES: tuple[Metric, ...] = ("ece", "accuracy", "brier", "auroc")


@dataclass(frozen=True, slots=True)
class Chart:
    """A figure, and its data."""

    figure: go.Figure
    table: pd.DataFrame


def languages(run: ViewedRun) -> Chart:
    """Draw per language how sure the model says it is, and how often it is right."""
    summary = tables.summary(run)
    return Chart(charts.confidence_against_accuracy(summary), summary)


def diagrams(run: ViewedRun, table: pd.DataFrame, language: str | None = None, height: int = 440) -> Chart:
    """Draw a table of reliability bins: as one diagram for one language or `ALL`, or else as one for each."""
    rows = table if language is None else table[table["language"] == language]
    if rows["language"].nunique() > 1:
        return Chart(charts.reliability_grid(rows), table)
    is_pooled = rows["language"].iloc[0] == scores.ALL and len(run.languages) > 1
    return Chart(charts.reliability_diagram(rows, height, pooled=is_pooled), table)


def reliability(run: ViewedRun, layer: int | None = None, *, pooled: bool = True) -> Chart:
    """Draw the last layer's reliability beside an earlier one's, with a slider that starts at `layer`."""
    *earlier, last = run.layer_numbers
    table = tables.reliability(run, (last, *earlier), pooled=pooled)
    if not earlier:
        return diagrams(run, table)
    names = {number: layer_name(number, run.layer_numbers) for number in earlier}
    shown = layer if layer in names else tables.middle_layer(run)
    return Chart(
        charts.reliability_player(table, names, shown, pooled=pooled and len(run.languages) > 1), table
    )


def _default_lines(run: ViewedRun) -> Lines:
    return "group" if len(run.languages) > charts.MOST_LINES else "language"


def _as_lines(table: pd.DataFrame, by: Lines) -> pd.DataFrame:
    return scores.by_group(table) if by == "group" else table


def curves(
    run: ViewedRun, metrics: Sequence[Metric] = CURVES, layer: int | None = None, lines: Lines | None = None
) -> Chart:
    """Draw metrics against depth, with one layer marked."""
    by = lines or _default_lines(run)
    table = _as_lines(tables.by_layer(run), by)
    return Chart(charts.layer_curves(table, metrics, by=by, chance=tables.chance(run), marked=layer), table)


def entropy(run: ViewedRun, metrics: Sequence[Metric] = CURVES, lines: Lines | None = None) -> Chart:
    """Draw metrics against entropy. A line's `best` layer is its informed one with the lowest ECE."""
    if run.data.entropy is None:
        raise InputError("This run has no entropy. Measure the model's own weights with `depthcal run`.")
    by = lines or _default_lines(run)
    members = scores.groups(run.languages) if by == "group" else {code: [code] for code in run.languages}
    table = _as_lines(tables.by_layer(run), by)
    informed = {key: tables.informed_layers(run, tuple(codes)) for key, codes in members.items()}
    knows = [layer in informed[key] for key, layer in zip(table[by], table["layer"], strict=True)]
    best = table[knows].groupby(by)["ece"].idxmin()
    table = table.assign(informed=knows, best=table.index.isin(best))
    return Chart(charts.against_entropy(table, metrics, by), table)


def heatmap(run: ViewedRun, metric: Metric = "ece") -> Chart:
    """Draw one metric by language and layer."""
    table = tables.by_layer(run)
    return Chart(charts.heatmap(table, metric), table)


def _through_its_lens(run: ViewedRun, by: Lines) -> pd.DataFrame:
    """Return a row per line and layer, and under the centred lens an `unbiased` one for the last layer."""
    parts = ((tables.by_layer(run), False), (tables.unbiased_final(run), True))
    return pd.concat(
        _as_lines(table, by).assign(lens=run.lens, unbiased=unbiased)
        for table, unbiased in parts
        if table is not None
    )


def one_lens(run: ViewedRun, lines: Lines | None = None) -> Chart:
    """Draw accuracy and ECE against depth, through the run's lens."""
    by = lines or _default_lines(run)
    table, name = (
        _through_its_lens(run, by),
        "" if run.info.imported and not run.data.has_options else run.lens,
    )
    best, informed = tables.best_calibrated_layer(run), tables.informed_layers(run)
    return Chart(charts.one_lens(table, name, best, informed, by=by, chance=tables.chance(run)), table)


def lenses(run: ViewedRun, wanted: Sequence[Lens] = get_args(Lens), lines: Lines | None = None) -> Chart:
    """Draw accuracy and ECE against depth, under each of these lenses that the run can give."""
    by, parts, best = lines or _default_lines(run), [], {}
    for lens, found in tables.through_lenses(run, wanted).items():
        if isinstance(found, ViewedRun):
            best[str(lens)] = tables.best_calibrated_layer(found)
            parts.append(_through_its_lens(found, by))
    if not parts:
        raise InputError(f"This run can give none of these lenses. Choose another {setting('lens')}.")
    table = pd.concat(parts, ignore_index=True)
    return Chart(charts.lens_grid(table, best, by=by, chance=tables.chance(run)), table)


def scale(run: ViewedRun) -> Chart:
    """Draw how much of each layer's calibration is scale, and how much is information."""
    table = tables.scale(run)
    return Chart(charts.scale_and_information(table), table)


def heads(run: ViewedRun) -> Chart:
    """Draw which attention heads find the answer, per language."""
    table = tables.heads(run)
    return Chart(charts.head_map(table, tables.chance(run)), table)


def trace_chart(
    trace: ItemTrace, *, layer: int | None = None, guessing: int = 0, animated: bool = False
) -> Chart | None:
    """Draw one question through the layers. Returns None if it has one layer, or only a confidence."""
    if trace.data.has_options and trace.data.layers > 1:
        path = trace.path()
        return Chart(charts.option_paths(path, marked=layer, guessing=guessing, animated=animated), path)
    if trace.generated:
        tokens = trace.tokens()
        return Chart(charts.token_heatmap(tokens), tokens)
    return None


def question(run: ViewedRun, trace: ItemTrace, layer: int | None = None) -> Chart | None:
    """Play one of the run's questions, with a layer marked and the layers that only guess shaded."""
    return trace_chart(trace, layer=layer, guessing=tables.last_guessing_layer(run), animated=True)


def flip(run: ViewedRun) -> Chart | None:
    """Play the featured flip. Returns None if the run has none."""
    trace = items.featured_flip(run)
    return question(run, trace, tables.middle_layer(run)) if trace else None


def confidences(run: ViewedRun) -> Chart:
    """Draw the AUROC and the ECE of each kind of confidence of a short-answer run."""
    table = tables.confidences(run).drop_duplicates("confidence", keep="last")
    names = [f"{KINDS[kind].capitalize()} ({kind})" for kind in table["confidence"]]
    return Chart(intervals.by_name(table, names, ["auroc", "ece"]), table)


def flip_counts(run: ViewedRun) -> Chart:
    """Draw how many answers the last layer lost and won, against each earlier one that beats chance."""
    table = tables.flip_counts(run)
    return Chart(charts.flip_counts(table), table)


def translations(run: ViewedRun, item: str) -> Chart:
    """Draw the right option's probability for one question, by language and layer."""
    table = items.gold_paths(run, item)
    return Chart(charts.heatmap(table, "probability"), table)
