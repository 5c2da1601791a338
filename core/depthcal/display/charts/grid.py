"""Figures of several panels, and their layout on a phone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from depthcal.display.charts import theme
from depthcal.display.charts.player import with_frames
from depthcal.display.charts.theme import Spec

_PHONE_WIDTH = 330  # pixels available to a legend
_LEGEND_ROW, _LETTER, _LEGEND_MARK = 20, 6.5, 50  # pixels


def _suffix(index: int) -> str:
    """Return the suffix of a panel's axis names in Plotly: "", "2", "3" and so on."""
    return str(index + 1) if index else ""


@dataclass(frozen=True)
class _PanelLayout:
    """The positions of equal panels. `gap` is between rows, in pixels; `across` is between columns."""

    count: int
    columns: int
    panel_height: int
    gap: int
    across: float  # a share of the width

    @property
    def rows(self) -> int:
        return math.ceil(self.count / self.columns)

    @property
    def height(self) -> int:
        return self.rows * (self.panel_height + self.gap) - self.gap

    def domains(self, position: int) -> tuple[list[float], list[float]]:
        """Return a panel's horizontal and vertical extent, as shares of the figure."""
        row, column = divmod(position, self.columns)
        down = self.gap / self.height
        width, height = (1 + self.across) / self.columns - self.across, (1 + down) / self.rows - down
        left, top = column * (width + self.across), 1 - row * (height + down)
        return [left, min(1, left + width)], [max(0, top - height), top]


class Grid:
    """Equal panels in rows, each with a title."""

    def __init__(
        self, count: int, columns: int, panel_height: int, *, gap: int = 78, across: float | None = None
    ) -> None:
        self.columns = min(columns, count)
        across = across or (0.075 if self.columns < 4 else 0.045)
        self._panels = _PanelLayout(count, self.columns, panel_height, gap, across)
        self.rows, self.height = self._panels.rows, self._panels.height + gap + 40
        # Stored in the figure's `meta`, where `on_a_phone` reads it.
        self._phone: Spec = {"columns": 2 if self.columns > 2 else 1, "order": list(range(count))}
        self._phone |= {"panel_height": panel_height, "titles": None}
        self.layout: Spec = {"annotations": [], "meta": self._phone}

    def panel(self, index: int, title: str, x: Spec, y: Spec) -> dict[str, str]:
        """Add a panel, and return the keys that place a trace on it."""
        across, down = self._panels.domains(index)
        suffix = _suffix(index)
        self.layout[f"xaxis{suffix}"] = x | {"domain": across, "anchor": f"y{suffix}"}
        self.layout[f"yaxis{suffix}"] = y | {"domain": down, "anchor": f"x{suffix}"}
        corner = {"x": across[0], "y": down[1], "xref": "paper", "yref": "paper"}
        look = {"showarrow": False, "align": "left", "xanchor": "left", "yanchor": "bottom"}
        self.layout["annotations"].append({"text": title} | corner | look)
        return {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}

    def pair_on_a_phone(self, order: Sequence[int], titles: Sequence[str]) -> None:
        """On a phone, show two panels per row in this order, with `titles` in place of y-axis titles."""
        self._phone |= {"columns": 2, "order": list(order), "titles": list(titles)}

    def figure(self, traces: list[Spec], **layout: Any) -> go.Figure:
        """Return the figure of these panels and traces."""
        legend = {"orientation": "h", "y": 1, "yref": "container", "yanchor": "top", "x": 0}
        base = {"legend": legend, "margin": {"l": 10, "r": 10, "t": 70, "b": 10}}
        return theme.figure(traces, self.height, **(self.layout | base | layout))


def _legend_height(traces: Sequence[Spec], layout: Spec) -> int:
    """Estimate the legend's height on a phone, in pixels. Every entry is as wide as the longest."""
    names = {str(trace["name"]) for trace in traces if trace.get("name") and trace.get("showlegend", True)}
    if not names or layout.get("showlegend") is False:
        return 0
    in_a_row = max(1, _PHONE_WIDTH // (max(map(len, names)) * _LETTER + _LEGEND_MARK))
    return _LEGEND_ROW * math.ceil(len(names) / in_a_row)


def _axis_title(axes: Sequence[Spec]) -> str:
    return next(filter(None, (axis.get("title", {}).get("text") for axis in axes)), "")


def _restack(layout: Spec, phone: Spec, gap: int) -> int:
    """Move the panels into fewer columns, and return the height that they take."""
    order, columns = phone["order"], phone["columns"]
    panel_height = phone["panel_height"] if columns == 1 else 130
    places = _PanelLayout(len(order), columns, panel_height, gap, across=0.17)
    xs, ys = ([layout[f"{side}axis{_suffix(index)}"] for index in order] for side in "xy")
    x_title, y_title = _axis_title(xs), "" if phone["titles"] else _axis_title(ys)
    for position, (index, x, y) in enumerate(zip(order, xs, ys, strict=True)):
        x["domain"], y["domain"] = places.domains(position)
        y["showticklabels"] = True
        if columns > 1:
            x["title"] = {"text": x_title if position >= len(order) - columns else ""}
            y["title"] = {"text": "" if position % columns else y_title}
        title = layout["annotations"][index]
        title |= {"x": x["domain"][0], "y": y["domain"][1], "font": {"size": 11}}
        if phone["titles"]:
            title["text"] = phone["titles"][position]
    return places.height


def on_a_phone(figure: go.Figure) -> go.Figure:
    """Return the figure for a narrow screen, with fewer panels per row and room for the legend."""
    spec = figure.to_dict()
    # Without dragging, a finger on a chart scrolls the page.
    layout = spec["layout"] | {"font": {"size": 11}, "dragmode": False}
    for name in [name for name in layout if name.startswith(("xaxis", "yaxis"))]:
        layout[name]["fixedrange"] = True
    layout["margin"] |= {"l": 10, "r": 10}  # Plotly widens them just as far as it must
    legend = _legend_height(spec["data"], layout)
    if layout.get("meta"):
        title_lines = 1 + layout["annotations"][0]["text"].count("<br>")
        layout["margin"]["t"] = legend + 22 + 16 * title_lines
        panels = _restack(layout, layout["meta"], gap=68 + 16 * title_lines)
        layout["height"] = panels + layout["margin"]["t"] + max(layout["margin"]["b"], 50)
    else:
        layout["height"] += max(legend - _LEGEND_ROW, 0)
    narrow = go.Figure({"data": spec["data"], "layout": layout}, _validate=False)
    return with_frames(narrow, spec.get("frames", []))
