"""When to answer and when to abstain, and the calibrator to take away."""

import streamlit as st

from depthcal.analysis.workbench import NeedsJobError
from depthcal.dashboard import files, jobs, show, sidebar, url
from depthcal.reports import columns
from depthcal.reports.exports import Export
from depthcal.run.figures import MethodFigures

TARGETS = {1: 0.01, 2: 0.02, 5: 0.05, 10: 0.1, 15: 0.15, 20: 0.2, 25: 0.25, 30: 0.3, 40: 0.4, 50: 0.5}

show.title(
    "Abstention",
    "Let the model answer only when it is sure enough. Choose the error rate that you can live with.",
)
picked = sidebar.pick(fitting=True)
run, methods = picked.run, picked.methods()
picked.show_health()

left, right = st.columns(2, gap="large")
with left:
    target = TARGETS[url.slider("Target error rate", "target", list(TARGETS), 20, "{}%".format)]
with right:
    choice = url.choice(
        "Calibrator", "calibrator", {"auto": "Recommended"} | {name: name for name in methods.available}
    )
named = None if choice == "auto" else choice
try:
    with st.spinner("Certifying thresholds"):
        method = methods.half_fit(named)[0].method.id
except NeedsJobError as error:
    show.note(error.message)
    jobs.offer("Fit it", run.info, run.read_as, picked.fitting, method=named)
    st.stop()

show.section(
    "Certified thresholds",
    f"Half of the run's questions {'fit' if named else 'choose and fit'} {method}, and the other half test "
    "it. With 95% confidence per language, answers at or above the threshold are wrong at most "
    f"{target:.0%} of the time, on new questions like these.",
)
show.table(methods.thresholds(target, named), columns.ABSTENTION, "thresholds")
if named:
    show.small("The guarantee holds for a calibrator that was chosen before looking at this table.")
elif waiting := methods.waiting_for_job:
    show.small(f"The choice leaves out {', '.join(waiting)}, which have yet to be computed.")
    jobs.offer(f"Compute {len(waiting)} more", run.info, run.read_as, picked.fitting)
if run.read_as.confidence != "scaled-mean":
    export = Export(format="calibrator", fitting=picked.fitting, method=named, target=target)
    files.export_button("This calibrator (JSON)", "calibrator.json", run, export)

show.section(
    "Risk against coverage",
    "Estimates from the cross-fitted confidences, with no guarantee. Lower is better.",
)
show.chart(MethodFigures(methods).risk_coverage(method, target), "risk-coverage")
