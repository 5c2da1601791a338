"""The paper's Table 1 for a run, and a heatmap of language by layer."""

import streamlit as st

from depthcal.dashboard import browse, files, show, sidebar, url
from depthcal.reports import columns
from depthcal.reports.exports import Export
from depthcal.sentences import runs
from depthcal.sentences.words import layer_name

show.title(
    "Overview", "How often the model is right in each language, and how far its confidence can be trusted."
)
picked = sidebar.pick(layer=True, bins=True, fitting=True)
run, pictures = picked.run, picked.pictures
picked.show_health()

show.section(
    layer_name(picked.layer, run.layer_numbers),
    "In percent, with 95% intervals. Group rows are unweighted means. Hover over a heading for its meaning.",
)
if picked.layer != run.layer_numbers[-1]:
    picked.show_lens()
as_printed = bool({"sw", "yo"} & set(run.languages)) and url.choice(
    "Script groups",
    "scripts",
    {False: "By true script", True: "As in the paper"},
    label_visibility="collapsed",
    help="The paper counts Swahili and Yoruba as non-Latin, though both are written in Latin script.",
)
show.text(runs.language_gap(pictures.scores.language_gap(picked.layer)))
summary = pictures.scores.summary(picked.layer, picked.bins, paper_scripts=as_printed)
show.table(summary, columns.SUMMARY, "overview", marked="group")

if run.layers > 1:
    show.section(
        "Language by layer",
        "Click a cell for its questions. A low ECE means little where the layer only guesses: check its "
        "accuracy.",
    )
    titles = {key: column.title for key, column in columns.METRICS.items()}
    metric = url.buttons("Metric", "metric", titles, label_visibility="collapsed")
    clicked = show.chart(pictures.figures.heatmap(metric, picked.bins), "heatmap", clickable=True)
    picked.show_lens()
    cell = browse.clicked_cell(clicked, "cell", 2)
    if cell and cell[0] in run.languages and int(cell[1]) in run.layer_numbers:
        browse.drill_down(pictures, cell[0], int(cell[1]), picked.bins)

show.section(
    "Take it away",
    f"The run as the sidebar says, through the {run.lens} lens, with what it takes to repeat it.",
)
with st.container(horizontal=True):
    files.export_button("HTML report", "report.html", run, Export(format="html", fitting=picked.fitting))
    files.export_button("ACL paper (LaTeX)", "paper.zip", run, Export(format="latex", fitting=picked.fitting))
    files.export_button("CSV", f"{run.id}.csv", run, Export(format="csv", fitting=picked.fitting))
    files.export_button("Parquet", f"{run.id}.parquet", run, Export(format="parquet", fitting=picked.fitting))
