"""The paper's Tables 2 and 3, the verdict, and closer looks."""

from collections.abc import Sequence

import streamlit as st

from depthcal.analysis.fit_context import NeedsJobError
from depthcal.analysis.scores import ALL
from depthcal.analysis.studies import ManualMix
from depthcal.api.figures import MethodFigures
from depthcal.api.opening import MethodSummary
from depthcal.calibration.methods import METHODS, UnavailableError
from depthcal.dashboard import browse, frame, job_buttons, show, sidebar, url
from depthcal.display import columns
from depthcal.display.sentences import verdict
from depthcal.records import languages
from depthcal.records.commands import python_call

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
run, methods = picked.run, picked.methods()
figures = MethodFigures(methods)
picked.answer(verdict.advice(methods.verdict()))
show.text(verdict.layers(methods.verdict()))
picked.show_caveats(MethodSummary.of(methods))
picked.show_health()


def pick_method(names: Sequence[str]) -> str:
    """One of these methods but the final layer, at first the recommended one."""
    offered = {name: name for name in names if name != "final"}
    recommended = methods.verdict().recommended
    first = (
        recommended if recommended in offered and recommended != "base-rate" else "temperature-per-language"
    )
    method = url.choice("Method", "method", offered, first, menu=True, width=320)
    show.small(METHODS[method].summary)
    return method


def results() -> None:
    """Every method's figures."""
    names = {code: languages.label(code) for code in (ALL, *methods.comparison.data.languages)}
    code = url.choice("Scored in", "scored", names, menu=True, width=320)
    show.chart(figures.methods(code), "forest")
    show.section(
        "Every method",
        f"Held out, through the {run.lens} lens, in percent, with 95% intervals. The recommended "
        "method is tinted. It is the simplest that no other clearly beats.",
    )
    split = columns.ACCURACY_SPLIT if run.read_as.readout == "vocabulary" else ()
    show.table(methods.rows(code), [*columns.METHODS, *split], "methods", marked="recommended", bold=True)
    summaries = {
        f"{name} (from the paper)" if kind.in_paper else name: kind.summary for name, kind in METHODS.items()
    }
    show.folded("What each method does", meanings=summaries)
    if not run.same_answer and run.layers > 1:
        show.section(
            "Accuracy by language", "The paper's Table 3, for the methods that may change an answer."
        )
        wide = methods.accuracies(MAY_CHANGE_ANSWERS)
        shown = [columns.Column(name, name) for name in MAY_CHANGE_ANSWERS if name in wide]
        show.table(wide, [columns.LANGUAGE, *shown], "accuracy", marked="group")


def before_and_after() -> None:
    """Reliability diagrams of one method."""
    show.chart(figures.before_and_after(pick_method(methods.available)), "before-after")


def chosen_layers() -> None:
    """Which layers the rule picks, and how steadily."""
    picked.need_layers()
    show.small(
        "How often each layer is picked as the best when the questions are resampled. A spread-out row "
        "means that the pick is luck."
    )
    show.chart(figures.chosen_layers(), "stability")
    shown = [
        columns.LANGUAGE,
        columns.Column("layer", "Best layer", kind="count"),
        columns.Column("share", "Picked in"),
        columns.text("good_layers", "Good layers"),
    ]
    show.table(methods.picks(), shown, "chosen-layers")


def pick_hand() -> ManualMix:
    """The widgets for the paper's mixes."""
    start, numbers = methods.starting_hand(), run.layer_numbers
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
    """The paper's mixes at settings of the user's own."""
    picked.need_layers()
    show.note(
        "Exploratory. You are choosing these settings while you look at the results, so a gain here proves "
        "nothing.",
        kind="warning",
    )
    hand = pick_hand()
    rows, unavailable = methods.by_hand(hand)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.table(rows, columns.METHODS[:-1], "by-hand", bold=True)
        for reason in dict.fromkeys(error.message for error in unavailable.values()):
            show.small(
                "Not shown: "
                f"{', '.join(name for name, why in unavailable.items() if why.message == reason)}. {reason}"
            )
        if any(isinstance(error, NeedsJobError) for error in unavailable.values()):
            wanted = {"what": "hand", "best": hand.best, "good": [str(number) for number in hand.good]}
            job_buttons.offer(
                "Compute these layers, at every alpha and beta",
                run.info,
                run.read_as,
                picked.fitting,
                **wanted,
            )
        elif unavailable and run.read_as.readout == "vocabulary":
            st.button(
                "Mix under the options read-out, which needs no states",
                on_click=url.put,
                args=("readout", "options"),
            )
    if drawn := {name: name for name in rows["method"] if name != "final"}:
        with right:
            show.chart(figures.by_hand(hand, url.choice("Draw", "draw", drawn, menu=True)), "by-hand-bins")


def one_question() -> None:
    """What each method makes of one question."""
    case = browse.any_question(run)
    browse.detail(run, case, run.scores.middle_layer(), "followed", translation=False)
    rows = methods.one_question(case.item.question.language, case.item.question.id)
    if rows is None:
        show.stop("This question is in the half that fits the methods. Pick another, or use five folds.")
    answer = [columns.text("answer", "Answer")] if run.has_options else []
    show.table(rows, [columns.METHOD, *answer, columns.CONFIDENCE, columns.VERDICT], "one-question")


def transfer() -> None:
    """A method fitted on one language and scored on the others."""
    if len(run.languages) < 2:
        show.stop("Transfer needs two or more languages. Pick more, or measure more.")
    method = pick_method(methods.quick)
    show.small(
        "The change in answer loss against the final layer, when the method is fitted on one language "
        "alone. Blue is better."
    )
    with st.spinner("Fitting on each language"):
        show.chart(figures.transfer(method), "transfer")


def labels_needed() -> None:
    """What more labelled questions buy."""
    usual = [name for name in ("temperature-per-language", "debiased", "stack") if name in methods.quick]
    names = url.several("Methods", "curves", {name: name for name in methods.quick if name != "final"}, usual)
    show.small(
        "The held-out change in answer loss against the final layer, as the number of labelled "
        "questions grows. Below 0 is better."
    )
    with st.spinner("Fitting at each size"):
        show.chart(figures.labels(names or usual), "labels")


VIEWS = {
    "results": ("Results", results),
    "reliability": ("Before and after", before_and_after),
    "layers": ("Chosen layers", chosen_layers),
    "hand": ("By hand", by_hand),
    "question": ("One question", one_question),
    "transfer": ("Transfer", transfer),
    "labels": ("Labels needed", labels_needed),
}


@frame.fragment
def closer_looks() -> None:
    """One of the views at a time."""
    try:
        show.tabs("View", "view", VIEWS)
    except UnavailableError as error:
        show.note(f"This method cannot be refitted here. {error.message}")


closer_looks()
picked.show_code(run, "compare", python_call("compare", **picked.fitted_as), fitted=True)
