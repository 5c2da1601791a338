"""What the game and the lessons share: a real run to look at, and a diagram with its figures."""

from depthcal.analysis import scores, simulations
from depthcal.api.figures import Chart
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import cache, show
from depthcal.display import charts, columns
from depthcal.records.settings import Bins
from depthcal.records.trajectories import Outcomes

_FIGURES = (
    columns.text("who", ""),
    columns.ACCURACY,
    columns.ECE,
    columns.FLOOR,
    columns.BRIER,
    columns.AUROC,
)


def model_run() -> ViewedRun | None:
    """Return the stored multiple-choice run with the most to show, an atlas run first."""
    able = [info for info in cache.runs() if info.items and info.has_top_token and info.layers > 1]
    info = max(
        able, key=lambda info: (info.benchmark == "atlas", len(info.languages) > 1, info.layers), default=None
    )
    return cache.opened(info) if info else None


def diagram(series: dict[str, Outcomes], n_bins: int = 10) -> None:
    """Draw a reliability diagram of named outcomes, above their figures."""
    bins = scores.reliability(series, bins=Bins(n_bins))
    show.chart(Chart(charts.reliability_diagram(bins, 420), bins), "lesson")
    show.bare_table(simulations.figures(series, Bins(n_bins)), _FIGURES)
