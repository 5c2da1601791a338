"""Metrics through the layers, from the table of `analysis.scores.by_layer`."""

from collections.abc import Mapping, Sequence

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.theme import Spec
from depthcal.records import languages

GUESSING = "Mostly guessing"  # a layer that is not informed
TITLES = {
    "ece": "ECE (lower is better)",
    "brier": "Brier score (lower is better)",
    "auroc": "AUROC (higher is better)",
    "accuracy": "Accuracy",
    "gap": "Confidence minus accuracy",
    "confidence": "Mean confidence",
}
_X_AXES = {
    "layer": {"title": {"text": "Layer"}},
    "depth": theme.percent("Relative depth"),
}
# These fade to transparent, so that a low value recedes on both light and dark backgrounds.
_SEQUENTIAL = [[0, theme.translucent(theme.BLUE, 0.06)], [1, theme.translucent(theme.BLUE, 1)]]
_DIVERGING = [
    [0, theme.translucent(theme.BLUE, 1)],
    [0.5, theme.translucent(theme.GREY, 0.1)],
    [1, theme.translucent(theme.RED, 1)],
]


MOST_LINES = len(theme.PALETTE)  # more than these cannot be told apart at a glance


def colour_scale(low: float, high: float, *, signed: bool, digits: int = 0) -> Spec:
    """Return a heatmap's colour scale. If `signed`, it is blue below 0 and red above."""
    bar = {"colorbar": {"tickformat": f".{digits}%", "thickness": 12, "outlinewidth": 0}}
    if signed:
        reach = max(abs(low), abs(high), 1e-3)
        return bar | {"colorscale": _DIVERGING, "zmin": -reach, "zmax": reach}
    return bar | {"colorscale": _SEQUENTIAL, "zmin": low, "zmax": high}


def reference_line(x: list[float] | list[str], y: list[float], name: str) -> Spec:
    """Return a dotted line, such as chance or the noise floor."""
    line = {"color": theme.FAINT, "dash": "dot", "width": 2}
    return {
        "type": "scatter",
        "x": x,
        "y": y,
        "mode": "lines",
        "line": line,
        "name": name,
        "hoverinfo": "name+y",
    }


def upright(layer: int, place: Mapping[str, str]) -> Spec:
    """Return a vertical line that marks a layer in one panel."""
    line = {"type": "line", "x0": layer, "x1": layer, "y0": 0, "y1": 1, "layer": "below"}
    references = {"xref": place["xaxis"], "yref": f"{place['yaxis']} domain"}
    return line | references | {"line": {"color": theme.FAINT, "width": 1}}


def line_style(by: str, key: str, index: int) -> tuple[str, str, str]:
    """Return the name, colour and dash of the line for a language, group or run."""
    if by == "language":
        return languages.label(key), *theme.language_style(key)
    return theme.plain(key), theme.option_colour(index), "solid"


def legend_entry(name: str, marker: Spec) -> Spec:
    """Return a trace that draws nothing, and explains a marker in the legend."""
    return {"type": "scatter", "x": [None], "y": [None], "mode": "markers", "marker": marker, "name": name}


