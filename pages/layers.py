"""The paper's Figures 2 to 9: calibration against depth and against entropy."""

import streamlit as st

from depthcal import charts
from depthcal.analysis import scores
from depthcal.methods.selection import chance_level
from depthcal.reports import columns
from depthcal.ui import scene, show, url

show.title(
    "Layers",
    "Calibration at every depth. Read it beside accuracy: a layer that only guesses can have a low ECE.",
)
view = scene.pick()
view.need_layers()
view.health()
data, table = view.data, view.by_layer()

x, by = "layer", "language"
with st.container(horizontal=True):
    if data.entropy is not None:
        axes = {"layer": "Against depth", "entropy": "Against entropy"}
        x = url.buttons("Horizontal axis", "x", axes, label_visibility="collapsed")
    if len(data.languages) > charts.MOST_LINES:
        lines = {"group": "Groups of languages", "language": "Each language"}
        by = url.buttons("Lines", "lines", lines, label_visibility="collapsed")
if x == "entropy":
    show.small(
        "Each point is a layer, placed by its mean entropy over the vocabulary. The large point is the "
        "last layer."
    )
number = data.layer_numbers[view.layer]
drawn = scores.by_group(table) if by == "group" else table
metrics = ["ece", "accuracy", "brier", "auroc"]
figure = charts.layer_curves(drawn, metrics, x, by=by, chance=chance_level(data), marked=number)
show.chart(figure, drawn, "layers")
if data.same_answer:
    show.small("The answer is the same at every layer, which only re-scores it. So accuracy is flat.")

show.section(f"Layer {number}", "In percent; entropy in bits.")
show.table(table[table["layer"] == number], columns.BY_LAYER, "layer")
