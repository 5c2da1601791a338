"""A few named figures side by side, each with its interval."""

from collections.abc import Iterable, Sequence

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid

_TITLES = {
    "accuracy": "<b>How often it is right</b> (accuracy)",
    "auroc": "<b>How well it tells right from wrong</b> (AUROC)",
    "ece": "<b>How far its confidence is off</b> (ECE)",
}
_ROW_HEIGHT = 46  # pixels


def by_name(table: pd.DataFrame, names: Iterable[str], metrics: Sequence[str]) -> go.Figure:
    """Plot a panel per metric and a bar per row. Its name stands above it, where a phone has room too."""
    labels, places = [theme.plain(name, 44) for name in names], list(range(len(table)))
    grid, traces = Grid(len(metrics), 2, _ROW_HEIGHT * len(table) + 10, gap=55), []
    for panel, metric in enumerate(metrics):
        values = table[metric]
        y_axis = {
            "range": [len(table) - 0.6, -0.85],
            "tickvals": [place - 0.17 for place in places],
            "ticktext": [
                f"{label}: <b>{value:.1%}</b>" if pd.notna(value) else label
                for label, value in zip(labels, values, strict=True)
            ],
            "ticklabelposition": "inside top",
            "ticklabeloverflow": "allow",
            "tickfont": {"size": 14},
            "showgrid": False,
            "zeroline": False,
        }
        spread = {
            "array": (table[f"{metric}_high"] - values).tolist(),
            "arrayminus": (values - table[f"{metric}_low"]).tolist(),
        }
        bars = {
            "type": "bar",
            "orientation": "h",
            "x": values.tolist(),
            "y": places,
            "width": 0.3,
            "marker": {"color": theme.translucent(theme.option_colour(panel), 0.5)},
            "error_x": spread | {"color": theme.GREY, "width": 3},
            "hoverinfo": "x",
        }
        traces.append(bars | grid.panel(panel, _TITLES[metric], theme.percent(range=[0, 1.02]), y_axis))
    return grid.figure(traces, showlegend=False, margin={"l": 10, "r": 10, "t": 34, "b": 10})
