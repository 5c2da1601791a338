"""Charts of accuracy and calibration by depth: per lens, with a temperature, and per attention head."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.grid import Grid
from depthcal.display.charts.layers import colour_scale, line_style, reference_line, upright
from depthcal.display.charts.theme import Spec
from depthcal.records import languages

_ROWS = {"accuracy": "Accuracy", "ece": "ECE (lower is better)"}
_UNBIASED = "Last layer without its letter bias"


def _lines(rows: pd.DataFrame, metric: str, by: str, *, in_legend: bool) -> list[Spec]:
    """Return a line per language or group, with a ring for its last layer without letter bias."""
    traces = []
    for index, (key, group) in enumerate(rows.groupby(by, sort=False)):
        name, colour, dash = line_style(by, str(key), index)
        shared = {"type": "scatter", "name": name, "legendgroup": name}
        layers, unbiased = group[~group["unbiased"]], group[group["unbiased"]]
        line = {
            "x": layers["layer"].tolist(),
            "y": layers[metric].tolist(),
            "mode": "lines",
            "line": {"color": colour, "dash": dash, "width": 1.8},
            "showlegend": in_legend,
            "hovertemplate": "%{y:.1%} at layer %{x}",
        }
        ring = {
            "x": (unbiased["layer"] + 1).tolist(),
            "y": unbiased[metric].tolist(),
            "mode": "markers",
            "marker": {"color": colour, "symbol": "circle-open", "size": 7, "line": {"width": 1.8}},
            "showlegend": False,
            "hovertemplate": f"%{{y:.1%}}<br>{_UNBIASED}",
        }
        traces += [shared | line, shared | ring] if len(unbiased) else [shared | line]
    return traces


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
            first = not (row or column)
            floor = rows[~rows["unbiased"]].groupby("layer")["floor"].mean()
            level = floor.tolist() if row else [chance] * len(floor)
            reference = reference_line(floor.index.tolist(), level, "Chance, and the noise floor")
            panel_traces = [*_lines(rows, metric, by, in_legend=first), reference | {"showlegend": first}]
            traces += [trace | place for trace in panel_traces]
            if (layer := best[lens]) is not None:
                shapes.append(upright(layer, place))
    if table["unbiased"].any():
        ring = {"color": theme.GREY, "symbol": "circle-open", "size": 7, "line": {"width": 1.8}}
        traces.append(
            {
                "type": "scatter",
                "x": [None],
                "y": [None],
                "mode": "markers",
                "marker": ring,
                "name": _UNBIASED,
            }
        )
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
