"""The methods' settings, and their cached comparison."""

from dataclasses import asdict

import streamlit as st

from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import NEEDS_JOB, CrossFit, Lab, cross_fit
from depthcal.measure.jobs import ACTIVE
from depthcal.records import Settings
from depthcal.ui import data as cache
from depthcal.ui import show, url
from depthcal.ui.scene import Scene


def pick_settings(scene: Scene) -> Settings:
    with st.sidebar, st.expander("Fitting", expanded=True):
        rule = url.choice(
            "Layer selection",
            "rule",
            {"guarded": "Guarded", "paper": "Paper"},
            help="The paper takes the layer with the lowest ECE, even one that only guesses. The guarded "
            "rule first demands that a layer beats chance and is about as accurate as the last.",
        )
        scope = url.choice("Best layer", "scope", {"global": "One for all", "language": "Per language"})
        answer = (
            url.choice("Answer", "answer", {"own": "Own", "keep": "Keep final"})
            if scene.data.has_options
            else "own"
        )
        folds = url.choice("Held out", "folds", {5: "Five folds", 1: "One split"})
    return Settings(rule=rule, scope=scope, answer=answer, folds=folds)  # type: ignore[arg-type]


def lab(scene: Scene) -> Lab:
    return scene.memo("lab", lambda: Lab(cache.store(), scene.whole), filtered=False, heavy=True)


def _fits(scene: Scene, settings: Settings, results: int) -> CrossFit:
    return scene.memo(
        ("fits", settings, results),
        lambda: cross_fit(scene.whole, settings, lab(scene)),
        filtered=False,
        heavy=True,
    )


def comparison(scene: Scene, settings: Settings) -> Comparison:
    """Fitted on the whole run, and scored on the picked languages and subjects."""
    results = cache.cached_results(scene.info)

    def compare() -> Comparison | None:
        fits = _fits(scene, settings, results)
        fits = fits if len(scene.data) == len(scene.whole) else fits.only(scene.data)
        return Comparison(fits) if len(fits.data) else None

    with st.spinner("Fitting every method on held-out folds"):
        found = scene.memo(("comparison", settings, results), compare, heavy=True)
    if found is None:
        show.stop("None of the picked questions is held out. Clear a filter, or use five folds.")
    return found


def verdict(found: Comparison) -> None:
    show.note(found.advice, found.layers_verdict, kind="verdict")
    if found.warning:
        show.note(found.warning, kind="warning")


def offer_job(scene: Scene, found: Comparison) -> None:
    """Methods that read hidden states are too slow for a page, and run as a job."""
    waiting = [name for name, reason in found.fits.unavailable.items() if reason == NEEDS_JOB]
    if not waiting or cache.read_only():
        return
    flags = asdict(found.fits.settings) | {"readout": scene.data.view.readout}
    arguments = ["compare", scene.info.run, "--json", *(f"--{name}={value}" for name, value in flags.items())]

    def is_running() -> bool:
        return any(job.arguments == arguments and job.status in ACTIVE for job in cache.queue().jobs())

    @st.fragment(run_every=2)
    def wait() -> None:
        if not is_running():
            st.rerun()
        show.small(f"Computing {', '.join(waiting)} as a job. The page updates when it is done.")

    if is_running():
        wait()
    elif st.button(f"Compute {len(waiting)} more from the hidden states", icon=":material/play_arrow:"):
        cache.queue().submit(f"Methods for {scene.info.title}", arguments)
        st.rerun()
