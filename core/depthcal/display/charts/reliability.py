"""Reliability diagrams, from the table of `analysis.scores.reliability`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from depthcal.display.charts import player, theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.theme import Spec
from depthcal.records import languages

BinColumns = dict[str, NDArray]  # one series, by column

_SERIES = (theme.BLUE, theme.ORANGE, theme.GREEN)
_DIAGONAL: Spec = {
    "type": "scatter",
    "x": [0, 1],
    "y": [0, 1],
    "mode": "lines",
    "line": {"color": theme.FAINT, "dash": "dot", "width": 1.5},
    "hoverinfo": "skip",
    "showlegend": False,
}
_UNIT = {"range": [-0.03, 1.03], "zeroline": False}


def _points(rows: BinColumns, index: int, largest: int) -> Spec:
    """Return the trace of a series' bins. A point's area shows its count; its custom data names the bin."""
    colour = _SERIES[index % len(_SERIES)]
    name = theme.plain(rows["series"][0])
    return {
        "type": "scatter",
        "x": rows["confidence"].round(4).tolist(),
        "y": rows["accuracy"].round(4).tolist(),
        "name": name,
        "legendgroup": str(index),
        "mode": "lines+markers",
        "line": {"color": colour, "width": 2},
        "marker": {
            "color": colour,
            "symbol": ("circle", "diamond", "square")[index % 3],
            "opacity": 1,
            "line": {"width": 0},
            "size": (6 + (largest - 6) * np.sqrt(rows["n"] / rows["n"].max())).round(1).tolist(),
        },
        "error_y": {
            "type": "data",
            "array": (rows["high"] - rows["accuracy"]).round(4).tolist(),
            "arrayminus": (rows["accuracy"] - rows["low"]).round(4).tolist(),
            "color": theme.translucent(colour, 0.35),
            "width": 0,
            "thickness": 2,
        },
        "customdata": np.column_stack([rows[key] for key in ("language", "series", "bin", "n")]).tolist(),
        "hovertemplate": "Said %{x:.0%}, right %{y:.0%}<br>%{customdata[3]} questions<extra></extra>",
    }


def _count_bars(points: Spec, rows: BinColumns, index: int, n_series: int) -> Spec:
    """Return the bars of bin counts below a series' points."""
    return {name: points[name] for name in ("x", "legendgroup", "customdata")} | {
        "type": "bar",
        "y": rows["n"].tolist(),
        "yaxis": "y2",
        "width": 0.018,
        "offset": 0.018 * (index - n_series / 2),
        "showlegend": False,
        "marker": {"color": points["line"]["color"], "opacity": 0.75},
        "hovertemplate": "%{y} questions<extra></extra>",
    }


def _diagram_traces(series: Sequence[BinColumns], *, pooled: bool) -> list[Spec]:
    traces, ece = [_DIAGONAL], "pooled ECE" if pooled else "ECE"
    for index, rows in enumerate(series):
        points = _points(rows, index, 18)
        points["name"] += f": {ece} {rows['ece'][0]:.1%}, right {rows['overall_accuracy'][0]:.0%}"
        traces += [points, _count_bars(points, rows, index, len(series))]
    return traces


def _by_series(bins: pd.DataFrame) -> dict[str, list[BinColumns]]:
    """Return each language's series as plain arrays, for speed: an animated figure has hundreds."""
    columns = {name: bins[name].to_numpy() for name in bins}
    by_language = defaultdict(list)
    groups = bins.groupby(["language", "series"], sort=False).indices
    for (code, _), rows in sorted(groups.items(), key=lambda group: group[1][0]):
        by_language[code].append({name: column[rows] for name, column in columns.items()})
    return by_language


def reliability_diagram(bins: pd.DataFrame, height: int = 500, *, pooled: bool = False) -> go.Figure:
    """Plot one reliability diagram, above the count of each bin. `pooled` says that it mixes languages."""
    [series] = _by_series(bins).values()
    notes = [(0.2, 0.93, "underconfident"), (0.82, 0.07, "overconfident")]
    return theme.figure(
        _diagram_traces(series, pooled=pooled),
        height,
        xaxis=theme.percent("How sure it says it is", anchor="y2", **_UNIT),
        yaxis=theme.percent("How often it is right", domain=[0.24, 1], **_UNIT),
        yaxis2={"title": {"text": "Count"}, "domain": [0, 0.17], "nticks": 3},
        barmode="overlay",
        margin=theme.margins(42),
        annotations=[
            {"x": x, "y": y, "text": text, "showarrow": False, "font": {"color": theme.GREY}}
            for x, y, text in notes
        ],
    )


def _panel_title(code: str, series: Sequence[BinColumns]) -> str:
    eces = " · ".join(
        f"<span style='color:{colour}'>{100 * rows['ece'][0]:.1f}</span>"
        for colour, rows in zip(_SERIES, series, strict=False)
    )
    return f"<b>{languages.label(code)}</b><br>ECE {eces} (floor {100 * series[0]['floor'][0]:.1f})"


def reliability_grid(bins: pd.DataFrame) -> go.Figure:
    """Plot a small reliability diagram per language."""
    by_language = _by_series(bins)
    grid = Grid(len(by_language), 4, 190, gap=88)
    traces: list[Spec] = []
    for panel, (code, series) in enumerate(by_language.items()):
        ticks: Spec = theme.HALVES | _UNIT
        y = theme.percent(**ticks, showticklabels=panel % 4 == 0)
        place = grid.panel(panel, _panel_title(code, series), theme.percent(**ticks), y)
        traces.append(_DIAGONAL | place)
        traces += [_points(rows, n, 13) | place | {"showlegend": panel == 0} for n, rows in enumerate(series)]
    return grid.figure(traces, margin={"l": 10, "r": 10, "t": 84, "b": 10})


def reliability_player(
    bins: pd.DataFrame, layers: Mapping[int, str], shown: int, *, pooled: bool = False
) -> go.Figure:
    """Plot the last layer beside an earlier one, which a slider picks.

    Args:
        bins: The series of every layer, the last one first.
        layers: The series' name for each layer before the last, in the order of `bins`.
        shown: The layer at which the slider starts.
        pooled: Whether `bins` mix several languages. If they hold several apart, each has a panel.
    """
    by_language = _by_series(bins)
    frames = {}
    for index, layer in enumerate(layers, 1):
        pairs = {code: [series[0], series[index]] for code, series in by_language.items()}
        if len(pairs) == 1:
            [pair] = pairs.values()
            frames[layer] = {"data": _diagram_traces(pair, pooled=pooled)[3:], "traces": [3, 4]}
            continue
        frames[layer] = {
            "data": [_points(pair[1], 1, 13) for pair in pairs.values()],
            "traces": list(range(2, 3 * len(pairs), 3)),
            "layout": {
                f"annotations[{panel}].text": _panel_title(*pair) for panel, pair in enumerate(pairs.items())
            },
        }
    first = bins[bins["series"].isin([bins["series"].iloc[0], layers[shown]])]
    figure = (
        reliability_grid(first) if len(by_language) > 1 else reliability_diagram(first, 470, pooled=pooled)
    )
    return player.playable(figure, frames, shown)
