"""Colours and layout. The colours are colour-blind safe, and work on light and dark backgrounds."""

import zlib
from html import escape
from typing import Any

import plotly.graph_objects as go

Spec = dict[str, Any]  # a trace, an axis or a layout, as Plotly takes it

# Okabe and Ito's palette, with violet and grey for its yellow and black.
BLUE, ORANGE, GREEN, RED = "#2585CF", "#E69F00", "#009E73", "#D55E00"
SKY, PINK, VIOLET, GREY = "#56B4E9", "#CC79A7", "#8566D6", "#8A919C"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PINK, VIOLET, GREY)
DASHES = ("solid", "dash", "dot", "dashdot")
FAINT = "rgba(138,145,156,0.55)"
ZERO_LINE: Spec = {"zeroline": True, "zerolinewidth": 2, "zerolinecolor": FAINT}
HALVES: Spec = {"tickvals": [0, 0.5, 1], "ticktext": ["0", "50%", "100%"]}
CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "zoom2d", "resetScale2d"]],
    "toImageButtonOptions": {"format": "svg", "filename": "depthcal"},
}
_LANGUAGES = (
    "en", "de", "sw", "zh", "fr", "ar", "id", "hi", "ja", "es", "bn", "it", "ko", "pt", "yo", "ru",
    "th", "tr", "vi", "he", "nl", "pl", "da", "fi", "hu", "km", "ms", "no", "sv", "zh-HK", "zh-TW", "uk",
)  # fmt: skip


def language_style(code: str) -> tuple[str, str]:
    """Return a language's colour and dash, which are the same in every chart."""
    place = _LANGUAGES.index(code) if code in _LANGUAGES else zlib.crc32(code.encode())
    return PALETTE[place % len(PALETTE)], DASHES[place // len(PALETTE) % len(DASHES)]


def option_colour(index: int) -> str:
    """Return the colour of the option, run or series with this index."""
    return PALETTE[index % len(PALETTE)]


def plain(text: str, length: int = 60) -> str:
    """Shorten and escape a user's text for a label, in which Plotly would otherwise read tags."""
    text = " ".join(text.split()) or repr(text)
    return escape(text if len(text) <= length else text[: length - 1] + "…", quote=False)


def translucent(colour: str, opacity: float) -> str:
    """Return a hex colour as rgba, with this opacity."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def percent(title: str = "", **settings: Any) -> Spec:
    """Return an axis that shows rates in percent."""
    return {"title": {"text": title}, "tickformat": ".0%", "hoverformat": ".1%"} | settings


def figure(traces: list[Spec], height: int, **layout: Any) -> go.Figure:
    """Return a figure from plain dicts, without validation, which takes longer than all the analysis."""
    base = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 34, "b": 10},
        "font": {"size": 13},
        "legend": {"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0},
        "hovermode": "closest",
    }
    for name, axis in layout.items():
        if name.startswith(("xaxis", "yaxis")):
            axis.setdefault("automargin", True)
    return go.Figure({"data": traces, "layout": base | layout}, _validate=False)


def words_of(chart: go.Figure) -> str:
    """Return a text that holds every title and legend entry of a figure."""
    layout = {name: part for name, part in chart.layout.to_plotly_json().items() if name != "template"}
    return str([layout, *(trace.name for trace in chart.data)])
