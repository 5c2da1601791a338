"""The paper's Table 1 for a run, and a heatmap of language by layer."""

from functools import partial
from pathlib import Path

import streamlit as st

from depthcal import charts, exports
from depthcal.analysis import scores
from depthcal.reports import columns, sentences
from depthcal.reports.study import Study
from depthcal.ui import browse, files, scene, show, url
from depthcal.ui import data as cache

show.title(
    "Overview", "How often the model is right in each language, and how far its confidence can be trusted."
)
view = scene.pick()
data = view.data
view.health()

show.section(
    scores.layer_name(data, view.layer),
    "In percent, with 95% intervals. Group rows are unweighted means. Hover over a heading for its meaning.",
)
as_printed = bool({"sw", "yo"} & set(data.languages)) and url.choice(
    "Script groups",
    "scripts",
    {False: "By true script", True: "As in the paper"},
    label_visibility="collapsed",
    help="The paper counts Swahili and Yoruba as non-Latin, though both are written in Latin script.",
)
summary = view.summary(view.layer, paper_scripts=as_printed)
show.text(sentences.language_gap(summary))
show.table(summary, columns.SUMMARY, "overview", marked="group")

if data.layers > 1:
    show.section(
        "Language by layer",
        "Click a cell for its questions. A low ECE means little where the layer only guesses: check "
        "its accuracy.",
    )
    metric = url.buttons(
        "Metric",
        "metric",
        {key: column.title for key, column in columns.METRICS.items()},
        label_visibility="collapsed",
    )
    table = view.by_layer()
    cell = browse.clicked_cell(
        show.chart(charts.heatmap(table, metric), table, "heatmap", clickable=True), "cell", 2
    )
    if cell and cell[0] in data.slices and int(cell[1]) in data.layer_numbers:
        browse.drill_down(view, cell[0], data.index_of(int(cell[1])))

show.section("Take it away", "The whole run, under the picked read-out, with what it takes to repeat it.")
store = cache.store()


def write(kind: str, path: Path) -> None:
    exports.write([Study(store, view.info, data.view)], kind, path)


with st.container(horizontal=True):
    files.download("HTML report", "report.html", partial(write, "html"))
    files.download("ACL paper (LaTeX)", "paper.zip", partial(write, "latex"))
    files.download("CSV", f"{view.info.run}.csv", partial(write, "csv"))
    files.download("Parquet", f"{view.info.run}.parquet", partial(write, "parquet"))
