"""The paper's Figure 1: questions on which a middle layer and the last disagree."""

import streamlit as st

from depthcal.api import figures, items, tables
from depthcal.dashboard import browse, code, frame, show, sidebar, url
from depthcal.display import columns
from depthcal.display.sentences import layers

show.title("Did the model have the right answer, and lose it?")
picked = sidebar.pick()
picked.need_layers()
run = picked.pictures
if run.data.same_answer:
    show.stop("Every layer re-scores the same answer here, so nothing flips.")
counts = tables.flip_counts(run)


def flip_columns(which: str, layer: int) -> list[columns.Column]:
    """Return a list's columns. One of the two layers gave the right answer, so the other's is shown."""
    wrong = columns.text("final_answer" if which == "lost" else "answer", "Wrong answer")
    answers = [columns.text("gold", "Right answer"), wrong] if run.data.has_options else []
    return [
        *answers,
        columns.Column("confidence", f"Confidence at layer {layer}"),
        columns.Column("final_confidence", "Final confidence"),
    ]


@frame.fragment
def against_a_layer() -> None:
    """Show the answer for one layer, and its questions."""
    opening = st.container()
    left, right = st.columns(2, vertical_alignment="bottom", gap="medium")
    with left:
        layer = browse.pick_layer(
            run.layer_numbers[:-1], tables.middle_layer(run), "Compare the last with layer"
        )
    with opening:
        picked.answer(layers.flips_lost(counts, layer))
        picked.show_health()
    lists = {"any": "Any question"}
    if own := counts[counts["layer"] == layer].to_dict("records"):
        lists = {"lost": f"Lost ({own[0]['lost']:,})", "won": f"Won ({own[0]['won']:,})"} | lists
    with right:
        which = url.buttons("List", "list", lists, label_visibility="collapsed")
    if which == "any":
        browse.detail(run, browse.any_question(run), layer, "question")
    elif (listed := items.flipped(run, layer, won=which == "won")).empty:
        show.note("There is no such question at this layer. Try the other list, or another layer.")
    else:
        browse.listing(run, listed, layer, "flips", flip_columns(which, layer), folded=True)
    show.text(layers.flips_in_perspective(counts, layer))


against_a_layer()
picked.show_lens()
if len(counts):
    show.section("At every layer that beats chance")
    show.chart(figures.flip_counts(run), "flip-chart")
    with st.expander("The counts as a table"):
        show.table(counts, columns.FLIPS if run.lens == "centred" else columns.FLIPS[:-1], "flip-counts")
code.show_table(run, "flips")
