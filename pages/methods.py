"""The paper's Tables 2 and 3, the verdict, and closer looks."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from depthcal.analysis import studies
from depthcal.analysis.fit_context import NeedsJobError
from depthcal.analysis.scores import ALL
from depthcal.analysis.shortlist import Shortlist, shortlist
from depthcal.analysis.studies import ManualMix
from depthcal.api import lensing, method_figures, methods, stopping, transferring
from depthcal.calibration.methods import METHODS, UnavailableError
from depthcal.dashboard import cache, code, frame, job_buttons, show, sidebar, url
from depthcal.dashboard.naming import as_widget
from depthcal.dashboard.picked import pick_language
from depthcal.display import columns
from depthcal.display.method_titles import quoted, title, titles
from depthcal.display.sentences import shortlist as shortlist_sentences
from depthcal.display.sentences import stopping as stopping_sentences
from depthcal.display.sentences import verdict
from depthcal.records import languages

STRENGTHS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
MAY_CHANGE_ANSWERS = (
    "final",
    "best-layer",
    "best-last-hidden",
    "good-layers-hidden",
    "debiased",
    "stack",
    "head",
    "attention-heads",
)

show.title("Which confidence should you trust?")
picked = sidebar.pick(fitting=True)
run, found = picked.run, picked.fit()
picked.answer(verdict.advice(found.verdict))
picked.show_caveats(found)
picked.show_health()


def pick_method(names: Sequence[str]) -> str:
    """Let the user pick one of these methods but the final layer. It starts at the recommended one."""
    offered = titles(name for name in names if name != "final")
    recommended = found.verdict.recommended
    first = (
        recommended if recommended in offered and recommended != "base-rate" else "temperature-per-language"
    )
    method = url.choice("Method", "method", offered, first, menu=True, width=320)
    show.small(METHODS[method].summary)
    return method


def pick_every() -> bool:
    """Let the user ask for every method, in place of the shortlist."""
    choices = {"main": "The main ones", "all": "Every method"}
    return url.buttons("Methods", "methods", choices, label_visibility="collapsed") == "all"


def table_of_methods(
    rows: pd.DataFrame, short: Shortlist, name: str, more: Sequence[columns.Column], *, every: bool
) -> None:
    """Draw the shortlist or `every` method, and fold those that equal the final layer into one line."""
    shown = (
        rows[~rows["method"].isin(short.same_as_final)] if every else shortlist_sentences.rows(rows, short)
    )
    with st.container(gap=None):
        headings = [*(columns.METHODS if every else columns.SHORTLIST), *more]
        show.bare_table(shown, headings, marked="recommended", bold=every)
        show.download(rows, name)
    if line := shortlist_sentences.same_as_final(short):
        show.note(line, f"They are {quoted(*short.same_as_final)}." if every else "")


def accuracy_by_language() -> None:
    """Draw the paper's Table 3, for the methods that change an answer."""
    same = methods.shortlisted(run).same_as_final
    wide = methods.accuracies(run, tuple(name for name in MAY_CHANGE_ANSWERS if name not in same))
    shown = [columns.Column(name, title(name)).bare() for name in MAY_CHANGE_ANSWERS if name in wide]
    show.section("Accuracy by language", "The paper's Table 3, for the methods that may change an answer.")
    show.table(wide, [columns.LANGUAGE, *shown], "accuracy", marked="group")


def results() -> None:
    """Draw what the methods save, and their figures."""
    chart, choices = st.columns([5, 2], gap="large")
    with choices:
        every, codes = pick_every(), methods.comparison(run).data.languages
        names = {ALL: "Mean over the languages"} | {code: languages.label(code) for code in codes}
        language = url.choice("Scored in", "scored", names, menu=True, width=320) if codes[1:] else ALL
    with chart:
        show.chart(method_figures.forest(run, language, every=every), "forest")
    show.text(verdict.layers(found.verdict))
    short, rows = methods.shortlisted(run), methods.rows(run, language)
    split = columns.ACCURACY_SPLIT if run.current_view.readout == "vocabulary" else ()
    table_of_methods(rows, short, "methods", split, every=every)
    show.small(
        f"Held out, through the {run.lens} lens, in percent, with 95% intervals. The recommended method is "
        f"the simplest that no other clearly beats. {shortlist_sentences.picked_layers(short.picked)}"
    )
    summaries = {
        f"{kind.title} ({name}{', from the paper' if kind.in_paper else ''})": kind.summary
        for name, kind in METHODS.items()
    }
    show.folded("What each method does, and its id", meanings=summaries)
    if every and not run.data.same_answer and run.layers > 1:
        accuracy_by_language()
    code.show_command(run, "compare")


