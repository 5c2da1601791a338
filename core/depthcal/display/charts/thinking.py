"""Charts against the budget of thought."""

import pandas as pd
import plotly.graph_objects as go

from depthcal.analysis.scores import ALL
from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.layers import MOST_LINES, colour_scale, line_style, reference_line
from depthcal.display.charts.theme import Spec
from depthcal.display.sentences.thinking import budget_name

_PANELS = {"accuracy": "Accuracy", "confidence": "Mean confidence", "ece": "ECE (lower is better)"}


def _budgets(rows: pd.DataFrame) -> list[str]:
    return [f"{budget:,}" for budget in rows["think"]]


def budget_curves(table: pd.DataFrame) -> go.Figure:
    """Plot accuracy, confidence and ECE against the budget, for each language and for their mean."""
    lines = dict(list(table.groupby("language", sort=False)))
    mean, grid, traces = lines.pop(ALL), Grid(len(_PANELS), len(_PANELS), 270), list[Spec]()
    if len(lines) > 1:
        lines[ALL] = mean
    x_axis = {"title": {"text": "Tokens of thought"}, "type": "category"}
    for panel, (metric, title) in enumerate(_PANELS.items()):
        # Accuracy and confidence share their scale, so that the gap between them can be seen.
        y_axis = theme.percent(rangemode="tozero") if metric == "ece" else theme.percent(range=[0, 1.03])
        place = grid.panel(panel, f"<b>{title}</b>", x_axis, y_axis)
        for index, (code, rows) in enumerate(lines.items()):
            name, colour, dash = line_style("language", str(code), index)
            line = {"color": colour, "dash": dash, "width": 1 if len(lines) > MOST_LINES + 1 else 2}
            if code == ALL:
                name, line = "Mean", {"color": theme.translucent(theme.GREY, 0.3), "width": 10}
            traces.append(
                place
                | {
                    "type": "scatter",
                    "mode": "lines" if code == ALL else "lines+markers",
                    "x": _budgets(rows),
                    "y": rows[metric].tolist(),
                }
                | {"name": name, "legendgroup": name, "showlegend": panel == 0, "line": line}
            )
    traces.append(place | reference_line(_budgets(mean), mean["floor"].tolist(), "Noise floor"))
    return grid.figure(traces)


def budget_map(grid: pd.DataFrame, *, letters: bool) -> go.Figure:
    """Plot one question's probability by budget and layer. `letters` writes the option that a cell picks."""
    cells = grid.pivot(index="think", columns="layer")
    trace = {
        "type": "heatmap",
        "z": cells["probability"].to_numpy().tolist(),
        "x": cells["probability"].columns.tolist(),
        "y": [budget_name(budget) for budget in cells.index],
        "text": cells["answer"].to_numpy().tolist(),
        "texttemplate": "%{text}" if letters else "",
        "xgap": 1,
        "ygap": 3,
        "hovertemplate": "%{y}, layer %{x}: %{z:.1%}<extra>%{text}</extra>",
    }
    colours = colour_scale(0, 1, signed=False)
    colours["colorbar"] |= theme.HALVES
    return theme.figure(
        [trace | colours],
        110 + 56 * len(cells),
        xaxis={"title": {"text": "Layer"}, "showgrid": False, "zeroline": False},
        yaxis={"type": "category", "autorange": "reversed", "showgrid": False},
    )
