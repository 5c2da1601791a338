"""The paper's Figures 2 to 9: calibration against depth and against entropy."""

from depthcal import charts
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

axes = {"layer": "Against depth"} | ({"entropy": "Against entropy"} if data.entropy is not None else {})
x = url.buttons("Horizontal axis", "x", axes, label_visibility="collapsed")
if x == "entropy":
    show.small(
        "Each point is a layer, placed by its mean entropy over the vocabulary. The large point is the "
        "last layer."
    )
number = data.layer_numbers[view.layer]
figure = charts.layer_curves(
    table, ["ece", "accuracy", "brier", "auroc"], x, chance=chance_level(data), marked=number
)
show.chart(figure, table, "layers")
if data.same_answer:
    show.small("The answer is the same at every layer, which only re-scores it. So accuracy is flat.")

show.section(f"Layer {number}", "In percent; entropy in bits.")
show.table(table[table["layer"] == number], columns.BY_LAYER, "layer")
