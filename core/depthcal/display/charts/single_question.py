"""Charts of one question through the layers, and of how many answers flip."""

import pandas as pd
import plotly.graph_objects as go

from depthcal.display.charts import player, theme
from depthcal.display.charts.layers import colour_scale
from depthcal.display.charts.theme import Spec


def _lines(path: pd.DataFrame) -> list[Spec]:
    """Return a line per option, thicker for the right one."""
    traces = []
    for index, (letter, rows) in enumerate(path.groupby("option", sort=False)):
        gold, text = bool(rows["is_gold"].iloc[0]), rows["text"].iloc[0]
        name = f"{letter}. {theme.plain(text, 26)}" if text else theme.plain(str(letter), 26)
        traces.append(
            {
                "type": "scatter",
                "x": rows["layer"].tolist(),
                "y": rows["probability"].round(4).tolist(),
                "name": f"{name} ✓" if gold else name,
                "mode": "lines+markers",
                "line": {"color": theme.option_colour(index), "width": 4 if gold else 2, "simplify": False},
                "marker": {"size": 7 if gold else 4},
                "customdata": [theme.plain(token) for token in rows["top_token"]],
                "hovertemplate": "%{y:.1%} at layer %{x}<br>top token: %{customdata}",
            }
        )
    return traces


def _up_to(traces: list[Spec], count: int) -> list[Spec]:
    """Return the lines cut to their first `count` layers, with the likeliest option labelled at the end."""
    leader = max(traces, key=lambda trace: trace["y"][count - 1])
    label = {
        "mode": "lines+markers+text",
        "text": [""] * (count - 1) + [f"{leader['name'].partition('.')[0]} {leader['y'][count - 1]:.0%}"],
        "textposition": "top left" if count > 2 else "top right",
    }
    # A line ends with its y values, so a frame need not repeat the x values.
    return [
        {"y": trace["y"][:count]} | (label if trace is leader else {"mode": "lines+markers"})
        for trace in traces
    ]


def option_paths(
    path: pd.DataFrame, *, marked: int | None = None, guessing: int = 0, animated: bool = False
) -> go.Figure:
    """Plot each option's probability by layer, as in the paper's Figure 1.

    The layers up to `guessing` are labelled as no better than chance, however sure they look.
    """
    first, last = int(path["layer"].min()), int(path["layer"].max())
    layout: Spec = {
        "xaxis": {"title": {"text": "Layer"}, "range": [first - 0.4, last + 0.4], "zeroline": False},
        "yaxis": theme.percent("Probability", range=[-0.02, 1.1], **theme.HALVES),
        "margin": theme.margins(62),
    }
    if marked is not None:
        band = {"x0": marked - 0.4, "x1": marked + 0.4, "y0": 0, "y1": 1, "yref": "paper"}
        layout["shapes"] = [
            band
            | {
                "type": "rect",
                "fillcolor": theme.translucent(theme.SKY, 0.25),
                "line": {"width": 0},
                "layer": "below",
            }
        ]
    if guessing:
        span = {"x0": first - 0.4, "x1": guessing + 0.5, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
        look = {"type": "rect", "fillcolor": theme.translucent(theme.GREY, 0.09), "line": {"width": 0}}
        layout["shapes"] = [*layout.get("shapes", []), span | look]
        note = {"text": "no better than chance", "showarrow": False, "font": {"size": 11}}
        layout["annotations"] = [note | {"x": first, "xanchor": "left", "y": 1.07}]
        layout["yaxis"]["range"] = [-0.02, 1.12]
    traces = _lines(path)
    if not animated:
        return theme.figure(traces, 390, **layout)
    layers = traces[0]["x"]
    frames = {layer: {"data": _up_to(traces, count)} for count, layer in enumerate(layers, 1)}
    return player.playable(theme.figure(traces, 370, **layout), frames, last)


def flip_counts(table: pd.DataFrame) -> go.Figure:
    """Plot per layer the answers that the last layer lost and won against it, and those lost by luck."""
    layers = table["layer"].tolist()
    bars = [
        {"type": "bar", "x": layers, "y": table[key].tolist(), "name": name, "marker": {"color": colour}}
        for key, name, colour in (
            ("lost", "Lost by the last", theme.ORANGE),
            ("lost_by_luck", "Lost by luck alone", theme.GREY),
            ("won", "Won by the last", theme.BLUE),
        )
    ]
    axes = {
        "xaxis": {"title": {"text": "Layer"}, "type": "category"},
        "yaxis": {"title": {"text": "Questions"}},
    }
    return theme.figure(bars, 300, **axes)


def token_heatmap(grid: pd.DataFrame) -> go.Figure:
    """Plot the probability that each layer gives each token of a short answer."""
    cells = grid.pivot(index="position", columns="layer", values="probability")
    tokens = [theme.plain(token) for token in grid.drop_duplicates("position")["token"]]
    trace = {
        "type": "heatmap",
        "z": cells.to_numpy().tolist(),
        "x": cells.columns.tolist(),
        "xgap": 1,
        "ygap": 2,
        "hovertemplate": "%{z:.1%} at layer %{x}<extra></extra>",
    }
    return theme.figure(
        [trace | colour_scale(0, 1, signed=False)],
        max(190, 100 + 26 * len(tokens)),
        xaxis={"title": {"text": "Layer"}},
        yaxis={
            "tickvals": list(range(len(tokens))),
            "ticktext": tokens,
            "autorange": "reversed",
            "showgrid": False,
            "zeroline": False,
        },
    )
