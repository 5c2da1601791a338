"""The sidebar: the one place where a run and its `Settings` are chosen."""

from collections.abc import Sequence
from typing import get_args

import streamlit as st

from depthcal.api import lensing
from depthcal.api.viewed import ViewedRun
from depthcal.calibration.lenses import LENSES
from depthcal.dashboard import cache, show, url
from depthcal.dashboard.naming import WIDGETS, on_runs_page
from depthcal.dashboard.picked import Selection
from depthcal.display.sentences.words import counted
from depthcal.questions.atlas import GIVEAWAY
from depthcal.records import languages
from depthcal.records.hashing import JsonObject
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import (
    DEFAULT_BINS,
    PRESETS,
    AnswerMode,
    Binning,
    Confidence,
    Lens,
    Match,
    Readout,
    Rule,
    Scope,
    Settings,
)
from depthcal.store.snapshot import Snapshot

_READOUTS: dict[Readout, str] = {"options": "Options", "vocabulary": "Vocabulary"}
_MATCHES: dict[Match, str] = {
    "lenient": "Lenient match",
    "exact": "Exact match (MKQA)",
    "prem": "PREM (MlingConf)",
    "unicode": "Unicode-aware match",
}
_BINNINGS: dict[Binning, str] = {"width": "Equal width", "mass": "Equal size"}
_RULES: dict[Rule, str] = {"guarded": "Guarded", "paper": "Paper"}
_SCOPES: dict[Scope, str] = {"global": "One for all", "language": "Per language"}
_ANSWERS: dict[AnswerMode, str] = {"own": "Own", "keep": "Keep final"}


def _pick_run(among: Sequence[RunInfo] | None) -> RunInfo:
    """Draw the menu of runs. A page that cannot show the other pages' run keeps its own choice apart."""
    every = {info.run: info for info in cache.runs() if info.items}
    if not every:
        show.stop(
            f"There are no runs yet. Start one {on_runs_page('run')}, or load the shipped ones with "
            "`depthcal demo`."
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


def _pick_confidence(snapshot: Snapshot) -> Confidence:
    explained = (
        "geometric-mean and sequence come from the answer's token probabilities. scaled-mean "
        "multiplies the mean by a factor fitted on about 100 items, which are then left out; its "
        "default factor simply halves it. p-true and verbalized ask the model. self-consistency is "
        "the share of samples that agree, and needs a run with samples."
    )
    usual = lensing.default_confidence(snapshot)
    kinds: dict[Confidence, str] = {kind: kind for kind in lensing.confidence_kinds(snapshot) or [usual]}
    return url.choice(WIDGETS["confidence"], "confidence", kinds, usual, menu=True, help=explained)


def _has_lenses(info: RunInfo) -> bool:
    return info.kind is Kind.CHOICE and info.layers > 1


def _paper_switch(info: RunInfo) -> None:
    """Draw the switch that sets each of the sidebar's widgets as the preset does."""
    resolved = ViewedRun.of(cache.snapshot(info), Settings(preset="paper")).resolved_settings
    has_widget = {"lens": _has_lenses(info), "readout": info.has_top_token}
    recipe = {name: str(resolved[name]) for name in PRESETS["paper"] if has_widget.get(name, True)}
    explained = (
        "Read each layer without the final norm, take the top token of the whole vocabulary, pick the layer "
        "with the lowest ECE, and test on one half of the questions. For the first of these alone, set the "
        "lens to raw."
    )
    url.switch("The paper's recipe", recipe, help=explained)


def _pick_lens() -> Lens | None:
    explained = "\n\n".join(f"**{lens.id}**: {lens.summary}" for lens in LENSES.values())
    explained += "\n\n**Automatic**: centred for pictures of the layers, and the run's own for verdicts."
    lenses: dict[str, Lens | None] = {"auto": None, **{lens: lens for lens in get_args(Lens)}}
    labels = {name: lens or "Automatic" for name, lens in lenses.items()}
    return lenses[url.choice(WIDGETS["lens"], "lens", labels, help=explained)]


def _pick_reading(info: RunInfo) -> JsonObject:
    if info.kind is Kind.SHORT_ANSWER:
        match = url.choice(WIDGETS["match"], "match", _MATCHES, info.match, menu=True)
        return {"match": match}
    lens = _pick_lens() if _has_lenses(info) else None
    if not info.has_top_token:
        return {"lens": lens}
    explained = (
        "Options: the probability among the option letters. Vocabulary (the paper's): the top token of "
        "the whole vocabulary, which is wrong unless it spells the right letter."
    )
    return {"lens": lens, "readout": url.choice(WIDGETS["readout"], "readout", _READOUTS, help=explained)}


def _pick_subjects(known: Sequence[str]) -> tuple[str, ...]:
    options = {subject: subject.replace("_", " ") for subject in known if subject}
    if len(options) < 2:
        return ()
    if GIVEAWAY in options:
        options = {f"-{GIVEAWAY}": "all but the giveaways"} | options
    return tuple(url.several(WIDGETS["subjects"], "subjects", options, placeholder="All subjects"))


def pick_bins() -> JsonObject:
    """Draw the widgets for the bins, and return their settings."""
    count = url.slider("Number of bins", "bins", range(2, 31), DEFAULT_BINS.count)
    return {"bins": count, "binning": url.choice("Bins of", "binning", _BINNINGS)}


def _pick_fitting(info: RunInfo, names: dict[str, str]) -> JsonObject:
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
    return {"rule": rule, "scope": scope, "answer": answer, "folds": folds, "fit_on": fit_on}


def pick(*, bins: bool = False, fitting: bool = False, among: Sequence[RunInfo] | None = None) -> Selection:
    """Draw the sidebar, with the parts that a page asks for. `among` are the runs that it can show."""
    info = _pick_run(among)
    snapshot = cache.snapshot(info)
    names = {code: languages.name(code) for code in info.languages}
    with st.sidebar:
        sizes = {"item": info.items, "language": len(info.languages), "layer": info.layers}
        thought = f" · thinking {counted(info.think, 'token')}" if info.think else ""
        show.small(" · ".join(counted(count, noun) for noun, count in sizes.items()) + thought)
        given: JsonObject = {
            "languages": url.several(WIDGETS["languages"], "languages", names, placeholder="All languages")
        }
        if info.kind is Kind.SHORT_ANSWER:
            given["confidence"] = _pick_confidence(snapshot)
        with st.expander("Expert settings", key="expert"):
            _paper_switch(info)
            given |= _pick_reading(info) | {"subjects": _pick_subjects(lensing.subjects(snapshot))}
            given |= pick_bins() if bins else {}
            given |= _pick_fitting(info, names) if fitting else {}
    return Selection(cache.opened(info, Settings(**given)))