def before_and_after() -> None:
    """Draw reliability diagrams of one method."""
    chart, choices = st.columns([5, 2], gap="large")
    with choices:
        method, codes = pick_method(methods.available(run)), methods.comparison(run).data.languages
        language = pick_language(codes, {"each": "Each, side by side"}, codes[0])
    with chart:
        drawn = method_figures.before_and_after(run, method, None if language == "each" else language)
        show.chart(drawn, "before-after")
    code.show_table(run, "before-and-after", method=method)


def chosen_layers() -> None:
    """Show which layers the rule picks, and how steadily."""
    picked.need_layers()
    show.small(
        "How often each layer is picked as the best when the questions are resampled. A scattered row "
        "means that the pick is luck. Layers are chosen on the whole run, whatever the sidebar filters."
    )
    show.chart(method_figures.chosen_layers(run), "stability")
    shown = [
        columns.LANGUAGE,
        columns.Column("layer", "Best layer", kind="count"),
        columns.Column("share", "Picked in"),
        columns.text("good_layers", "Good layers"),
        columns.text("used_layers", "Used by the folds"),
    ]
    show.table(studies.picks(methods.chosen_layers(run)), shown, "chosen-layers")
    code.show_table(run, "chosen-layers")


def pick_mix() -> ManualMix:
    """Draw the widgets for the paper's mixes."""
    start, numbers = methods.starting_mix(run), run.layer_numbers
    first, second, third = st.columns(3)
    with first:
        best = url.slider("Best layer", "best", numbers, start.best)
    with second:
        alpha = url.slider("Alpha (contrastive)", "alpha", STRENGTHS[:-1], start.alpha)
    with third:
        beta = url.slider("Beta (steering)", "beta", STRENGTHS, start.beta)
    good = url.several("Good layers", "good", {number: str(number) for number in numbers[:-1]}, start.good)
    return ManualMix(best=best, good=tuple(good), alpha=alpha, beta=beta)


def by_hand() -> None:
    """Show the paper's mixes at settings of the user's own."""
    picked.need_layers()
    show.note(
        "Exploratory. You are choosing these settings while you look at the results, so a gain here proves "
        "nothing.",
        kind="warning",
    )
    mix = pick_mix()
    rows, unavailable = methods.by_hand(run, mix)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.table(rows, columns.METHODS[:-1], "by-hand", bold=True)
        if len(run.languages) > 1:
            show.small(
                "The table gives means over the languages. The chart pools them, which lets their errors "
                "cancel, so its ECE can be far lower."
            )
        for reason in dict.fromkeys(error.message for error in unavailable.values()):
            names = [name for name, why in unavailable.items() if why.message == reason]
            show.small(f"Not shown: {quoted(*names)}. {reason}")
        if any(isinstance(error, NeedsJobError) for error in unavailable.values()):
            label = "Compute these layers, at every alpha and beta"
            job_buttons.offer(label, run, what="hand", layer=mix.best, good=mix.good)
        elif unavailable and run.current_view.readout == "vocabulary":
            st.button(
                "Mix under the options read-out, which needs no states",
                on_click=url.put,
                args=("readout", "options"),
            )
    if drawn := titles(name for name in rows["method"] if name != "final"):
        with right:
            show.chart(
                method_figures.by_hand(run, mix, url.choice("Draw", "draw", drawn, menu=True)), "by-hand-bins"
            )
    # "," stands for no good layers, as a setting that is left out takes its default.
    code.show_table(run, "by-hand", layer=mix.best, good=mix.good or ",", alpha=mix.alpha, beta=mix.beta)


