"""When to answer and when to abstain, and the calibrator to take away."""

import streamlit as st

from depthcal.analysis.fit_context import NeedsJobError
from depthcal.analysis.scores import ALL
from depthcal.api import calibrating, method_figures, methods
from depthcal.api.exports.settings import Export
from depthcal.api.gallery import ChartOptions
from depthcal.dashboard import code, downloads, frame, job_buttons, show, sidebar, url
from depthcal.dashboard.picked import pick_language
from depthcal.display import charts, columns
from depthcal.display.method_titles import quoted, titles
from depthcal.display.sentences import answers

TARGETS = {1: 0.01, 2: 0.02, 5: 0.05, 10: 0.1, 15: 0.15, 20: 0.2, 25: 0.25, 30: 0.3, 40: 0.4, 50: 0.5}

show.title("When should the model keep quiet?")
picked = sidebar.pick(fitting=True)
run, found = picked.run, picked.fit()


def thresholds(target: float, named: str | None, method: str) -> None:
    """Show what is certified, and the calibrator that holds it."""
    show.section(
        "Certified thresholds",
        f"Half of the run's questions {'fit' if named else 'choose and fit'} {quoted(method)}, and the "
        "other half test it. With 95% confidence per language, answers whose calibrated confidence reaches "
        f"the threshold are wrong at most {target:.0%} of the time, on new questions like these.",
    )
    show.table(methods.thresholds(run, target, named), columns.ABSTENTION, "thresholds")
    if remarks := calibrating.remarks(run, named, target):
        show.small(" ".join(remarks))
    if named:
        show.small("The guarantee holds for a calibrator that was chosen before looking at this table.")
    elif waiting := found.waiting_for_job:
        show.small(f"The choice leaves out {quoted(*waiting)}, which have yet to be computed.")
        job_buttons.offer(f"Compute {len(waiting)} more", run)
    if run.current_view.confidence == "scaled-mean":  # which no calibrator can hold
        code.show_both(run, ["compare", run.id], {"target": target}, code.call(run, "compare"))
        return
    export = Export(format="calibrator", options=ChartOptions(method=named, target=target))
    downloads.export_button("This calibrator (JSON)", "calibrator.json", run, export)
    asked: dict[str, object] = {"method": named, "target": target}
    flags = {"format": "calibrator", "out": "calibrator.json"} | asked
    code.show_both(run, ["export", run.id], flags, f"{code.call(run, 'calibrator', **asked)}.thresholds")


@frame.fragment
def at_a_target() -> None:
    """Draw the whole page, for the error rate that the user picks."""
    opening = st.container()
    left, right = st.columns([5, 2], gap="large")
    with right:
        target = TARGETS[
            url.slider("The error rate that you can live with", "target", list(TARGETS), 20, "{}%".format)
        ]
        codes = methods.comparison(run).data.languages
        first = codes[0] if len(codes) > charts.MOST_LINES else ALL
        language = pick_language(codes, {ALL: "Each, in one chart"}, first)
        offered = {"auto": "Recommended"} | titles(methods.available(run))
        choice = url.choice("Calibrator", "calibrator", offered, menu=True, width=320)
    named = None if choice == "auto" else choice
    try:
        with opening, st.spinner("Certifying thresholds"):
            method = methods.half_fit(run, named)[0].method.id
    except NeedsJobError as error:
        show.note(error.message)
        job_buttons.offer("Fit it", run, method=named)
        return
    with opening:
        picked.answer(answers.abstention(methods.thresholds(run, target, named), target))
        picked.show_health()
    with left:
        drawn = method_figures.risk_coverage(run, method, target, None if language == ALL else language)
        show.chart(drawn, "risk-coverage")
    show.small(
        "The model answers only when it is sure enough. The fewer questions it answers, the fewer of its "
        "answers should be wrong. These curves are estimates, and the table below is the guarantee."
    )
    thresholds(target, named, method)


at_a_target()
