"""Confidence beside accuracy in each language, the paper's Table 1, and a heatmap by layer."""

from dataclasses import replace

import streamlit as st

from depthcal.api import figures, tables
from depthcal.api.exports import disclosure
from depthcal.api.exports.settings import Export
from depthcal.dashboard import browse, code, downloads, frame, show, sidebar, url
from depthcal.display import columns
from depthcal.display.sentences import runs
from depthcal.display.sentences.words import layer_name

show.title("How far can it be trusted in each language?")
picked = sidebar.pick(bins=True, fitting=True)
run, pictures, last = picked.run, picked.pictures, picked.run.layer_numbers[-1]
picked.answer(runs.language_gap(tables.language_gap(run)))
picked.show_health()
show.chart(figures.languages(run), "language-gap")


@frame.fragment
def heatmap() -> None:
    """Draw one metric by language and layer. A click opens a cell's questions."""
    show.section("Through the layers")
    titles = {key: column.title for key, column in columns.METRICS.items()}
    metric = url.buttons("Metric", "metric", titles, label_visibility="collapsed")
    drawn = figures.heatmap(pictures, metric)
    show.chart(drawn, "heatmap", on_click=lambda cell: url.put("cell", cell[:2]))
    show.small(
        f"{titles[metric]} by language and layer. Click a cell for its questions. A layer that only guesses "
        "can look well calibrated, so check its accuracy too."
    )
    picked.show_lens()
    cell = browse.clicked("cell", 2)
    if cell and cell[0] in run.languages and int(cell[1]) in run.layer_numbers:
        browse.drill_down(pictures, cell[0], int(cell[1]), None, on_close=lambda: url.forget("cell"))


@frame.fragment
def one_layer() -> None:
    """Draw one layer's table."""
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        layer = browse.pick_layer(run.layer_numbers, last)
        if layer != last:
            url.switch("Add the intervals", {"intervals": "on"})
    has_intervals = layer == last or url.get("intervals") == "on"
    url.publish("intervals", url.get("intervals"), "")
    show.section(
        layer_name(layer, run.layer_numbers),
        f"In percent{', with 95% intervals' if has_intervals else ''}. A group's row is the mean over its "
        "languages.",
    )
    as_printed = bool({"sw", "yo"} & set(run.languages)) and url.choice(
        "Script groups",
        "scripts",
        {False: "By true script", True: "As in the paper"},
        label_visibility="collapsed",
        help="The paper counts Swahili and Yoruba as non-Latin, though both are written in Latin script.",
    )
    summarise = tables.summary if has_intervals else tables.plain_summary
    summary = summarise(pictures, layer, paper_scripts=as_printed)
    show.table(summary, columns.SUMMARY, "overview", marked="group")
    if (orders := tables.order_dependence(run, layer)) is not None:
        show.section(
            "How often does the order of the options decide?",
            "Each question was asked with its options in several orders. In percent.",
        )
        show.table(orders, columns.ORDERS, "orders")
    code.show_table(pictures, "languages", layer=layer)


one_layer()
if run.layers > 1:
    heatmap()

show.section(
    "Take it away",
    f"The run as the sidebar says, through the {run.lens} lens, with what it takes to repeat it.",
)
TEXT = {"usual": None, "all": True, "none": False}
kinds = {"usual": "In tables", "all": "In tables and reports", "none": "Nowhere"}
if disclosure.is_published(run.info):
    kinds = {"usual": "In tables and reports", "none": "Nowhere"}
export = Export(format="html", text=TEXT[url.choice("The questions' text", "text", kinds)])
with st.container(horizontal=True):
    downloads.export_button("HTML report", "report.html", run, export)
    downloads.export_button("ACL paper (LaTeX)", "paper.zip", run, replace(export, format="latex"))
    downloads.export_button("CSV", f"{run.id}.csv", run, replace(export, format="csv"))
    downloads.export_button("Parquet", f"{run.id}.parquet", run, replace(export, format="parquet"))
