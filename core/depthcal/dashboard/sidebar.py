"""The sidebar: the one place where a `View` and a `Fitting` are chosen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import streamlit as st

from depthcal import languages
from depthcal.analysis.workbench import NeedsJobError
from depthcal.dashboard import cache, jobs, show, url
from depthcal.dashboard.naming import WIDGETS
from depthcal.errors import InputError
from depthcal.lenses import LENSES
from depthcal.questions.atlas import GIVEAWAY
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.views import (
    DEFAULT_BINS,
    DEFAULT_FITTING,
    AnswerMode,
    Binning,
    Bins,
    Confidence,
    Fitting,
    Lens,
    Match,
    Readout,
    Rule,
    Scope,
    View,
)
from depthcal.run import Run
from depthcal.run.methods import Methods
from depthcal.sentences import health, verdict
from depthcal.sentences.words import counted

_READOUTS: dict[Readout, str] = {"options": "Options", "vocabulary": "Vocabulary"}
_MATCHES: dict[Match, str] = {
    "exact": "Exact match (MKQA)",
    "prem": "PREM (MlingConf)",
    "unicode": "Unicode-aware match",
}
_BINNINGS: dict[Binning, str] = {"width": "Equal width", "mass": "Equal size"}
_RULES: dict[Rule, str] = {"guarded": "Guarded", "paper": "Paper"}
_SCOPES: dict[Scope, str] = {"global": "One for all", "language": "Per language"}
_ANSWERS: dict[AnswerMode, str] = {"own": "Own", "keep": "Keep final"}


@dataclass(frozen=True)
class Picked:
    """What the sidebar says. Verdicts read `run`, and so agree with the command line."""

    run: Run
    lens_is_chosen: bool
    layer: int  # its number
    bins: Bins
    fitting: Fitting

    @property
    def pictures(self) -> Run:
        """The run for pictures of the layers: centred wherever that applies, until the user picks a lens."""
        if not self.lens_is_chosen and self.run.info.lens != "raw":
            with suppress(InputError):
                return self.run.view(lens="centred")
        return self.run

    @property
    def middle_layer(self) -> int:
        """The picked layer; while that is the last, the best one before it."""
        return self.layer if self.layer != self.run.layer_numbers[-1] else self.pictures.scores.middle_layer()

    def methods(self) -> Methods:
        """The methods, fitted."""
        methods = self.run.methods(self.fitting)
        with st.spinner("Fitting every method on held-out questions"):
            methods.verdict()
        return methods

    def need_layers(self) -> None:
        """End the page if the run has one layer."""
        if self.run.layers == 1:
            short = self.run.info.kind is Kind.SHORT_ANSWER
            way_out = (
                "Pick another confidence."
                if short
                else "Import a table with a `layer` column, or measure the model."
            )
            show.stop(f"This page needs several layers, and this data has one. {way_out}")

    def show_health(self) -> None:
        """Say why the run should not be trusted, if there is a reason."""
        if findings := self.run.scores.findings():
            show.note(*map(health.warning, findings), kind="warning")

    def show_lens(self) -> None:
        """Say through which lens the pictures show the layers."""
        if self.run.layers > 1 and self.run.info.kind is Kind.CHOICE:
            lens = LENSES[self.pictures.lens]
            show.small(
                f"Layers are shown through the {lens.id} lens. {lens.summary} The last layer is the model's "
                "real output."
            )

    def show_verdict(self, methods: Methods) -> None:
        """The recommendation, whether the layers help, and the way to the methods that are yet to run."""
        found = methods.verdict()
        show.note(verdict.advice(found), verdict.layers(found), kind="verdict")
        if warnings := verdict.warnings(found):
            show.note(*warnings, kind="warning")
        if waiting := methods.waiting_for_job:
            show.small(f"This leaves out {', '.join(waiting)}, which have yet to be computed.")
            jobs.offer(f"Compute {len(waiting)} more", self.run.info, self.run.read_as, self.fitting)


def _pick_run(among: Sequence[RunInfo] | None) -> RunInfo:
    infos = list(among or [info for info in cache.runs() if info.items])
    if not infos:
        show.stop(
            "There are no runs yet. Start one on the Runs page, or load the shipped ones with `depthcal "
            "demo`."
        )
    labels = cache.labels(sorted(infos, key=lambda info: (info.title, info.run)))
    if url.get("run") not in labels:
        if url.get("run"):
            show.note("The run that this link names is not in this store. Another is shown.", kind="warning")
        url.put("run", infos[0].run)  # pinned, so that a job which writes another run does not move the view
    with st.sidebar:
        chosen = url.choice("Run", "run", labels, always=True, menu=True, help="A model on a benchmark.")
    return next(info for info in infos if info.run == chosen)


def _pick_lens() -> Lens | None:
    explained = "\n\n".join(f"**{lens.id}**: {lens.summary}" for lens in LENSES.values())
    explained += "\n\n**Automatic**: centred for pictures of the layers, and the run's own for verdicts."
    lenses: dict[str, Lens | None] = {"auto": None, **{lens: lens for lens in get_args(Lens)}}
    labels = {name: lens or "Automatic" for name, lens in lenses.items()}
    return lenses[url.choice(WIDGETS["lens"], "lens", labels, help=explained)]


def _pick_reading(info: RunInfo) -> View:
    if info.kind is Kind.SHORT_ANSWER:
        kinds: dict[Confidence, str] = {kind: kind for kind in get_args(Confidence)}
        explained = (
            "geometric-mean and sequence come from the answer's token probabilities. scaled-mean "
            "multiplies the mean by a factor fitted on about 100 items, which are then left out; its "
            "default factor simply halves it. p-true and verbalized ask the model. self-consistency is "
            "the share of samples that agree."
        )
        confidence = url.choice(WIDGETS["confidence"], "confidence", kinds, help=explained)
        return View(
            confidence=confidence,
            match=url.choice(WIDGETS["match"], "match", _MATCHES, info.match, menu=True),
        )
    lens = _pick_lens() if info.kind is Kind.CHOICE and info.layers > 1 else None
    if not info.has_top_token:
        return View(lens=lens)
    explained = (
        "Options: the probability among the option letters. Vocabulary (the paper's): the top token of "
        "the whole vocabulary, which is wrong unless it spells the right letter."
    )
    return View(lens=lens, readout=url.choice(WIDGETS["readout"], "readout", _READOUTS, help=explained))


def _pick_subjects(known: Sequence[str]) -> tuple[str, ...]:
    options = {subject: subject.replace("_", " ") for subject in known if subject}
    if len(options) < 2:
        return ()
    if GIVEAWAY in options:
        options = {f"-{GIVEAWAY}": "all but the giveaways"} | options
    return tuple(url.several(WIDGETS["subjects"], "subjects", options, placeholder="All subjects"))


def _pick_bins() -> Bins:
    with st.expander("Bins"):
        return Bins(
            url.slider("Number of bins", "bins", range(2, 31), 10), url.choice("Kind", "binning", _BINNINGS)
        )


def _pick_fitting(info: RunInfo, names: dict[str, str]) -> Fitting:
    with st.expander("Fitting"):
        explained = (
            "The paper takes the layer with the lowest ECE, even one that only guesses. The guarded rule "
            "first demands that a layer beats chance and is about as accurate as the last."
        )
        rule = url.choice("Layer selection", "rule", _RULES, help=explained)
        scope = url.choice("Best layer", "scope", _SCOPES)
        answer = url.choice("Answer", "answer", _ANSWERS) if info.kind is Kind.CHOICE else "own"
        folds = url.choice(WIDGETS["folds"], "folds", {5: "Five folds", 1: "One split"})
        explained = "Use the labels of these languages alone, and score all."
        fit_on = url.several(WIDGETS["fit_on"], "fit_on", names, placeholder="All languages", help=explained)
    return Fitting(rule=rule, scope=scope, answer=answer, folds=folds, fit_on=tuple(fit_on))


def pick(
    *, layer: bool = False, bins: bool = False, fitting: bool = False, among: Sequence[RunInfo] | None = None
) -> Picked:
    """Draw the sidebar, with the parts that a page asks for."""
    info = _pick_run(among)
    whole = cache.opened(info)
    names = {code: languages.name(code) for code in info.languages}
    with st.sidebar:
        sizes = {"item": info.items, "language": len(info.languages), "layer": info.layers}
        show.small(" · ".join(counted(count, noun) for noun, count in sizes.items()))
        codes = url.several(WIDGETS["languages"], "languages", names, placeholder="All languages")
        layer_place = st.container()
        view = replace(
            _pick_reading(info), languages=tuple(codes), subjects=_pick_subjects(whole.viewed.all_subjects)
        )
        chosen_bins = _pick_bins() if bins else DEFAULT_BINS
        chosen_fitting = _pick_fitting(info, names) if fitting else DEFAULT_FITTING
    try:
        run = whole.under(view)
    except NeedsJobError as error:
        show.note(error.message)
        jobs.offer("Compute the lenses", info, View(), what="lenses")
        st.stop()
    number = last = run.layer_numbers[-1]
    if layer and run.layers > 1:
        with layer_place:
            number = url.slider(
                "Layer", "layer", run.layer_numbers, last, lambda n: f"{n} (final)" if n == last else str(n)
            )
    return Picked(run, view.lens is not None, number, chosen_bins, chosen_fitting)
