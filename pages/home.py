"""The story of a run in three pictures. Every sentence is computed, and no method is fitted for it."""

import streamlit as st

from depthcal.analysis.gaps import language_gap
from depthcal.api import figures, items, methods, tables
from depthcal.api.figures import Chart
from depthcal.dashboard import browse, cache, code, demo_runs, show, sidebar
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

trust = cache.first_chart(picked.unread if picked.unread.lens in picked.info.recorded_lenses else picked.run)
picked.answer(runs.language_gap(language_gap(trust.table)))
show.chart(trust, "language-gap")
run, pictures = picked.run, picked.pictures
picked.show_health()
literal = tables.as_the_paper_reads(run)

if run.layers > 1:
    show.section("Where does the answer form, and is a middle layer better calibrated?")
    if not run.data.same_answer:
        show.text(
            runs.where_it_knows(tables.mean_by_layer(pictures), tables.able_layers(pictures), pictures.lens)
        )
    best = tables.best_calibrated_layer(literal)
    show.text(runs.best_calibrated(tables.mean_by_layer(literal), best, literal.lens))
    show.chart(figures.lenses(run, [pictures.lens, "raw", "normed"]), "lenses")
    if best is not None and (scale := tables.scale.stored(literal)) is not None:
        show.text(runs.scale(scale, best))
    picked.show_lens()

show.section("What does looking inside gain over a plain temperature?")
if found := methods.method_summary.stored(run):
    show.text(verdict.layers(found.verdict))
    show.text(verdict.advice(found.verdict))
    show.chart(Chart(charts.forest(found.rows), found.rows), "methods")
    picked.show_caveats(found)
elif st.button("Compare the methods on this run", type="primary", icon=":material/play_arrow:"):
    picked.fit()
    if run.layers > 1:
        tables.scale(literal)
    st.rerun()

demo_runs.side_by_side(picked.info)

if case := items.featured_flip(pictures):
    layer = tables.middle_layer(pictures)
    (right, sureness), (final, final_sureness) = case.choice(layer), case.choice()
    show.section("One answer that it had, and lost")
    show.text(
        f"Asked in {languages.name(case.item.question.language)}, layer {layer} is {sureness:.0%} sure of "
        f"the right answer, {right}. The last layer says {final or 'no option at all'}, "
        f"{final_sureness:.0%} sure."
    )
    browse.detail(pictures, case, layer, "flip")
    flips = tables.flip_counts(pictures)
    show.note(
        f"How typical is that? {runs.flips_lost(flips, layer)} {runs.flips_in_perspective(flips, layer)}"
    )

code.show_table(run, "languages")
with st.container(horizontal=True):
    st.page_link("pages/learn.py", label="New to calibration? Play the game", icon=":material/school:")
    st.page_link("pages/methods.py", label="Look at the methods", icon=":material/tune:")
    st.page_link("pages/paper.py", label="Test the paper's claims", icon=":material/article:")
