"""The story of a run: a flip, the language gap, and the verdict. Every sentence is computed."""

import streamlit as st

from depthcal import charts, languages
from depthcal.analysis import paper, questions
from depthcal.records import Settings
from depthcal.reports import sentences
from depthcal.ui import browse, lab, scene, show

show.title(
    "Does the model know when it is right?",
    "A calibrated model that says “90% sure” is right nine times in ten. A paper found that outside "
    "English a middle layer can be better calibrated than the last. Here is what happens inside this "
    "model.",
)
view = scene.pick(layer=False, bins=False)
data = view.data

if data.has_options and data.layers > 1:
    layer = view.middle_layer
    lost, won = view.memo(("flips", layer), lambda: questions.flips(data, layer))
    if len(lost):
        foreign = lost[lost["language"] != "en"]
        flip = (foreign if len(foreign) else lost).iloc[0]
        show.section("It had the answer, and lost it")
        show.text(
            f"Asked in {languages.name(flip['language'])}, layer {data.layer_numbers[layer]} is "
            f"{flip['confidence']:.0%} sure of the right answer, {flip['gold']}. The last layer says "
            f"{flip['final_answer'] or 'no option at all'}, {flip['final_confidence']:.0%} sure."
        )
        browse.detail(view, flip["position"], layer, "flip", animated=True)
    counts = sentences.flip_counts(data, layer, len(lost), len(won))
    show.note(f"How typical is that? {counts}" if len(lost) else counts)

show.section("The language gap")
summary = view.summary()
show.text(sentences.language_gap(summary))
show.chart(charts.confidence_against_accuracy(summary), summary, "language-gap")
view.health()

show.section("The verdict")
comparison = lab.comparison(view, Settings())
lab.verdict(comparison)
claims = view.memo("claims", lambda: paper.claims(data, comparison))
for verdict, opening in (
    (paper.HOLDS, "As in the paper"),
    (paper.FAILS, "Not so on this model"),
    (paper.UNKNOWN, "Too little data to say"),
):
    if found := [claim.claim for claim in claims if claim.verdict == verdict]:
        show.text(f"{opening}: {'; '.join(f'“{claim}”' for claim in found)}.")
with st.container(horizontal=True):
    st.page_link("pages/learn.py", label="New to calibration? Play the game", icon=":material/school:")
    st.page_link("pages/methods.py", label="Compare the methods", icon=":material/tune:")
    st.page_link("pages/paper.py", label="See the evidence for each claim", icon=":material/article:")