def layer_curves(
    table: pd.DataFrame,
    metrics: Sequence[str],
    x: str = "layer",
    *,
    by: str = "language",
    chance: float = 0.0,
    marked: int | None = None,
    columns: int = 2,
) -> go.Figure:
    """Plot a panel per metric and a line per language or run."""
    grid = Grid(len(metrics), columns, 270, gap=96)
    traces, shapes = [], []
    for panel, metric in enumerate(metrics):
        linked = {"matches": "x"} if panel else {}
        y_axis = theme.percent(rangemode="normal" if metric == "auroc" else "tozero")
        place = grid.panel(panel, f"<b>{TITLES[metric]}</b>", _X_AXES[x] | linked, y_axis)
        for index, (key, rows) in enumerate(table.groupby(by, sort=False)):
            name, colour, dash = line_style(by, str(key), index)
            traces.append(
                place
                | {
                    "type": "scatter",
                    "x": rows[x].tolist(),
                    "y": rows[metric].tolist(),
                    "name": name,
                    "legendgroup": name,
                    "showlegend": panel == 0,
                    "mode": "lines+markers" if len(rows) == 1 else "lines",
                    "line": {"color": colour, "dash": dash, "width": 2},
                    "marker": {"size": 14},
                    "customdata": rows[["layer", "accuracy", "floor"]].to_numpy().tolist(),
                    "hovertemplate": "%{y:.1%} at layer %{customdata[0]}<br>"
                    "accuracy %{customdata[1]:.1%}, ECE floor "
                    "%{customdata[2]:.1%}",
                }
            )
        if x == "layer" and marked is not None:
            shapes.append(upright(marked, place))
        span = [table[x].min(), table[x].max()]
        if metric == "ece":
            floor_rows = table if by == "language" else rows  # runs differ in their depths
            floor = floor_rows.groupby(x)["floor"].mean()
            traces.append(
                reference_line(floor.index.tolist(), floor.tolist(), "Noise floor or chance") | place
            )
        elif level := {"accuracy": chance, "auroc": 0.5}.get(metric):
            traces.append(reference_line(span, [level, level], "Chance") | place | {"showlegend": False})
    extra = 22 * (table[by].nunique() // 6)
    grid.height += extra
    return grid.figure(traces, shapes=shapes, margin=theme.margins(70 + extra))


def heatmap(table: pd.DataFrame, metric: str) -> go.Figure:
    """Plot a metric by language and layer. A heatmap emits no clicks, so an invisible scatter covers it."""
    grid = table.pivot(index="language", columns="layer", values=metric).loc[table["language"].unique()]
    names = [languages.label(code) for code in grid.index]
    cells = {
        "type": "heatmap",
        "z": grid.to_numpy().tolist(),
        "x": grid.columns.tolist(),
        "y": names,
        "xgap": 1,
        "ygap": 2,
    }
    extras = [name for name in ("accuracy", "floor") if name in table]
    notes = "".join(f"<br>{name} %{{customdata[{3 + index}]:.1%}}" for index, name in enumerate(extras))
    points = {
        "type": "scatter",
        "x": table["layer"].tolist(),
        "y": table["language"].map(languages.label).tolist(),
        "mode": "markers",
        # Every point takes hovers and clicks, though only one is drawn, which is much quicker.
        "marker": {"color": "rgba(0,0,0,0)", "maxdisplayed": 1},
        "customdata": table[["language", "layer"]]
        .join(table[[metric, *extras]].set_axis(range(1 + len(extras)), axis=1))
        .to_numpy()
        .tolist(),
        "hovertemplate": f"%{{y}}, layer %{{x}}: <b>%{{customdata[2]:.1%}}</b>{notes}<extra></extra>",
    }
    scale = colour_scale(table[metric].min(), table[metric].max(), signed=metric == "gap")
    return theme.figure(
        [cells | scale | {"hoverinfo": "skip"}, points],
        max(170, 90 + (30 if len(names) < 16 else 22) * len(names)),
        xaxis={
            "title": {"text": "Layer"},
            "showgrid": False,
            "zeroline": False,
            "range": [grid.columns[0] - 0.5, grid.columns[-1] + 0.5],
        },
        yaxis={"range": [len(names) - 0.5, -0.5], "showgrid": False, "type": "category", "dtick": 1},
        showlegend=False,
        hoverdistance=-1,
        margin=theme.margins(10) | {"r": 90, "b": 74},
    )


def confidence_against_accuracy(summary: pd.DataFrame) -> go.Figure:
    """Plot each language's mean confidence beside its accuracy."""
    rows = summary[~summary["group"]].sort_values("accuracy")
    confidence, names = rows["confidence"], rows["name"].tolist()
    links = {
        "x": [x for pair in zip(rows["accuracy"], confidence, strict=True) for x in (*pair, None)],
        "y": [y for name in names for y in (name, name, None)],
        "mode": "lines",
        "line": {"color": theme.FAINT, "width": 3},
        "showlegend": False,
        "hoverinfo": "skip",
    }
    dots = [
        {
            "x": values.tolist(),
            "y": names,
            "name": name,
            "mode": "markers",
            "marker": {"color": colour, "size": 14, "symbol": symbol},
        }
        for values, name, colour, symbol in (
            (rows["accuracy"], "How often it is right", theme.BLUE, "circle"),
            (confidence, "How sure it says it is", theme.ORANGE, "diamond"),
        )
    ]
    traces = [trace | {"type": "scatter"} for trace in (links, *dots)]
    return theme.figure(
        traces, 100 + 32 * len(rows), xaxis=theme.percent(range=[0, 1.02], showgrid=True), yaxis={"dtick": 1}
    )


def grouped_bars(table: pd.DataFrame, x: str, series: str, title: str) -> go.Figure:
    """Plot bars of the column `value`, for the paper's published tables."""
    traces = [
        {
            "type": "bar",
            "x": rows[x].tolist(),
            "y": rows["value"].tolist(),
            "name": theme.plain(str(name)),
            "marker": {"color": theme.option_colour(index)},
        }
        for index, (name, rows) in enumerate(table.groupby(series, sort=False))
    ]
    return theme.figure(
        traces, 380, xaxis={"type": "category"}, yaxis=theme.percent(title), showlegend=len(traces) > 1
    )
