"""The methods lab: the paper's Tables 2 and 3, the verdict, and closer looks."""

import streamlit as st

from depthcal import charts
from depthcal.analysis import questions, scores, studies
from depthcal.analysis.crossfit import NEEDS_JOB
from depthcal.methods import METHODS, UnavailableError
from depthcal.methods.base import ANY
from depthcal.reports import columns
from depthcal.ui import browse, lab, scene, show, url

show.title(
    "Methods",
    "Which confidence should you trust? Every method is fitted on some questions and scored on the others.",
)
view = scene.pick(layer=False, bins=False)
data, settings = view.data, lab.pick_settings(view)
comparison = lab.comparison(view, settings)
fits, table = comparison.fits, comparison.table
lab.verdict(comparison)
view.health()
quick = [name for name in comparison.methods if not METHODS[name].slow]


def pick_method(names: list[str]) -> str:
    suggested = next(
        name
        for name in (comparison.recommended, "temperature-per-language")
        if name in names and name not in ("final", "base-rate")
    )
    method = url.choice("Method", "method", {name: name for name in names}, suggested, menu=True, width=320)
    show.small(METHODS[method].summary)
    return method


def results() -> None:
    names = {code: columns.LANGUAGE.show(code) for code in (scores.ALL, *fits.data.languages)}
    code = url.choice("Scored in", "scored", names, menu=True, width=320)
    rows = table[table["language"] == code]
    show.chart(charts.forest(rows), rows, "forest")
    show.section(
        "Every method",
        "Held out, in percent, with 95% intervals. The recommended method is tinted. It is the "
        "simplest that no other clearly beats.",
    )
    split = [
        columns.Column(
            "repaired",
            "Tokens repaired",
            "Accuracy gained where the final layer's top token was no option letter.",
            "change",
        ),
        columns.Column("changed", "Answers changed", "Accuracy gained by choosing another option.", "change"),
    ] * (data.view.readout == "vocabulary")
    show.table(rows, [*columns.METHODS, *split], "methods", marked="recommended", bold=True)
    lab.offer_job(view, comparison)
    with st.expander("What each method does"):
        st.html(
            "".join(
                f"<p><b>{name}</b>{' (from the paper)' * kind.in_paper}. {kind.summary}</p>"
                for name, kind in METHODS.items()
            )
        )
    if not data.same_answer and data.layers > 1:
        show.section(
            "Accuracy by language", "The paper's Table 3, for the methods that may change an answer."
        )
        names_shown = (
            "final",
            "best-layer",
            "best-last-hidden",
            "good-layers-hidden",
            "debiased",
            "stack",
            "head",
        )
        wide = comparison.accuracies(names_shown)
        show.table(
            wide,
            [columns.LANGUAGE, *(columns.Column(n, n) for n in names_shown if n in wide)],
            "accuracy",
            marked="group",
        )


def before_and_after() -> None:
    method = pick_method([name for name in comparison.methods if name != "final"])
    bins = view.memo(
        ("after", settings, method),
        lambda: scores.reliability(fits.data, {name: fits.outcomes(name) for name in ("final", method)}),
    )
    show.chart(
        charts.reliability_grid(bins) if len(data.languages) > 1 else charts.reliability_diagram(bins),
        bins,
        "before-after",
    )


def chosen_layers() -> None:
    view.need_layers()
    show.small(
        "How often each layer is picked as the best when the questions are resampled. A spread-out row "
        "means that the pick is luck."
    )
    shares = view.memo(("stability", settings), lambda: studies.chosen_layers(data, settings))
    show.chart(charts.heatmap(shares, "share"), shares, "stability")
    shown = [
        columns.LANGUAGE,
        columns.Column("layer", "Best layer", kind="count"),
        columns.Column("share", "Picked in"),
        columns.text("good_layers", "Good layers"),
    ]
    good = shares[shares["good"]].groupby("language")["layer"].agg(lambda layers: ", ".join(map(str, layers)))
    show.table(
        shares[shares["best"]].assign(good_layers=lambda rows: rows["language"].map(good)),
        shown,
        "chosen-layers",
    )


