"""Reliability diagrams: a layer beside the final one, pooled and per language."""

import streamlit as st

from depthcal.analysis.scores import ALL
from depthcal.dashboard import browse, show, sidebar
from depthcal.reports import columns
from depthcal.sentences.words import layer_name

show.title(
    "Reliability",
    "On the dotted line, the model is right as often as it says. Below it, the model is overconfident.",
)
picked = sidebar.pick(layer=True, bins=True)
run, middle = picked.pictures, picked.middle_layer
picked.show_health()

pooled = run.figures.reliability(middle, picked.bins)
left, right = st.columns([3, 2], gap="large")
with left:
    clicked = show.chart(pooled, "reliability", clickable=True)
with right:
    st.space("small")
    accuracy = columns.Column("overall_accuracy", "Accuracy")
    show.bare_table(
        pooled.table.drop_duplicates("series"),
        [columns.text("series", ""), accuracy, columns.ECE, columns.FLOOR],
    )
    show.small("Bars through the points are 95% intervals. Click a point for the questions behind it.")
    if len(run.languages) > 1:
        show.small(
            "All picked languages are pooled here, so one's overconfidence can hide another's "
            "underconfidence."
        )
    if middle != picked.layer:
        show.small(f"Layer {middle} is the best before the last. The Layer slider picks another.")
    picked.show_lens()
behind = st.container()

if len(run.languages) > 1:
    show.section("By language")
    each = run.figures.reliability(middle, picked.bins, pooled=False)
    clicked = show.chart(each, "reliability-by-language", clickable=True) or clicked

drawn = {layer_name(number, run.layer_numbers): number for number in (run.layer_numbers[-1], middle)}
cell = browse.clicked_cell(clicked, "bin", 3)
if cell and cell[1] in drawn and cell[0] in (ALL, *run.languages):
    with behind if cell[0] == ALL else st.container():
        browse.drill_down(run, cell[0], drawn[cell[1]], picked.bins, int(cell[2]))
