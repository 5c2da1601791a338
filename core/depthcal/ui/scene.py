"""The shared picker: which run, languages, layer and read-out a page shows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

import pandas as pd
import streamlit as st

from depthcal import languages
from depthcal.analysis import health, scores
from depthcal.metrics.bins import Binning
from depthcal.records import Confidence, Readout, Rule, RunInfo, View, counted
from depthcal.trajectories import Trajectories
from depthcal.ui import data as cache
from depthcal.ui import show, url

T = TypeVar("T")
_READOUTS: dict[Readout, str] = {"options": "Options", "vocabulary": "Vocabulary"}
_RULES: dict[Rule, str] = {
    "exact": "Exact match (MKQA)",
    "prem": "PREM (MlingConf)",
    "unicode": "Unicode-aware match",
}
_BINNINGS: dict[Binning, str] = {"width": "Equal width", "mass": "Equal size"}


@dataclass(frozen=True)
class Scene:
    info: RunInfo
    whole: Trajectories  # every language and subject, on which methods are fitted
    data: Trajectories  # those that were picked
    layer: int  # an index
    n_bins: int
    binning: Binning
    filters: tuple[tuple[str, ...], tuple[str, ...]]  # languages, subjects

    @property
    def bins(self) -> dict[str, Any]:
        return {"n_bins": self.n_bins, "binning": self.binning}

    def memo(
        self, key: Hashable, compute: Callable[[], T], *, filtered: bool = True, heavy: bool = False
    ) -> T:
        """Cache a result of the picked items; or, unless `filtered`, of the whole run."""
        identity = (self.info.run, self.info.stamp, self.whole.view, self.filters if filtered else None)
        return cache.memo((identity, key), compute, large=heavy and cache.is_large(self.info))

    def summary(self, layer: int = -1, *, paper_scripts: bool = False) -> pd.DataFrame:
        layer %= self.data.layers
        key = ("summary", layer, paper_scripts, self.n_bins, self.binning)
        return self.memo(
            key, lambda: scores.summary(self.data, layer, paper_scripts=paper_scripts, **self.bins)
        )

    def by_layer(self) -> pd.DataFrame:
        """Each language is cached by itself, so that picking other languages costs nothing."""

        def of(code: str) -> pd.DataFrame:
            key = ("layers", code, self.filters[1], self.n_bins, self.binning)
            part = self.data.slices[code]
            return self.memo(key, lambda: scores.by_layer(self.data.take(part), **self.bins), filtered=False)

        return self.memo(
            ("layers", self.n_bins, self.binning),
            lambda: pd.concat(map(of, self.data.languages), ignore_index=True),
        )

    @property
    def middle_layer(self) -> int:
        """The picked layer; while that is the last, the best one before it."""
        if self.layer < self.data.layers - 1:
            return self.layer
        return self.memo("middle", lambda: scores.best_middle_layer(self.data))

    def item(self, language: str, item: str) -> dict[str, Any]:
        return self.memo(
            ("item", language, item),
            lambda: cache.store().item(self.info.run, language, item),
            filtered=False,
        )

    def need_layers(self) -> None:
        if self.data.layers == 1:
            way_out = (
                "Pick another confidence."
                if self.info.short_answer
                else "Import a table with a `layer` column, or measure the model."
            )
            show.stop(f"This page needs several layers, and this data has one. {way_out}")

    def health(self) -> None:
        findings = self.memo("health", lambda: health.check(self.data, cache.store().tallies(self.info.run)))
        if findings:
            show.note(*map(str, findings), kind="warning")


def _pick_run(among: list[RunInfo] | None) -> RunInfo:
    infos = among or [info for info in cache.runs() if info.items]
    if not infos:
        show.stop(
            "There are no runs yet. Start one on the Runs page, or load the shipped ones with "
            "`depthcal demo`."
        )
    labels = cache.labels(sorted(infos, key=lambda info: (info.title, info.run)))
    if url.get("run") not in labels:
        if url.get("run"):
            show.note("The run that this link names is not in this store. Another is shown.", kind="warning")
        url.put("run", infos[0].run)  # pinned, so that a job which writes another run does not move the view
    with st.sidebar:
        chosen = url.choice("Run", "run", labels, always=True, menu=True, help="A model on a benchmark.")
    return next(info for info in infos if info.run == chosen)


def _pick_rule(info: RunInfo) -> Rule:
    return url.choice("An answer is right by", "match", _RULES, info.details["rule"], menu=True)


def _pick_view(info: RunInfo) -> View:
    if info.short_answer:
        kinds: dict[Confidence, str] = {kind: kind for kind in get_args(Confidence)}
        explained = (
            "geometric-mean and sequence come from the answer's token probabilities. scaled-mean "
            "multiplies the mean by a factor fitted on about 100 items, which are then left out; its "
            "default factor simply halves it. p-true and verbalized ask the model. self-consistency is "
            "the share of samples that agree."
        )
        confidence, rule = (url.choice("Confidence", "confidence", kinds, help=explained), _pick_rule(info))
        return View(confidence=confidence, rule=None if rule == info.details["rule"] else rule)
    if info.imported:
        return View()
    explained = (
        "Options: the probability among the option letters. Vocabulary (the paper's): the top token of "
        "the whole vocabulary, which is wrong unless it spells the right letter."
    )
    return View(readout=url.choice("Read-out", "readout", _READOUTS, help=explained))


def pick(*, layer: bool = True, bins: bool = True, among: list[RunInfo] | None = None) -> Scene:
    """Draw the picker in the sidebar. A page leaves out what it would ignore."""
    info = _pick_run(among)
    with st.sidebar:
        sizes = {"item": info.items, "language": len(info.languages), "layer": info.layers}
        show.small(" · ".join(counted(count, noun) for noun, count in sizes.items()))
        names = {code: languages.name(code) for code in info.languages}
        codes = url.several("Languages", "languages", names, placeholder="All languages")
        layer_place = st.container()
        view = _pick_view(info)
    whole = cache.trajectories(info, view)
    numbers = whole.layer_numbers
    number, n_bins, binning = numbers[-1], 10, next(iter(_BINNINGS))
    if layer and whole.layers > 1:
        with layer_place:
            number = url.slider(
                "Layer", "layer", numbers, number, lambda n: f"{n} (final)" if n == numbers[-1] else str(n)
            )
    with st.sidebar:
        known = cache.memo(
            ("subjects", info.run, info.stamp), lambda: sorted(filter(None, set(whole.subject)))
        )
        options = {subject: subject.replace("_", " ") for subject in known}
        subjects = (
            url.several("Subjects", "subjects", options, placeholder="All subjects") if len(known) > 1 else []
        )
        if bins:
            with st.expander("Bins"):
                n_bins = url.slider("Number of bins", "bins", range(2, 31), 10)
                binning = url.choice("Kind", "binning", _BINNINGS)
    filters = (tuple(codes), tuple(subjects))
    data = cache.memo(
        (info.run, info.stamp, view, filters), lambda: whole.only(codes, subjects), large=cache.is_large(info)
    )
    if not len(data):
        show.stop("No question matches these languages and subjects. Clear one of the filters.")
    return Scene(info, whole, data, whole.index_of(number), n_bins, binning, filters)
