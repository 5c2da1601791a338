"""The paper's claims tested on the picked run, and its published tables."""

from dataclasses import asdict

import pandas as pd
import streamlit as st

from depthcal import charts
from depthcal.analysis import paper
from depthcal.records import Settings
from depthcal.reports import columns
from depthcal.ui import data as cache
from depthcal.ui import lab, scene, show, url

show.title("The paper", f"{paper.CITATION}.")
view = scene.pick(layer=False, bins=False)

show.section(
    "Its claims, on this run",
    f"Our own measurements: {view.info.title}, under the guarded rule. The paper's models have 7 to 9 "
    "billion parameters.",
)
comparison = lab.comparison(view, Settings())
claims = pd.DataFrame(map(asdict, view.memo("claims", lambda: paper.claims(view.data, comparison))))
show.table(claims, [columns.text(key, key.title()) for key in claims], "claims")
view.health()

show.section(
    "Its published figures",
    "These are the paper's numbers as printed, in percent. None of them was measured by depthcal.",
)
published = cache.memo("published", paper.published)
titles = {
    int(
        number
    ): f"Table {number}: {', '.join(rows['model'].unique())} on {', '.join(rows['benchmark'].unique())}"
    + {2: ", by method", 3: ", accuracy by method"}.get(int(number), "")
    for number, rows in published.groupby("table")
}
left, right = st.columns([3, 2])
with left:
    number = url.choice("Table", "table", titles)
rows = published[published["table"] == number]
with right:
    offered = {key: column.title for key, column in columns.METRICS.items() if key in set(rows["metric"])}
    metric = url.buttons("Metric", "metric", offered)
shown = paper.arranged(rows[rows["metric"] == metric])
show.chart(
    charts.grouped_bars(shown, "row", "series", f"{offered[metric]}, as published"), None, "published-chart"
)
wide = shown.pivot_table(index="row", columns="series", values="percent", sort=False)
figures = [columns.Column(str(name), str(name), kind="decimal") for name in wide.columns]
st.html(columns.to_html(wide.reset_index(), [columns.text("row", ""), *figures]))
show.download(rows.drop(columns="value"), f"published-table-{number}")
show.small(
    "The paper's script groups count Swahili and Yoruba as non-Latin. It does not say how it bins its "
    "ECE, and some rows cannot come from the usual ECE, which never exceeds the square root of the Brier "
    "score. So expect yours to differ."
)

show.section(
    "Repeat this table",
    "On a GPU. The paper names exact models only for Tables 7 to 10, so the others assume the same ones.",
)
st.code("\n".join(paper.commands(rows)), "bash", wrap_lines=True)