def by_hand() -> None:
    view.need_layers()
    show.note(
        "Exploratory. You are choosing these settings while you look at the results, so a gain here "
        "proves nothing.",
        kind="warning",
    )
    numbers, choice = data.layer_numbers, fits.choices[0][ANY]
    steps = [step / 10 for step in range(11)]
    first, second, third = st.columns(3)
    with first:
        layer = url.slider(
            "Best layer",
            "best",
            numbers,
            numbers[choice.best if choice.best < data.layers - 1 else view.middle_layer],
        )
    with second:
        alpha = url.slider("Alpha (contrastive)", "alpha", steps[:-1], 0.3)
    with third:
        beta = url.slider("Beta (steering)", "beta", steps, 0.5)
    good = url.several(
        "Good layers",
        "good",
        {n: str(n) for n in numbers[:-1]},
        [numbers[at] for at in choice.good] or numbers[-3:-1],
    )
    tried = studies.by_hand(
        data,
        settings,
        lab.lab(view),
        layer=data.index_of(layer),
        layers=[data.index_of(n) for n in good],
        alpha=alpha,
        beta=beta,
    )
    rows = studies.plain_scores(tried).assign(exploratory=True)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.table(rows, columns.METHODS[:-1], "by-hand", bold=True)
        for reason in set(tried.unavailable.values()):
            why = (
                "Only the settings that a job has tried are at hand under this read-out."
                if reason == NEEDS_JOB
                else reason
            )
            show.small(
                "Not shown: "
                f"{', '.join(name for name, own in tried.unavailable.items() if own == reason)}. {why}"
            )
    if drawn := {name: name for name in tried.predictions if name != "final"}:
        with right:
            method = url.choice("Draw", "draw", drawn, menu=True)
            bins = scores.reliability(
                data, {name: tried.outcomes(name) for name in ("final", method)}, pooled=True
            )
            show.chart(charts.reliability_diagram(bins, 380), bins, "by-hand-bins")


def one_question() -> None:
    position = browse.any_question(view)
    browse.detail(view, position, view.middle_layer, "followed", translation=False)
    held_out = questions.position_of(fits.data, data.codes[data.language[position]], data.item[position])
    if held_out is None:
        show.stop("This question is in the half that fits the methods. Pick another, or use five folds.")
    rows = studies.one_question(fits, held_out)
    rows["answer"] = questions.letters(rows["answer"])
    show.table(
        rows,
        [
            columns.METHOD,
            *[columns.text("answer", "Answer")] * data.has_options,
            browse.CONFIDENCE,
            browse.VERDICT,
        ],
        "one-question",
    )


def transfer() -> None:
    if len(data.languages) < 2:
        show.stop("Transfer needs two or more languages. Pick more, or measure more.")
    method = pick_method([name for name in quick if name != "final"])
    show.small(
        "The change in answer loss against the final layer, when the method is fitted on one language "
        "alone. Blue is better."
    )
    with st.spinner("Fitting on each language"):
        matrix = view.memo(
            ("transfer", settings, method), lambda: studies.transfer(data, settings, method, lab.lab(view))
        )
    show.chart(charts.transfer(matrix), matrix, "transfer")


def labels_needed() -> None:
    usual = [name for name in ("temperature-per-language", "debiased", "stack") if name in quick]
    names = (
        url.several("Methods", "curves", {name: name for name in quick if name != "final"}, usual) or usual
    )
    show.small(
        "The held-out change in answer loss against the final layer, as the number of labelled "
        "questions grows. Below 0 is better."
    )
    with st.spinner("Fitting at each size"):
        curve = view.memo(
            ("labels", settings, tuple(names)),
            lambda: studies.label_curve(data, settings, names, lab.lab(view)),
        )
    show.chart(charts.label_curve(curve), curve, "labels")


VIEWS = {
    "results": ("Results", results),
    "reliability": ("Before and after", before_and_after),
    "layers": ("Chosen layers", chosen_layers),
    "hand": ("By hand", by_hand),
    "question": ("One question", one_question),
    "transfer": ("Transfer", transfer),
    "labels": ("Labels needed", labels_needed),
}
try:
    VIEWS[
        url.buttons(
            "View", "view", {key: title for key, (title, _) in VIEWS.items()}, label_visibility="collapsed"
        )
    ][1]()
except UnavailableError as error:
    show.note(f"This method cannot be refitted here. {error}")
