"""Bars and lines in plain HTML, which a browser shows without loading a chart library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from markupsafe import Markup

from depthcal.display import markup

MOST_ROWS = 10
# The charts' palette. Their package cannot be imported without pandas.
GREEN, RED, BLUE, ORANGE = "#009E73", "#D55E00", "#2585CF", "#E69F00"
VIOLET, PINK, GREY = "#8566D6", "#CC79A7", "#8A919C"


@dataclass(frozen=True, slots=True, kw_only=True)
class Bar:
    """A value with its 95% interval, and perhaps a mark that it is held against."""

    label: str
    value: float
    low: float
    high: float
    colour: str
    remark: str
    tooltip: str
    mark: float | None = None


def bars(rows: Sequence[Bar], caption: str) -> Markup:
    """Draw a bar for each row, on a scale from 0 to at least 1."""
    end = max(1, *(row.high for row in rows))
    return markup.render("story/bars.html", rows=rows, caption=caption, end=end)


@dataclass(frozen=True, slots=True)
class Line:
    """Values from 0 to 1, one for each layer."""

    label: str
    values: Sequence[float]
    colour: str
    width: float = 3


def lines(
    drawn: Sequence[Line], layers: Sequence[int], shaded: tuple[int, str], marks: Mapping[int, str]
) -> Markup:
    """Draw lines over two or more layers. `shaded` labels those up to one, and `marks` single ones.

    The lines are an image that stretches, since Streamlit takes SVG out of HTML.
    """
    place = {layer: index / (len(layers) - 1) for index, layer in enumerate(layers)}
    svg = markup.render("story/lines.svg", lines=drawn, places=list(place.values()))
    return markup.render(
        "story/lines.html",
        image=quote(svg),
        description=f"By layer: {', '.join(line.label for line in drawn)}",
        layers=layers,
        shaded=place.get(shaded[0], 0),
        shaded_label=shaded[1],
        marks={place[layer]: label for layer, label in marks.items()},
    )
