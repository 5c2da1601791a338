"""A run's charts of the calibration methods, each with the table that it draws."""

from depthcal.analysis.scores import ALL
from depthcal.analysis.stopping import MARGIN
from depthcal.analysis.studies import ManualMix
from depthcal.api import methods, stopping
from depthcal.api.figures import Chart
from depthcal.api.viewed import ViewedRun
from depthcal.display import charts
from depthcal.records.errors import InputError, setting


def forest(run: ViewedRun, language: str = ALL) -> Chart:
    """Draw each method's change in answer loss, with its interval."""
    rows = methods.rows(run, language)
    if rows.empty:
        raise InputError(f"No question in {language!r} is scored. Choose another {setting('language')}.")
    return Chart(charts.forest(rows), rows)


def before_and_after(run: ViewedRun, method: str) -> Chart:
    """Draw the reliability diagrams of the final layer and of a method."""
    table = methods.before_and_after(run, method)
    draw = charts.reliability_grid if table["language"].nunique() > 1 else charts.reliability_diagram
    return Chart(draw(table), table)


def chosen_layers(run: ViewedRun) -> Chart:
    """Draw how often each layer is picked as the best."""
    table = methods.chosen_layers(run)
    return Chart(charts.heatmap(table, "share"), table)


def by_hand(run: ViewedRun, mix: ManualMix, method: str) -> Chart:
    """Draw the reliability diagram of one of the paper's mixes, at a person's settings."""
    table = methods.by_hand_bins(run, mix, method)
    return Chart(charts.reliability_diagram(table, 380), table)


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


def risk_coverage(run: ViewedRun, method: str, target: float) -> Chart:
    """Draw the error rate against the share answered, for the final layer and a method."""
    table = methods.risk_coverage(run, method)
    return Chart(charts.risk_coverage(table, target), table)
