"""One reliability diagram: the last layer's, with any earlier layer's beside it."""

import streamlit as st

from depthcal.analysis.scores import ALL
from depthcal.api import figures, tables
from depthcal.api.viewed import ViewedRun
from depthcal.dashboard import browse, code, frame, show, sidebar, url
from depthcal.dashboard.picked import pick_language
from depthcal.display.sentences import reliability
from depthcal.display.sentences.words import layer_name, named

EACH = "each"

show.title("When it says 80%, is it right 80% of the time?")
picked = sidebar.pick()
pictures, last = picked.pictures, picked.run.layer_numbers[-1]
several = len(pictures.languages) > 1


def open_clicked_bin(run: ViewedRun) -> None:
    """Show the questions behind the point that was clicked, if one was."""
    numbers = {layer_name(number, run.layer_numbers): number for number in run.layer_numbers}
    cell = browse.clicked("bin", 3)
    if cell and cell[1] in numbers and cell[0] in (ALL, *run.languages):
        browse.drill_down(run, cell[0], numbers[cell[1]], int(cell[2]), on_close=lambda: url.forget("bin"))


def offer_to_play(run: ViewedRun, layer: int) -> None:
    """Draw a button that opens a window in which the layers play."""

    def draw() -> None:
        show.chart(figures.reliability(run, layer), "reliability-playing")

    if run.layers > 2 and st.button("Play the layers", icon=":material/play_arrow:"):
        frame.dialog("Every layer in turn", draw, lambda: None)


@frame.fragment
def diagram() -> None:
    """Draw the whole page, for the layer, the language and the bins that the user picks."""
    opening = st.container()
    left, right = st.columns([5, 2], gap="large")
    with right:
        layer = browse.pick_layer(pictures.layer_numbers, last)
        language = pick_language(pictures.languages, {ALL: "All, pooled", EACH: "Each, side by side"})
        run = pictures.with_settings(**sidebar.pick_bins())
    is_one = several and language not in (ALL, EACH)
    each = tables.reliability(run, (last,), pooled=False)
    final = each[each["language"] == language] if is_one else tables.reliability(run, (last,), pooled=True)
    with opening:
        picked.answer(f"{reliability.when_it_is_sure(final)}{f' in {named([language])}' if is_one else ''}.")
        picked.show_health()
    is_pooled = language == ALL or not several
    table = tables.reliability(run, tuple(dict.fromkeys([last, layer])), pooled=is_pooled)
    with left:
        drawn = figures.diagrams(run, table, language if is_one else None)
        show.chart(drawn, "reliability", on_click=lambda point: url.put("bin", point[:3]))
    with right:
        offer_to_play(run, layer)
    show.text(reliability.ece(final, final if is_one else each))
    show.small(
        "On the dotted line the model is right as often as it says. Bars through the points are 95% "
        "intervals. Click a point for the questions behind it."
    )
    if layer != last:
        picked.show_lens()
    code.show_table(run, "reliability" if is_pooled else "reliability-by-language", layer=layer)
    open_clicked_bin(run)


diagram()
