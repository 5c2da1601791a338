"""Charts that compare calibration methods."""

from functools import partial

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.layers import colour_scale
from depthcal.display.charts.theme import Spec
from depthcal.display.method_titles import title as method_title
from depthcal.records import languages


def _error_bars(rows: pd.DataFrame, key: str, colour: str) -> Spec:
    above, below = rows[f"{key}_high"] - rows[key], rows[key] - rows[f"{key}_low"]
    return {
        "type": "data",
        "array": above.tolist(),
        "arrayminus": below.tolist(),
        "color": colour,
        "width": 0,
        "thickness": 2,
    }


def study_forest(table: pd.DataFrame) -> go.Figure:
    """Plot for each run what its best method saves and what the layers save, with their intervals."""
    grid, traces = Grid(2, 2, 34 * len(table), gap=60), []
    titles = {
        "gain": "The best method saves",
        "layer_gain": "The layers save",
    }
    colours = table["layers_help"].map({"yes": theme.BLUE, "no": theme.GREY, "unclear": theme.GREY})
    symbols = table["layers_help"].map({"yes": "circle", "no": "circle", "unclear": "circle-open"})
    for panel, (key, title) in enumerate(titles.items()):
        x = theme.percent("Share of the answer loss", showgrid=True, rangemode="tozero", **theme.ZERO_LINE)
        y = {"range": [len(table) - 0.5, -0.5], "showticklabels": panel == 0, "type": "category", "dtick": 1}
        marker = {"size": 11, "color": theme.BLUE}
        if key == "layer_gain":
            marker |= {"color": colours.tolist(), "symbol": symbols.tolist()}
        points = {
            "type": "scatter",
            "x": table[key].tolist(),
            "y": table["title"].map(partial(theme.plain, length=90)).tolist(),
        }
        look = {"mode": "markers", "marker": marker, "hovertemplate": "%{y}: %{x:.1%}<extra></extra>"}
        place = grid.panel(panel, f"<b>{title}</b>", x, y | {"showgrid": False})
        traces.append(points | look | place | {"error_x": _error_bars(table, key, theme.GREY)})
    return grid.figure(traces, showlegend=False, margin={"l": 10, "r": 10, "t": 34, "b": 10})


def transfer(table: pd.DataFrame) -> go.Figure:
    """Plot the answer loss saved, by the language fitted on and the language scored on."""
    order = table["scored_on"].unique()
    grid = table.pivot(index="fitted_on", columns="scored_on", values="saving").loc[order, order]
    names = [languages.label(code) for code in order]
    scale = colour_scale(table["saving"].min(), table["saving"].max(), signed=True)
    trace = {
        "type": "heatmap",
        "z": grid.to_numpy().tolist(),
        "x": names,
        "y": names,
        "xgap": 2,
        "ygap": 2,
        "texttemplate": "%{z:+.0%}" if len(names) < 13 else "",
        "hovertemplate": "Fitted on %{y}, scored on %{x}: %{z:+.1%}<extra></extra>",
    }
    return theme.figure(
        [trace | scale | {"reversescale": True}],
        140 + (40 if len(names) < 13 else 22) * len(names),
        xaxis={"title": {"text": "Scored on"}},
        yaxis={"title": {"text": "Fitted on"}, "autorange": "reversed", "showgrid": False, "dtick": 1},
    )


def label_curve(table: pd.DataFrame) -> go.Figure:
    """Plot the answer loss that each method saves, against the number of labelled questions."""
    traces = []
    for index, (method, rows) in enumerate(table.groupby("method", sort=False)):
        colour, name = theme.option_colour(index), method_title(str(method))
        line = {"type": "scatter", "x": rows["labels"].tolist(), "y": rows["saving"].tolist(), "name": name}
        traces.append(
            line
            | {
                "mode": "lines+markers",
                "line": {"color": colour},
                "error_y": _error_bars(rows, "saving", theme.translucent(colour, 0.35)),
            }
        )
    return theme.figure(
        traces,
        400,
        xaxis={
            "title": {"text": "Labelled questions per language"},
            "type": "log",
            "tickvals": table["labels"].unique().tolist(),
        },
        yaxis=theme.percent("Answer loss saved", **theme.ZERO_LINE),
    )


def stop_early(table: pd.DataFrame, margin: float) -> go.Figure:
    """Plot a cut model's answer loss against the share of the layers run, with the whole model as a line.

    The bars are the paired intervals of the distance to that line.
    """
    table = table.assign(method=table["method"].map(method_title))
    whole, method = table["whole_loss"].iloc[0], method_title(table["whole_method"].iloc[0])
    level = {"type": "scatter", "x": [0, 1], "mode": "lines", "hoverinfo": "skip"}
    cut = {
        "type": "scatter",
        "x": table["share_run"].tolist(),
        "y": table["loss"].tolist(),
        "name": "Cut model",
        "mode": "lines+markers",
        "line": {"color": theme.BLUE},
        "error_y": _error_bars(table, "loss_vs_whole", theme.translucent(theme.BLUE, 0.35)),
        "customdata": table[["max_layer", "method", "accuracy"]].to_numpy().tolist(),
        "hovertemplate": "Up to layer %{customdata[0]}, with %{customdata[1]}:<br>answer loss %{y:.1%}, "
        "accuracy %{customdata[2]:.1%}<extra></extra>",
    }
    traces = [
        cut,
        level | {"y": [whole] * 2, "name": f"Whole model: {method}", "line": {"color": theme.ORANGE}},
        level
        | {
            "y": [whole * (1 + margin)] * 2,
            "name": f"Margin of {margin:.0%}",
            "line": {"color": theme.GREY, "dash": "dot", "width": 1.5},
        },
    ]
    return theme.figure(
        traces,
        400,
        xaxis=theme.percent("Share of the layers that is run", range=[0, 1.02]),
        yaxis=theme.percent("Answer loss (lower is better)"),
    )


def risk_coverage(table: pd.DataFrame, target: float, by: str) -> go.Figure:
    """Plot the error rate against the share answered, with the target and a line per language or method."""
    traces: list[Spec] = []
    for key, rows in table.groupby(by, sort=False):
        if by == "language":
            name, (colour, dash) = languages.label(str(key)), theme.language_style(str(key))
        else:
            name, colour, dash = method_title(str(key)), theme.GREY if key == "final" else theme.BLUE, "solid"
        traces.append(
            {
                "type": "scatter",
                "x": rows["coverage"].round(4).tolist(),
                "y": rows["risk"].round(4).tolist(),
                "name": name,
                "mode": "lines" if len(rows) > 1 else "markers",
                "line": {"color": colour, "dash": dash, "width": 2},
                "customdata": rows["threshold"].round(4).tolist(),
                "hovertemplate": "At %{customdata:.0%} confidence or more:<br>%{x:.0%} answered, "
                "%{y:.0%} wrong",
            }
        )
    allowed = {"type": "rect", "x0": 0, "x1": 1, "xref": "paper", "y0": 0, "y1": target, "layer": "below"}
    allowed |= {"fillcolor": theme.translucent(theme.GREEN, 0.12), "line": {"width": 0}}
    label = {"text": f"At most {target:.0%} wrong", "showarrow": False, "font": {"color": theme.GREEN}}
    return theme.figure(
        traces,
        380,
        xaxis=theme.percent("Share of the questions that it answers", range=[0, 1.02]),
        yaxis=theme.percent("Wrong answers", range=[0, max(table["risk"].max(), target) * 1.08]),
        shapes=[allowed],
        annotations=[label | {"x": 0, "xanchor": "left", "y": target, "yanchor": "top"}],
        showlegend=True,
    )
