"""Charts that compare calibration methods."""

from functools import partial

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.layers import colour_scale
from depthcal.display.charts.theme import Spec
from depthcal.records import languages

_AGAINST = {"loss_change": "the final layer", "loss_vs_reference": "a temperature"}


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


def forest(table: pd.DataFrame) -> go.Figure:
    """Plot each method's change in answer loss with its paired interval, from one language's rows."""
    table = table[table["unavailable"].isna()]
    grid = Grid(2, 2, 24 * len(table), gap=60)
    traces = []
    for panel, (key, against) in enumerate(_AGAINST.items()):
        x = theme.percent("Points of answer loss (left is better)", showgrid=True, **theme.ZERO_LINE)
        y = {
            "range": [len(table) - 0.5, -0.5],
            "showticklabels": panel == 0,
            "type": "category",
            "dtick": 1,
            "showgrid": False,
        }
        place = grid.panel(panel, f"<b>Against {against}</b>", x, y)
        for method, rows in table.groupby("method", sort=False):
            colour, star = theme.method_colour(str(method)), rows["recommended"].iloc[0]
            marker = {"color": colour, "size": 15 if star else 9, "symbol": "star" if star else "circle"}
            point = {
                "type": "scatter",
                "x": rows[key].tolist(),
                "y": [method],
                "mode": "markers",
                "marker": marker,
            }
            traces.append(
                point
                | place
                | {
                    "error_x": _error_bars(rows, key, colour),
                    "hovertemplate": "%{y}: %{x:+.1%}<extra></extra>",
                }
            )
    return grid.figure(traces, showlegend=False, margin={"l": 10, "r": 10, "t": 34, "b": 10})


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
    """Plot the change in answer loss, by the language fitted on and the language scored on."""
    order = table["scored_on"].unique()
    grid = table.pivot(index="fitted_on", columns="scored_on", values="change").loc[order, order]
    names = [languages.label(code) for code in order]
    trace = {
        "type": "heatmap",
        "z": grid.to_numpy().tolist(),
        "x": names,
        "y": names,
        "xgap": 2,
        "ygap": 2,
        "texttemplate": "%{z:+.1%}" if len(names) < 13 else "",
        "hovertemplate": "Fitted on %{y}, scored on %{x}: %{z:+.1%}<extra></extra>",
    }
    return theme.figure(
        [trace | colour_scale(table["change"].min(), table["change"].max(), signed=True)],
        140 + (40 if len(names) < 13 else 22) * len(names),
        xaxis={"title": {"text": "Scored on"}},
        yaxis={"title": {"text": "Fitted on"}, "autorange": "reversed", "showgrid": False, "dtick": 1},
    )


def label_curve(table: pd.DataFrame) -> go.Figure:
    """Plot each method's change in answer loss against the number of labelled questions."""
    traces = []
    for method, rows in table.groupby("method", sort=False):
        colour = theme.method_colour(str(method))
        line = {"type": "scatter", "x": rows["labels"].tolist(), "y": rows["change"].tolist(), "name": method}
        traces.append(
            line
            | {
                "mode": "lines+markers",
                "line": {"color": colour},
                "error_y": _error_bars(rows, "change", theme.translucent(colour, 0.35)),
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
        yaxis=theme.percent("Change in answer loss", **theme.ZERO_LINE),
    )


def stop_early(table: pd.DataFrame, margin: float) -> go.Figure:
    """Plot a cut model's answer loss against the share of the layers run, with the whole model as a line.

    The bars are the paired intervals of the distance to that line.
    """
    whole, method = table.iloc[0][["whole_loss", "whole_method"]]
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
        level | {"y": [whole] * 2, "name": f"Whole model, with {method}", "line": {"color": theme.ORANGE}},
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


def risk_coverage(table: pd.DataFrame, target: float) -> go.Figure:
    """Plot error rate against coverage: a panel per language, a line per method, and the target."""
    grid = Grid(table["language"].nunique(), 4, 170)
    top = max(table["risk"].max(), target) * 1.08
    traces: list[Spec] = []
    for panel, (code, language_rows) in enumerate(table.groupby("language", sort=False)):
        x = theme.percent("Answered" if panel // 4 == grid.rows - 1 else "", range=[0, 1.02], **theme.HALVES)
        y = theme.percent(
            "Error rate" if panel % 4 == 0 else "", range=[0, top], showticklabels=panel % 4 == 0
        )
        place = grid.panel(panel, f"<b>{languages.label(str(code))}</b>", x, y)
        shared = place | {"type": "scatter", "mode": "lines", "showlegend": panel == 0}
        target_line = {
            "x": [0, 1],
            "y": [target] * 2,
            "name": "Target",
            "line": {"color": theme.RED, "dash": "dot", "width": 1.5},
        }
        traces.append(shared | target_line | {"legendgroup": "target", "hoverinfo": "skip"})
        for method, rows in language_rows.groupby("method", sort=False):
            traces.append(
                shared
                | {
                    "x": rows["coverage"].tolist(),
                    "y": rows["risk"].tolist(),
                    "name": method,
                    "legendgroup": method,
                    "mode": "lines" if len(rows) > 1 else "markers",
                    "line": {"color": theme.method_colour(str(method)), "width": 2},
                    "customdata": rows["threshold"].tolist(),
                    "hovertemplate": "At %{customdata:.0%} confidence or more:<br>%{x:.0%} answered, "
                    "%{y:.0%} wrong",
                }
            )
    return grid.figure(traces)
