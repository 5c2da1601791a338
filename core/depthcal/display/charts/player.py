"""A slider and a play button inside a figure, which move through the layers in the browser alone."""

from collections.abc import Mapping

import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.theme import Spec

_ROOM = 75  # pixels, below the horizontal axis
_PLAY_TIME = 6000  # milliseconds


def _animation(duration: int) -> Spec:
    """Return Plotly's options for showing each frame for `duration` milliseconds."""
    return {
        "mode": "immediate",
        "frame": {"duration": duration, "redraw": True},
        "transition": {"duration": 0},
    }


def with_frames(figure: go.Figure, frames: list[Spec]) -> go.Figure:
    """Attach frames without Plotly's validation, which takes many times longer than computing them."""
    figure._frame_objs = [go.Frame(frame, _validate=False) for frame in frames]
    return figure


def playable(figure: go.Figure, frames: Mapping[int, Spec], shown: int) -> go.Figure:
    """Return the figure with a frame per layer, a slider and a play button. It starts at layer `shown`."""
    spec = figure.to_dict()
    layout = spec["layout"]
    steps = [
        {"label": str(layer), "method": "animate", "args": [[str(layer)], _animation(0)]} for layer in frames
    ]
    below = {"y": 0, "yanchor": "top", "x": 0, "xanchor": "left"}
    slider = below | {
        "steps": steps,
        "active": list(frames).index(shown),
        "pad": {"t": 48, "l": 56},
        "currentvalue": {"prefix": "Layer ", "xanchor": "right", "offset": 2},
        "transition": {"duration": 0},
        "bgcolor": theme.SKY,
        "activebgcolor": theme.BLUE,
        "borderwidth": 0,
        "tickcolor": theme.FAINT,
    }
    play = {"label": "▶", "method": "animate", "args": [None, _animation(max(60, _PLAY_TIME // len(frames)))]}
    button = below | {
        "type": "buttons",
        "buttons": [play],
        "showactive": False,
        "pad": {"t": 62},
        "bgcolor": "#DCEBF7",
        "borderwidth": 0,
        "font": {"color": "#111", "size": 16},
    }
    layout |= {"sliders": [slider], "updatemenus": [button], "height": layout["height"] + _ROOM}
    layout["margin"] = layout["margin"] | {"b": _ROOM + 55}
    animated = go.Figure(spec, _validate=False)
    return with_frames(animated, [frame | {"name": str(layer)} for layer, frame in frames.items()])