def between_runs() -> None:
    """Show the methods when they are fitted on another run of the same model."""
    infos = {info.run: info for info in cache.runs() if info.items and info.run != run.id}
    offered = {
        other: label
        for other, label in cache.labels().items()
        if other in infos and transferring.is_same_model(run.info, infos[other])
    }
    if not offered:
        show.stop("This needs a second run of the same model and kind. Measure it on another benchmark.")
    chosen = url.choice("Fitted on", "fit_run", offered, menu=True, width=420)
    other = transferring.fitted_like(run, cache.snapshot(infos[chosen]))
    with st.spinner("Fitting on the other run"):
        table = transferring.table(run, other, as_widget)
    away, judged = transferring.comparison(run, other), transferring.verdict(run, other)
    show.text(verdict.layers(judged))
    rows, every = table[table["language"] == ALL], pick_every()
    table_of_methods(rows, shortlist(away, judged), "transfer-runs", [columns.AT_HOME], every=every)
    show.small(
        f"Only the {len(away.data):,} answers to questions that the other run lacks are scored. In percent, "
        "with 95% intervals."
    )
    if any(isinstance(why, NeedsJobError) for why in away.fits.unavailable.values()):
        job_buttons.offer("Fit the other methods", run, fit_run=chosen)
    code.show_command(run, "compare", fit_run=chosen)


def between_languages() -> None:
    """Show a method fitted on one language and scored on the others."""
    if len(run.languages) < 2:
        show.stop("Transfer needs two or more languages. Pick more, or measure more.")
    method = pick_method(methods.quick(run))
    show.small(
        "The share of the final layer's answer loss that the method saves, when it is fitted on one language "
        "alone. Blue is better."
    )
    with st.spinner("Fitting on each language"):
        show.chart(method_figures.transfer(run, method), "transfer")
    code.show_table(run, "transfer", method=method)


def transfer() -> None:
    """Show whether a method carries over to other languages, or to another run."""
    views = {"languages": ("Between languages", between_languages), "runs": ("Between runs", between_runs)}
    show.tabs("Transfer", "between", views)


def labels_needed() -> None:
    """Show what more labelled questions buy."""
    usual = [name for name in ("temperature-per-language", "debiased", "stack") if name in methods.quick(run)]
    names = url.several(
        "Methods", "curves", titles(name for name in methods.quick(run) if name != "final"), usual
    )
    show.small(
        "The share of the final layer's answer loss that each method saves on held-out questions, as the "
        "number of labelled questions grows."
    )
    with st.spinner("Fitting at each size"):
        show.chart(method_figures.labels(run, tuple(names or usual)), "labels")
    code.show_table(run, "labels", method=tuple(names or usual))


def stop_early() -> None:
    """Show how good the model would be if it ended at each layer."""
    picked.need_layers()
    if reason := lensing.why_it_cannot_stop(run.info):
        show.stop(reason)
    with st.spinner("Fitting at each layer"):
        drawn = method_figures.stop_early(run)
    show.text(stopping_sentences.curve(drawn.table))
    show.chart(drawn, "stop-early")
    show.small(
        "Each point is the best of a few methods, fitted as if the model ended there and scored on held-out "
        "questions. Its bar is the 95% interval of its distance to the whole model. A layer that you pick "
        "by eye proves nothing. The command `depthcal export --format calibrator --max-layer auto` picks "
        "one, and tests it on other questions."
    )
    if (left_out := stopping.left_out(run)) and run.whole.has_states:
        job_buttons.offer(f"Compute {len(left_out)} more at each layer", run, what="stop-early")
    code.show_table(run, "stop-early")


VIEWS = {
    "results": ("Results", results),
    "reliability": ("Before and after", before_and_after),
    "layers": ("Chosen layers", chosen_layers),
    "hand": ("By hand", by_hand),
    "transfer": ("Transfer", transfer),
    "labels": ("Labels needed", labels_needed),
    "stop": ("Stop early", stop_early),
}


@frame.fragment
def closer_looks() -> None:
    """Show one of the views at a time."""
    try:
        show.tabs("View", "view", VIEWS)
    except UnavailableError as error:
        show.note(f"This method cannot be refitted here. {error.message}")


closer_looks()
