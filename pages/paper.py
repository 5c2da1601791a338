"""The paper's claims tested on the picked run, and its published tables."""

from dataclasses import replace

import streamlit as st

from depthcal.api import figures, methods, tables
from depthcal.api.figures import Chart
from depthcal.calibration.methods import METHODS
from depthcal.dashboard import cache, code, demo_runs, frame, job_buttons, show, sidebar, url
from depthcal.display import charts, columns, paper
from depthcal.display.method_titles import quoted
from depthcal.display.sentences import answers, claims, verdict
from depthcal.records.errors import InputError
from depthcal.records.settings import Settings

show.title("Do the paper's claims hold on this run?")
picked = sidebar.pick(fitting=True)
run = picked.run
found = picked.fit()
tested_here = methods.tested_claims(run)
picked.answer(answers.claims(tested_here))
picked.show_caveats(found)
picked.show_health()
RECIPES = {
    "The literal recipe": Settings(preset="paper", lens="raw", readout="vocabulary"),
    "The paper's formula": Settings(lens="raw"),
    "With the norm restored": Settings(lens="normed"),
}


def three_ways() -> None:
    """Show each claim beside the published figures, under each recipe that the run can give."""
    show.small(
        "The literal recipe reads each layer without the final norm, takes the top token of the whole "
        "vocabulary, and picks the layer with the lowest ECE. The other two read the option letters, and "
        "admit only layers that know something."
    )
    tested = {}
    for name, recipe in RECIPES.items():
        try:
            filtered = replace(recipe, languages=run.settings.languages, subjects=run.settings.subjects)
            other = cache.opened(run.info, filtered).loaded()
        except InputError as error:
            show.small(f"{name}: {error.message}")
            continue
        with st.spinner(f"Testing the claims: {name.lower()}"):
            tested[name] = methods.tested_claims(other)
        if pick := methods.verdict(other).guessing_pick:
            show.note(f"{name}: {verdict.guessing_pick(pick)}", kind="warning")
        if waiting := [method for method in methods.waiting_for_job(other) if METHODS[method].in_paper]:
            show.small(f"{name} leaves out {quoted(*waiting)}, which have yet to be computed.")
            job_buttons.offer(f"Compute them: {name.lower()}", other)
    table = claims.side_by_side(tested, paper.in_brief())
    show.table(table, [columns.text(key, key) for key in table], "claims-three-ways")


def published_figures() -> None:
    """Draw one of the paper's tables, and the commands that repeat it."""
    show.small("These are the paper's numbers as printed, in percent. None was measured by depthcal.")
    published = cache.memo(paper.published)
    left, right = st.columns([3, 2])
    with left:
        number = url.choice("Table", "table", paper.titles(published))
    rows = published[published["table"] == number]
    with right:
        offered = {key: column.title for key, column in columns.METRICS.items() if key in set(rows["metric"])}
        metric = url.buttons("Metric", "metric", offered)
    shown = paper.arranged(rows[rows["metric"] == metric])
    bars = charts.grouped_bars(shown, "row", "series", f"{offered[metric]}, as published")
    show.chart(Chart(bars, rows.drop(columns="value")), f"published-table-{number}")
    wide = shown.pivot_table(index="row", columns="series", values="percent", sort=False)
    series = [columns.Column(str(name), str(name), kind="decimal") for name in wide.columns]
    show.bare_table(wide.reset_index(), [columns.text("row", ""), *series])
    show.small(
        "The paper's script groups count Swahili and Yoruba as non-Latin. It does not say how it bins its "
        "ECE, and some rows cannot come from the usual ECE, which never exceeds the square root of the Brier "
        "score. So expect yours to differ."
    )

    show.section(
        "Repeat this table",
        "On a GPU. The paper names exact models only for Tables 7 to 10, so the others assume the same ones.",
    )
    show.folded("The commands", code=["\n".join(paper.commands(rows))])


def claim_by_claim() -> None:
    """Draw the paper's picture of this run, and each claim's result."""
    if run.layers > 1:
        show.chart(figures.one_lens(run), "paper-lens")
    held_out = "one split" if run.fitting.folds == 1 else "five folds"
    show.section(
        "Claim by claim", f"Through the {run.lens} lens, under the {run.fitting.rule} rule and {held_out}."
    )
    show.table(claims.table(tested_here), columns.CLAIMS, "claims")
    code.show_command(run, "claims")


@frame.fragment
def one_view() -> None:
    """Show one of the views at a time."""
    views = {"claims": ("On this run", claim_by_claim)}
    if run.data.has_options and run.layers > 1 and not run.info.imported:
        views["ways"] = ("Read in three ways", three_ways)
    show.tabs("View", "view", views | {"published": ("As published", published_figures)})


if run.layers > 1 and {"raw", "normed"} <= set(tables.possible_lenses(run)):
    explained = (
        "The paper reads each layer without the model's final norm. This is the raw lens. Unlike the "
        "paper's whole recipe, it still admits only the layers that know the answer."
    )
    url.switch("Read the layers with the paper's formula", {"lens": "raw"}, help=explained)
one_view()
show.small(f"The paper is {paper.CITATION}. Its models have 7 to 9 billion parameters.")
demo_runs.offer_others(picked.info)
