"""The sidebar: the one place where a `View` and a `Fitting` are chosen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import streamlit as st

from depthcal.api.run import paper_view
from depthcal.api.stored import StoredRun
from depthcal.calibration.lenses import LENSES
from depthcal.dashboard import cache, show, url
from depthcal.dashboard.naming import WIDGETS
from depthcal.dashboard.picked import Selection
from depthcal.display.sentences.words import counted
from depthcal.questions.atlas import GIVEAWAY
from depthcal.records import languages
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import (
    DEFAULT_BINS,
    DEFAULT_FITTING,
    PAPER_FITTING,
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


def _pick_run(among: Sequence[RunInfo] | None) -> RunInfo:
    """A page that cannot show the run of the other pages picks one under a name of its own."""
    every = {info.run: info for info in cache.runs() if info.items}
    if not every:
        show.stop(
            "There are no runs yet. Start one on the Runs page, or load the shipped ones with `depthcal "
            "demo`."
        )
    if url.get("run") not in every:
        if url.get("run"):
            show.note("The run that this link names is not available here. Another is shown.", kind="warning")
        url.put("run", next(iter(every)))  # pinned, so that a job which writes another run does not move it
    offered = [info.run for info in among] if among else list(every)
    name = "run" if url.get("run") in offered else "instead"
    if url.get(name) not in offered:
        url.put(name, offered[0])
    url.publish("run", url.get("run"))
    labels = {run: label for run, label in cache.labels().items() if run in offered}
    with st.sidebar:
        return every[url.choice("Run", name, labels, always=True, menu=True, help="A model on a benchmark.")]


def _pick_confidence(stored: StoredRun) -> Confidence:
    explained = (
        "geometric-mean and sequence come from the answer's token probabilities. scaled-mean "
        "multiplies the mean by a factor fitted on about 100 items, which are then left out; its "
        "default factor simply halves it. p-true and verbalized ask the model. self-consistency is "
        "the share of samples that agree, and needs a run with samples."
    )
    usual = stored.default_view.confidence
    kinds: dict[Confidence, str] = {kind: kind for kind in stored.confidence_kinds or [usual]}
    return url.choice(WIDGETS["confidence"], "confidence", kinds, usual, menu=True, help=explained)


def _has_lenses(info: RunInfo) -> bool:
    return info.kind is Kind.CHOICE and info.layers > 1


def _paper_switch(info: RunInfo) -> None:
    """As much of the recipe as this run can give."""
    view = paper_view(info, View())
    recipe = {"rule": PAPER_FITTING.rule, "folds": str(PAPER_FITTING.folds)}
    if _has_lenses(info):
        recipe["lens"] = str(view.lens)
    if info.has_top_token:
        recipe["readout"] = view.readout
    explained = (
        "Read each layer without the final norm, take the top token of the whole vocabulary, pick the layer "
        "with the lowest ECE, and test on one half of the questions."
    )
    url.switch("The paper's recipe", recipe, help=explained)


def _pick_lens() -> Lens | None:
    explained = "\n\n".join(f"**{lens.id}**: {lens.summary}" for lens in LENSES.values())
    explained += "\n\n**Automatic**: centred for pictures of the layers, and the run's own for verdicts."
    lenses: dict[str, Lens | None] = {"auto": None, **{lens: lens for lens in get_args(Lens)}}
    labels = {name: lens or "Automatic" for name, lens in lenses.items()}
    return lenses[url.choice(WIDGETS["lens"], "lens", labels, help=explained)]


def _pick_reading(info: RunInfo) -> View:
    if info.kind is Kind.SHORT_ANSWER:
        match = url.choice(WIDGETS["match"], "match", _MATCHES, info.match, menu=True)
        return View(match=None if match == info.match else match)
    lens = _pick_lens() if _has_lenses(info) else None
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
    count = url.slider("Number of bins", "bins", range(2, 31), DEFAULT_BINS.count)
    return Bins(count, url.choice("Bins of", "binning", _BINNINGS))


def _pick_fitting(info: RunInfo, names: dict[str, str]) -> Fitting:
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


def pick(*, bins: bool = False, fitting: bool = False, among: Sequence[RunInfo] | None = None) -> Selection:
    """Draw the sidebar, with the parts that a page asks for. `among` are the runs that it can show."""
    info = _pick_run(among)
    stored = cache.stored(info)
    names = {code: languages.name(code) for code in info.languages}
    with st.sidebar:
        sizes = {"item": info.items, "language": len(info.languages), "layer": info.layers}
        show.small(" · ".join(counted(count, noun) for noun, count in sizes.items()))
        codes = url.several(WIDGETS["languages"], "languages", names, placeholder="All languages")
        confidence = _pick_confidence(stored) if info.kind is Kind.SHORT_ANSWER else View().confidence
        with st.expander("Expert settings", key="expert"):
            _paper_switch(info)
            view = replace(_pick_reading(info), confidence=confidence, languages=tuple(codes))
            view = replace(view, subjects=_pick_subjects(stored.subjects))
            chosen_bins = _pick_bins() if bins else DEFAULT_BINS
            chosen_fitting = _pick_fitting(info, names) if fitting else DEFAULT_FITTING
    return Selection(info, view, chosen_bins, chosen_fitting)
