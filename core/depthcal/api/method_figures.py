"""A run's charts of the calibration methods, each with the table that it draws."""

import pandas as pd

from depthcal.analysis.scores import ALL
from depthcal.analysis.stopping import MARGIN
from depthcal.analysis.studies import ManualMix
from depthcal.api import figures, methods, stopping
from depthcal.api.figures import Chart
from depthcal.api.viewed import ViewedRun
from depthcal.display import charts, method_titles
from depthcal.display.sentences import shortlist
from depthcal.records.errors import InputError, setting


def forest(run: ViewedRun, language: str = ALL, *, every: bool = True) -> Chart:
    """Draw what `every` method that differs from the final layer saves, or else those on the shortlist."""
    rows, found = methods.rows(run, language), methods.shortlisted(run)
    if rows.empty:
        raise InputError(f"No question in {language!r} is scored. Choose another {setting('language')}.")
    ran = rows[rows["unavailable"].isna() & ~rows["method"].isin(found.same_as_final)]
    return Chart(charts.savings(ran if every else shortlist.rows(rows, found)), rows)


def _diagrams(run: ViewedRun, table: pd.DataFrame, language: str | None = None) -> Chart:
    """Draw reliability bins whose series are methods, by their titles."""
    titled = table.assign(series=table["series"].map(method_titles.title))
    return Chart(figures.diagrams(run, titled, language, 400).figure, table)


def before_and_after(run: ViewedRun, method: str, language: str | None = None) -> Chart:
    """Draw the reliability diagrams of the final layer and of a method, in one language or in each."""
    return _diagrams(run, methods.before_and_after(run, method), language)


def chosen_layers(run: ViewedRun) -> Chart:
    """Draw how often each layer is picked as the best."""
    table = methods.chosen_layers(run)
    return Chart(charts.heatmap(table, "share"), table)


def by_hand(run: ViewedRun, mix: ManualMix, method: str) -> Chart:
    """Draw the reliability diagram of one of the paper's mixes, at a person's settings."""
    return _diagrams(run, methods.by_hand_bins(run, mix, method))


def transfer(run: ViewedRun, method: str) -> Chart:
    """Draw a method's gain when it is fitted on one language and scored on another."""
    table = methods.transfer(run, method)
    return Chart(charts.transfer(table), table)


def labels(run: ViewedRun, names: tuple[str, ...]) -> Chart:
    """Draw each method's gain against the number of labelled questions."""
    table = methods.label_curve(run, names)
    return Chart(charts.label_curve(table), table)


def stop_early(run: ViewedRun) -> Chart:
    """Draw the answer loss against the share of the layers that is run."""
    table = stopping.curve(run)
    return Chart(charts.stop_early(table, MARGIN), table)


def risk_coverage(run: ViewedRun, method: str, target: float, language: str | None = None) -> Chart:
    """Draw the error rate against the share answered: in every language, or in one beside the final layer."""
    table = methods.risk_coverage(run, method)
    if language is None and table["language"].nunique() > 1:
        drawn = table[table["method"] == table["method"].iloc[-1]]
        return Chart(charts.risk_coverage(drawn, target, "language"), table)
    drawn = table if language is None else table[table["language"] == language]
    return Chart(charts.risk_coverage(drawn, target, "method"), table)
