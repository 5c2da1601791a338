"""Reliability diagrams: a layer beside the final one, pooled and per language."""

import streamlit as st

from depthcal import charts
from depthcal.analysis import scores
from depthcal.reports import columns
from depthcal.ui import browse, scene, show

show.title(
    "Reliability",
    "On the dotted line, the model is right as often as it says. Below it, the model is overconfident.",
)
view = scene.pick()
data = view.data
view.health()

layers = list(dict.fromkeys([data.layers - 1, view.middle_layer]))
series = scores.layer_series(data, layers)
key = (tuple(layers), view.n_bins, view.binning)
pooled = view.memo(("pooled", key), lambda: scores.reliability(data, series, pooled=True, **view.bins))

left, right = st.columns([3, 2], gap="large")
with left:
    clicked = show.chart(charts.reliability_diagram(pooled), pooled, "reliability", clickable=True)
with right:
    st.space("small")
    whole = pooled.drop_duplicates("series").rename(
        columns={"accuracy": "bin_accuracy", "overall_accuracy": "accuracy"}
    )
    st.html(
        columns.to_html(whole, [columns.text("series", ""), columns.ACCURACY, columns.ECE, columns.FLOOR])
    )
    show.small("Bars through the points are 95% intervals. Click a point for the questions behind it.")
    if len(data.languages) > 1:
        show.small(
            "All picked languages are pooled here, so one's overconfidence can hide another's "
            "underconfidence."
        )
    if len(layers) > 1 and view.layer == data.layers - 1:
        show.small(
            f"{scores.layer_name(data, layers[1])} is the best before the last. The "
            "Layer slider picks another."
        )
behind = st.container()

if len(data.languages) > 1:
    show.section("By language")
    each = view.memo(("each", key), lambda: scores.reliability(data, series, **view.bins))
    clicked = (
        show.chart(charts.reliability_grid(each), each, "reliability-by-language", clickable=True) or clicked
    )

cell = browse.clicked_cell(clicked, "bin", 3)
if cell and cell[1] in series and cell[0] in (scores.ALL, *data.languages):
    with behind if cell[0] == scores.ALL else st.container():
        browse.drill_down(view, cell[0], layers[list(series).index(cell[1])], int(cell[2]))
