"""The story of a run in three pictures. Every sentence is computed."""

import streamlit as st

from depthcal import languages
from depthcal.dashboard import browse, show, sidebar
from depthcal.run.figures import MethodFigures
from depthcal.run.scores import Scores
from depthcal.sentences import runs

show.title(
    "Does the model know when it is right?",
    "A calibrated model that says “90% sure” is right nine times in ten. A paper found that outside "
    "English a middle layer can be better calibrated than the last. Here is what happens inside this "
    "model.",
)
picked = sidebar.pick(fitting=True)
run, pictures = picked.run, picked.pictures

show.section("How far can it be trusted in each language?")
show.text(runs.language_gap(run.scores.language_gap()))
show.chart(run.figures.languages(), "language-gap")
picked.show_health()

if run.layers > 1:
    show.section("Where does the answer form, and is a middle layer better calibrated?")
    scores = pictures.scores
    if not run.same_answer:
        show.text(runs.where_it_knows(scores.mean_by_layer(), scores.able_layers(), pictures.lens))
    show.chart(run.figures.lenses([pictures.lens, "raw", "normed"]), "lenses")
    raw = run.scores.lenses(["raw"])["raw"]
    scaled, lens = (raw, "the paper's raw lens") if isinstance(raw, Scores) else (scores, "this lens")
    if (layer := scaled.best_calibrated_layer()) is not None:
        show.text(
            f"Through {lens}, the best calibrated layer before the last is {layer}. "
            f"{runs.scale(scaled.scale(), layer)}"
        )
    picked.show_lens()

show.section("What does looking inside gain over a plain temperature?")
methods = picked.methods()
picked.show_verdict(methods)
show.chart(MethodFigures(methods).methods(), "methods")

if case := pictures.questions.featured_flip():
    layer = pictures.scores.middle_layer()
    (right, sureness), (final, final_sureness) = case.choice(layer), case.choice()
    show.section("One answer that it had, and lost")
    show.text(
        f"Asked in {languages.name(case.item.question.language)}, layer {layer} is {sureness:.0%} sure of "
        f"the right answer, {right}. The last layer says {final or 'no option at all'}, "
        f"{final_sureness:.0%} sure."
    )
    browse.detail(pictures, case, layer, "flip", animated=True)
    show.note(f"How typical is that? {runs.flip_counts(pictures.flips(), layer)}")

with st.container(horizontal=True):
    st.page_link("pages/learn.py", label="New to calibration? Play the game", icon=":material/school:")
    st.page_link("pages/methods.py", label="Compare the methods", icon=":material/tune:")
    st.page_link("pages/paper.py", label="Test the paper's claims", icon=":material/article:")
