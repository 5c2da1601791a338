"""Metrics against entropy, with a point per layer."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.layers import GUESSING, TITLES, legend_entry, line_style
from depthcal.display.charts.theme import Spec

_GUESSER = {"color": theme.translucent(theme.GREY, 0.3), "size": 6}
_BEST, _LAST = {"symbol": "star", "size": 16}, {"symbol": "circle-open", "size": 14, "line": {"width": 2}}


def _points(rows: pd.DataFrame, metric: str, name: str) -> Spec:
    return {
        "type": "scatter",
        "x": rows["entropy"].tolist(),
        "y": rows[metric].tolist(),
        "mode": "markers",
        "legendgroup": name,
        "showlegend": False,
        "customdata": rows[["layer", "accuracy"]].to_numpy().tolist(),
        "hovertemplate": f"{name}, layer %{{customdata[0]}}: %{{y:.1%}}<br>"
        "right %{customdata[1]:.0%} of the time<extra></extra>",
    }


def _one_line(rows: pd.DataFrame, metric: str, name: str, colour: str, *, in_legend: bool) -> list[Spec]:
    """Return the informed layers of a language or group, with a ring on its last and a star on its best."""
    best = rows[rows["best"]]
    named = f"{name}: layer {best['layer'].iloc[0]}" if len(best) else f"{name}: none"
    path = {"mode": "lines+markers", "line": {"color": colour, "width": 0.7}, "marker": {"size": 6}}
    star = {"marker": _BEST | {"color": colour}, "name": named, "showlegend": in_legend}
    return [
        _points(rows[rows["informed"]], metric, name) | path,
        _points(rows[-1:], metric, name) | {"marker": _LAST | {"color": colour}},
        _points(best, metric, name) | star | ({} if len(best) else {"x": [None], "y": [None]}),
    ]


def against_entropy(table: pd.DataFrame, metrics: Sequence[str], by: str) -> go.Figure:
    """Plot a panel per metric. Layers that are not `informed` are grey, and the legend names each `best`."""
    grid = Grid(len(metrics), 2, 270 if len(metrics) > 1 else 340, gap=96)
    traces = []
    for panel, metric in enumerate(metrics):
        y_axis = theme.percent(rangemode="normal" if metric == "auroc" else "tozero")
        place = grid.panel(panel, f"<b>{TITLES[metric]}</b>", {"title": {"text": "Entropy (bits)"}}, y_axis)
        drawn = [_points(table[~table["informed"]], metric, GUESSING) | {"marker": _GUESSER}]
        for index, (key, rows) in enumerate(table.groupby(by, sort=False)):
            name, colour, _ = line_style(by, str(key), index)
            drawn += _one_line(rows, metric, name, colour, in_legend=panel == 0)
        traces += [trace | place for trace in drawn]
    traces += [legend_entry("Last layer", _LAST | {"color": theme.GREY}), legend_entry(GUESSING, _GUESSER)]
    extra = 22 * ((table[by].nunique() + 1) // 5)
    grid.height += extra
    return grid.figure(traces, margin={"l": 10, "r": 10, "t": 70 + extra, "b": 10})
