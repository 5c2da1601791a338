"""Reliability diagrams, from the table of `analysis.scores.reliability`."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from depthcal import languages
from depthcal.charts import theme
from depthcal.charts.theme import Spec

_SERIES = (theme.BLUE, theme.ORANGE, theme.GREEN)
_DIAGONAL = {
    "type": "scatter",
    "x": [0, 1],
    "y": [0, 1],
    "mode": "lines",
    "line": {"color": theme.FAINT, "dash": "dot", "width": 1.5},
    "hoverinfo": "skip",
    "showlegend": False,
}
_UNIT = {"range": [-0.03, 1.03], "zeroline": False}


def _points(rows: pd.DataFrame, index: int, largest: int) -> Spec:
    """A series' bins. A point's area shows its count, and its custom data names the bin."""
    colour = _SERIES[index % len(_SERIES)]
    name = theme.plain(rows["series"].iloc[0])
    return {
        "type": "scatter",
        "x": rows["confidence"].tolist(),
        "y": rows["accuracy"].tolist(),
        "name": name,
        "legendgroup": name,
        "mode": "lines+markers",
        "line": {"color": colour, "width": 2},
        "marker": {
            "color": colour,
            "symbol": ("circle", "diamond", "square")[index % 3],
            "opacity": 1,
            "line": {"width": 0},
            "size": (6 + (largest - 6) * np.sqrt(rows["n"] / rows["n"].max())).tolist(),
        },
        "error_y": {
            "type": "data",
            "array": (rows["high"] - rows["accuracy"]).tolist(),
            "arrayminus": (rows["accuracy"] - rows["low"]).tolist(),
            "color": theme.translucent(colour, 0.35),
            "width": 0,
            "thickness": 2,
        },
        "customdata": rows[["language", "series", "bin", "n"]].to_numpy().tolist(),
        "hovertemplate": "Said %{x:.0%}, right %{y:.0%}<br>%{customdata[3]} questions<extra></extra>",
    }


def reliability_diagram(bins: pd.DataFrame, height: int = 500) -> go.Figure:
    """One diagram, above the count of each bin."""
    traces: list[Spec] = [_DIAGONAL]
    for index, (_, rows) in enumerate(bins.groupby("series", sort=False)):
        points = _points(rows, index, 18)
        counts = {
            "type": "bar",
            "y": rows["n"].tolist(),
            "yaxis": "y2",
            "width": 0.018,
            "offset": 0.018 * (index - bins["series"].nunique() / 2),
            "showlegend": False,
        }
        shared = {name: points[name] for name in ("x", "legendgroup", "customdata")}
        look = {
            "marker": {"color": points["line"]["color"], "opacity": 0.75},
            "hovertemplate": "%{y} questions<extra></extra>",
        }
        traces += [points, counts | shared | look]
    notes = [(0.14, 0.93, "underconfident"), (0.86, 0.07, "overconfident")]
    return theme.figure(
        traces,
        height,
        xaxis=theme.percent("Stated confidence", anchor="y2", **_UNIT),
        yaxis=theme.percent("Share right", domain=[0.24, 1], **_UNIT),
        yaxis2={"title": {"text": "Count"}, "domain": [0, 0.17], "nticks": 3},
        barmode="overlay",
        annotations=[
            {"x": x, "y": y, "text": text, "showarrow": False, "font": {"color": theme.GREY}}
            for x, y, text in notes
        ],
    )


def reliability_grid(bins: pd.DataFrame) -> go.Figure:
    """A small diagram per language."""
    grid = theme.Grid(bins["language"].nunique(), 4, 190, gap=88)
    traces: list[Spec] = []
    for at, (code, own) in enumerate(bins.groupby("language", sort=False)):
        whole = own.drop_duplicates("series")
        eces = " · ".join(
            f"<span style='color:{colour}'>{100 * ece:.1f}</span>"
            for colour, ece in zip(_SERIES, whole["ece"], strict=False)
        )
        title = (
            f"<b>{languages.label(str(code))}</b><br>ECE {eces} (floor {100 * whole['floor'].iloc[0]:.1f})"
        )
        ticks: Spec = theme.HALVES | _UNIT
        place = grid.panel(
            at, title, theme.percent(**ticks), theme.percent(**ticks, showticklabels=at % 4 == 0)
        )
        traces.append(_DIAGONAL | place)
        for index, (_, rows) in enumerate(own.groupby("series", sort=False)):
            traces.append(_points(rows, index, 13) | place | {"showlegend": at == 0})
    return grid.figure(traces, margin={"l": 10, "r": 10, "t": 84, "b": 10})
