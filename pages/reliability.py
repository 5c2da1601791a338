"""Reliability diagrams: any layer beside the final one, pooled and per language."""

import streamlit as st

from depthcal.analysis.scores import ALL
from depthcal.api import figures, tables
from depthcal.dashboard import browse, code, show, sidebar, url
from depthcal.display.sentences import answers
from depthcal.display.sentences.words import layer_name

show.title("When it says 80%, is it right 80% of the time?")
picked = sidebar.pick(bins=True)
run, last = picked.pictures, picked.run.layer_numbers[-1]
numbers = {layer_name(number, run.layer_numbers): number for number in run.layer_numbers}
start = next((number for number in run.layer_numbers if str(number) == url.get("layer")), None)
url.publish("layer", str(start), "None")


def open_bin(point: list[object]) -> None:
    """Open the clicked bin, and keep the redrawn charts at the layer that was clicked."""
    url.put("bin", point[:3])
    if (layer := numbers[str(point[1])]) != last:
        url.put("layer", layer)


picked.answer(answers.reliability(tables.reliability(run, (last,), pooled=True)))
picked.show_health()
left, right = st.columns([5, 2], gap="large", vertical_alignment="center")
with left:
    show.chart(figures.reliability(run, start), "reliability", on_click=open_bin)
with right:
    show.small(
        "On the dotted line the model is right as often as it says, and below it the model is overconfident. "
        "Bars through the points are 95% intervals. Click a point for the questions behind it."
    )
    if run.layers > 2:
        show.small("Drag the slider to see any layer beside the last, or press ▶ to play them all.")
    picked.show_lens()
code.show_table(run, "reliability")

if len(run.languages) > 1:
    show.section(
        "By language",
        "Above, one language's overconfidence can hide another's underconfidence. Here it cannot.",
    )
    each = figures.reliability(run, start, pooled=False)
    show.chart(each, "reliability-by-language", on_click=open_bin)
    code.show_table(run, "reliability-by-language")

cell = browse.clicked("bin", 3)
if cell and cell[1] in numbers and cell[0] in (ALL, *run.languages):
    browse.drill_down(run, cell[0], numbers[cell[1]], int(cell[2]), on_close=lambda: url.forget("bin"))
