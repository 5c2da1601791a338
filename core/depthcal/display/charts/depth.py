"""Charts of accuracy and calibration by depth: per lens, with a temperature, and per attention head."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.layers import (
    GUESSING,
    colour_scale,
    legend_entry,
    line_style,
    reference_line,
    upright,
)
from depthcal.display.charts.theme import Spec
from depthcal.records import languages

_ROWS = {"accuracy": "Accuracy", "ece": "ECE (lower is better)"}
_IN_PLAIN_WORDS = {
    "accuracy": "<b>How often it is right</b>",
    "ece": "<b>How far its confidence is off</b> (ECE)",
}
_UNBIASED = "Last layer without letter bias"
_RING = {"symbol": "circle-open", "size": 7, "line": {"width": 1.8}}
_SHADE = theme.translucent(theme.GREY, 0.14)


def _panel(rows: pd.DataFrame, metric: str, by: str, chance: float, *, in_legend: bool) -> list[Spec]:
    """Return a line per language or group, with a ring for its last layer without letter bias."""
    traces, layers, unbiased = [], rows[~rows["unbiased"]], rows[rows["unbiased"]]
    colours = {}
    for index, (key, own) in enumerate(layers.groupby(by, sort=False)):
        name, colours[key], dash = line_style(by, str(key), index)
        traces.append(
            {
                "type": "scatter",
                "name": name,
                "legendgroup": name,
                "x": own["layer"].tolist(),
                "y": own[metric].round(4).tolist(),
                "mode": "lines",
                "line": {"color": colours[key], "dash": dash, "width": 1.8},
                "showlegend": in_legend,
                "hovertemplate": "%{y:.1%} at layer %{x}",
            }
        )
    floor = layers.groupby("layer")["floor"].mean()
    level = floor.tolist() if metric == "ece" else [chance] * len(floor)
    traces.append(reference_line(floor.index.tolist(), level, "By chance alone") | {"showlegend": in_legend})
    if len(unbiased):
        rings = legend_entry(_UNBIASED, _RING | {"color": unbiased[by].map(colours).tolist()})
        rings |= {"x": (unbiased["layer"] + 1).tolist(), "y": unbiased[metric].tolist()}
        traces.append(
            rings | {"showlegend": in_legend, "hovertemplate": "%{y:.1%}", "legendgroup": _UNBIASED}
        )
    return traces


def _shades(numbers: Sequence[int], informed: Sequence[int], place: Mapping[str, str]) -> list[Spec]:
    """Return a band over each stretch of layers that are not informed."""
    stretches = [list(run) for knows, run in groupby(numbers, lambda layer: layer in informed) if not knows]
    band = {"type": "rect", "fillcolor": _SHADE, "line": {"width": 0}}
    return [upright(run[0], place) | band | {"x0": run[0] - 0.5, "x1": run[-1] + 0.5} for run in stretches]


def one_lens(
    table: pd.DataFrame, lens: str, best: int | None, informed: Sequence[int], *, by: str, chance: float
) -> go.Figure:
    """Plot accuracy beside ECE through one lens, or "" for none. The arguments are as in `lens_grid`."""
    numbers = sorted(set(table["layer"].tolist()))
    grid = Grid(2, 2, 270, gap=96)
    traces, shapes, labels = [], [], []
    for panel, (metric, title) in enumerate(_IN_PLAIN_WORDS.items()):
        x = {"title": {"text": "Layer"}, "range": [numbers[0] - 0.5, numbers[-1] + 1.7], "zeroline": False}
        y = theme.percent(range=[0, max(table[metric].max(), 0.05) * 1.15])
        place = grid.panel(panel, f"{title}<br>through the {lens} lens" if lens else title, x, y)
        traces += [trace | place for trace in _panel(table, metric, by, chance, in_legend=panel == 0)]
        shapes += _shades(numbers, informed, place)
        if best is not None:
            shapes.append(upright(best, place))
            at = {"x": best, "xref": place["xaxis"], "y": 1, "yref": f"{place['yaxis']} domain"}
            look = {"showarrow": False, "xanchor": "right", "yanchor": "top"}
            labels.append(at | look | {"text": f"layer {best}"})
    if len(informed) < len(numbers):
        traces.append(legend_entry(GUESSING, {"symbol": "square", "size": 14, "color": _SHADE}))
    extra = 22 * ((table[by].nunique() + 2) // 6)
    grid.height += extra
    margin = theme.margins(78 + extra)
    return grid.figure(traces, shapes=shapes, annotations=grid.layout["annotations"] + labels, margin=margin)


def lens_grid(table: pd.DataFrame, best: Mapping[str, int | None], *, by: str, chance: float) -> go.Figure:
    """Plot accuracy above ECE, with a column per lens and a line per language or group.

    Args:
        table: By `lens`, `by` and `layer`. An `unbiased` row is the last layer without its letter bias.
        best: Each lens's best layer before the last, if one is informed.
        by: The column that tells the lines apart.
        chance: The accuracy of guessing, or 0.
    """
    lenses, last = list(best), int(table["layer"].max())
    grid = Grid(2 * len(lenses), len(lenses), 215, gap=58, across=0.025)
    traces, shapes = [], []
    for row, (metric, title) in enumerate(_ROWS.items()):
        for column, lens in enumerate(lenses):
            rows = table[table["lens"] == lens]
            x = {"title": {"text": "Layer" if row else ""}, "range": [table["layer"].min(), last + 2]}
            y = theme.percent(
                "" if column else title, range=[0, table[metric].max() * 1.05], showticklabels=not column
            )
            note = "" if best[lens] is None else f" · best: {best[lens]}"
            place = grid.panel(row * len(lenses) + column, "" if row else f"<b>{lens}</b>{note}", x, y)
            drawn = _panel(rows, metric, by, chance, in_legend=not (row or column))
            traces += [trace | place for trace in drawn]
            if (layer := best[lens]) is not None:
                shapes.append(upright(layer, place))
    if table["unbiased"].any() and lenses[0] != "centred":
        traces.append(legend_entry(_UNBIASED, _RING | {"color": theme.GREY}))
    grid.pair_on_a_phone(
        [row * len(lenses) + column for column in range(len(lenses)) for row in range(2)],
        [f"<b>{lens}</b>: {title}" for lens in lenses for title in ("accuracy", "ECE")],
    )
    extra = 22 * ((table[by].nunique() + 3) // 9)
    grid.height += 30 + extra
    return grid.figure(traces, shapes=shapes, margin={"l": 10, "r": 10, "t": 62 + extra, "b": 10})


def scale_and_information(table: pd.DataFrame) -> go.Figure:
    """Plot ECE with and without a temperature, and the parts of the saving, for layers that beat chance."""
    rows = table[table["able"] | (table["layer"] == table["layer"].max())]
    layers = rows["layer"].tolist()
    grid = Grid(2, 2, 250, gap=96)
    x = {"title": {"text": "Layer"}, "dtick": max(1, len(layers) // 10)}
    left = grid.panel(0, "<b>ECE</b>", x, theme.percent(rangemode="tozero"))
    right = grid.panel(1, "<b>Answer loss saved</b> against the last", x, theme.percent(**theme.ZERO_LINE))
    lines = [
        left
        | {"type": "scatter", "x": layers, "y": rows[key].tolist(), "name": name, "line": {"color": colour}}
        for key, name, colour in (
            ("ece", "As it stands", theme.GREY),
            ("fitted_ece", "With a temperature", theme.GREEN),
        )
    ]
    bars = [
        right
        | {"type": "bar", "x": layers, "y": rows[key].tolist(), "name": name, "marker": {"color": colour}}
        for key, name, colour in (
            ("scale", "By scale", theme.ORANGE),
            ("information", "By information", theme.BLUE),
        )
    ]
    return grid.figure([*lines, *bars], barmode="relative")


def head_map(table: pd.DataFrame, chance: float) -> go.Figure:
    """Plot how often each head attends most to the right option, a panel per language."""
    grid = Grid(table["language"].nunique(), 4, 170, gap=62)
    scale = colour_scale(chance, max(table["accuracy"].max(), chance + 0.01), signed=False)
    traces = []
    for panel, (code, rows) in enumerate(table.groupby("language", sort=False)):
        cells = rows.pivot(index="head", columns="layer", values="accuracy")
        x = {"title": {"text": "Layer" if panel // grid.columns == grid.rows - 1 else ""}, "showgrid": False}
        y = {"title": {"text": "" if panel % grid.columns else "Head"}, "showgrid": False, "zeroline": False}
        place = grid.panel(panel, f"<b>{languages.label(str(code))}</b>", x, y)
        heat = {
            "type": "heatmap",
            "z": cells.to_numpy().round(3).tolist(),
            "x": cells.columns.tolist(),
            "y": cells.index.tolist(),
            "showscale": panel == 0,
            "hovertemplate": "Layer %{x}, head %{y}: right %{z:.0%} of the time<extra></extra>",
        }
        traces.append(heat | scale | place)
    return grid.figure(traces, margin={"l": 10, "r": 10, "t": 30, "b": 10})
