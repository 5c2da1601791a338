"""The story of a run in three pictures. Every sentence is computed, and no method is fitted for it."""

import streamlit as st

from depthcal.analysis.gaps import language_gap
from depthcal.api import opening
from depthcal.api.figures import Chart
from depthcal.dashboard import browse, cache, demo_runs, show, sidebar
from depthcal.display import charts
from depthcal.display.sentences import runs, verdict
from depthcal.records import languages

show.title(
    "Does the model know when it is right?",
    "A calibrated model that says “90% sure” is right nine times in ten. A model works out its answer in a "
    "stack of layers, and a paper found that outside English a middle one can be better calibrated than the "
    "last.",
)
picked = sidebar.pick(fitting=True)

trust = cache.first_picture(picked.info, picked.view)
picked.answer(runs.language_gap(language_gap(trust.table)))
show.chart(trust, "language-gap")
run, pictures = picked.run, picked.pictures
picked.show_health()
literal = run.scores.as_the_paper_reads()

if run.layers > 1:
    show.section("Where does the answer form, and is a middle layer better calibrated?")
    if not run.same_answer:
        show.text(
            runs.where_it_knows(pictures.scores.mean_by_layer(), pictures.scores.able_layers(), pictures.lens)
        )
    best = literal.best_calibrated_layer()
    show.text(runs.best_calibrated(literal.mean_by_layer(), best, str(literal.viewed.view.lens)))
    show.chart(run.figures.lenses([pictures.lens, "raw", "normed"]), "lenses")
    if best is not None and (scale := opening.scale(literal)) is not None:
        show.text(runs.scale(scale, best))
    picked.show_lens()

show.section("What does looking inside gain over a plain temperature?")
if found := opening.headline(run.methods(picked.fitting)):
    show.text(verdict.layers(found.verdict))
    show.text(verdict.advice(found.verdict))
    show.chart(Chart(charts.forest(found.rows), found.rows), "methods")
    picked.show_caveats(found)
elif st.button("Compare the methods on this run", type="primary", icon=":material/play_arrow:"):
    picked.methods()
    if run.layers > 1:
        opening.keep_scale(literal)
    st.rerun()

demo_runs.side_by_side(picked.info)

if case := pictures.questions.featured_flip():
    layer = pictures.scores.middle_layer()
    (right, sureness), (final, final_sureness) = case.choice(layer), case.choice()
    show.section("One answer that it had, and lost")
    show.text(
        f"Asked in {languages.name(case.item.question.language)}, layer {layer} is {sureness:.0%} sure of "
        f"the right answer, {right}. The last layer says {final or 'no option at all'}, "
        f"{final_sureness:.0%} sure."
    )
    browse.detail(pictures, case, layer, "flip")
    flips = pictures.flips()
    show.note(
        f"How typical is that? {runs.flips_lost(flips, layer)} {runs.flips_in_perspective(flips, layer)}"
    )

picked.show_code(run, "metrics", "metrics()")
with st.container(horizontal=True):
    st.page_link("pages/learn.py", label="New to calibration? Play the game", icon=":material/school:")
    st.page_link("pages/methods.py", label="Look at the methods", icon=":material/tune:")
    st.page_link("pages/paper.py", label="Test the paper's claims", icon=":material/article:")
