"""When to answer and when to abstain, and the calibrator to take away."""

from pathlib import Path

import streamlit as st

from depthcal import charts, exports
from depthcal.analysis import abstention
from depthcal.methods import METHODS
from depthcal.reports import columns
from depthcal.reports.study import Study
from depthcal.ui import data as cache
from depthcal.ui import files, lab, scene, show, url

show.title(
    "Abstention",
    "Let the model answer only when it is sure enough. Choose the error rate that you can live with.",
)
view = scene.pick(layer=False, bins=False)
settings = lab.pick_settings(view)
comparison = lab.comparison(view, settings)
view.health()

left, right = st.columns(2, gap="large")
with left:
    target = (
        url.slider("Target error rate", "target", (1, 2, 5, 10, 15, 20, 25, 30, 40, 50), 20, "{}%".format)
        / 100
    )
with right:
    quick = {name: name for name in comparison.methods if not METHODS[name].slow}
    method = url.choice("Calibrator", "calibrator", {"auto": "Recommended"} | quick)
with st.spinner("Certifying thresholds"):
    named = None if method == "auto" else method
    frozen = view.memo(
        ("frozen", settings, named),
        lambda: abstention.freeze(view.whole, settings, lab.lab(view), named),
        filtered=False,
    )

show.section(
    "Certified thresholds",
    f"Half of the run's questions {'fit' if named else 'choose and fit'} {frozen.method.id}; the other "
    "half, of all subjects, test it. With 95% confidence per language, answers at or above the threshold "
    f"are wrong at most {target:.0%} of the time, on new questions like these.",
)
table = frozen.table(target)
show.table(table[table["language"].isin(view.data.languages)], columns.ABSTENTION, "thresholds")
if named:
    show.small("The guarantee holds for a calibrator that was chosen before looking at this table.")
store = cache.store()


def write(path: Path) -> None:
    study = Study(store, view.info, view.data.view, settings)
    exports.write([study], "calibrator", path, method=frozen.method.id, target=target)


if view.data.view.confidence != "scaled-mean":
    files.download("This calibrator (JSON)", "calibrator.json", write)

show.section(
    "Risk against coverage",
    "Estimates from the cross-fitted confidences, with no guarantee. Lower is better.",
)
names = list(dict.fromkeys(["final", frozen.method.id]))
curves = view.memo(("risk", settings, tuple(names)), lambda: abstention.risk_coverage(comparison.fits, names))
show.chart(charts.risk_coverage(curves, target), curves, "risk-coverage")
