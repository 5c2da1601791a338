"""A stored run under a view."""

from __future__ import annotations

import os
import webbrowser
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from html import escape
from typing import Literal
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from depthcal.api import calibrating, checking, gallery, serving
from depthcal.api.calibrator import Calibrator
from depthcal.api.figures import Figures
from depthcal.api.gallery import FigureName
from depthcal.api.items import Questions
from depthcal.api.methods import Methods
from depthcal.api.progress import Printer
from depthcal.api.provenance import changed_settings
from depthcal.api.stored import StoredRun
from depthcal.api.tables import Scores
from depthcal.api.viewed import ViewedRun
from depthcal.calibration.methods.base import NEEDS_STATES, NO_STATES
from depthcal.display.sentences import claims, runs
from depthcal.records.errors import InputError, as_argument, setting
from depthcal.records.listeners import Listener
from depthcal.records.runs import RunInfo
from depthcal.records.settings import (
    DEFAULT_FITTING,
    AnswerMode,
    Binning,
    Bins,
    Confidence,
    Fitting,
    Lens,
    Match,
    Metric,
    Preset,
    Readout,
    Rule,
    Scope,
    View,
    fitting_of,
)
from depthcal.store import Store, demo
from depthcal.store.sharing import SharedStore

Names = str | Sequence[str]  # several, or one string of them between commas


def as_names(names: Names | None, argument: str) -> tuple[str, ...]:
    """Languages, subjects or labels, however an argument lists them."""
    parts = names.split(",") if isinstance(names, str) else () if names is None else names
    if not isinstance(parts, Iterable):
        raise InputError(f"{setting(argument)} takes a list of names, and {names!r} is none.")
    return tuple(dict.fromkeys(filter(None, (str(part).strip() for part in parts))))


def paper_view(info: RunInfo, view: View) -> View:
    """The view with as much of the paper's literal recipe as this run can give."""
    lens: Lens = "raw" if "raw" in info.recorded_lenses else info.lens
    return replace(view, lens=lens, readout="vocabulary" if info.has_top_token else "options")


class Run:
    """Made by `measure`, `from_predictions` or `open_run`. Rates are fractions, and layers count from 1.

    What the Python reference lists is public. Its other members serve the dashboard, the command line and
    the reports, and may change.

    Attributes:
        id: The run's id.
        model: The model's name.
        benchmark: The benchmark's name.
        languages: The codes of the languages under this view.
        layers: How many layers it has under this view.
        lens: The lens through which this view reads them.
    """

    def __init__(self, viewed: ViewedRun) -> None:
        self.viewed = viewed
        self.info, self.read_as = viewed.info, viewed.view
        self.scores, self.questions, self.figures = Scores(viewed), Questions(viewed), Figures(viewed)
        self.id: str = self.info.run
        self.model: str = self.info.model
        self.benchmark: str = self.info.benchmark
        self.languages: list[str] = viewed.data.languages
        self.layers: int = viewed.data.layers
        self.lens: Lens = viewed.view.lens or self.info.lens
        self.layer_numbers = viewed.data.layer_numbers
        self.has_options, self.same_answer = viewed.data.has_options, viewed.data.same_answer
        self.has_entropy = viewed.data.entropy is not None
        self.counts = {code: rows.stop - rows.start for code, rows in viewed.data.slices.items()}

    @staticmethod
    def of(store: Store, info: RunInfo, view: View | None = None, *, computes: bool = True) -> Run:
        """For depthcal's own front ends. With `computes` off, what is slow is left to a job."""
        stored = StoredRun(store, info, computes=computes)
        return Run(ViewedRun(stored, view or stored.default_view))

    def under(self, view: View) -> Run:
        """For depthcal's own front ends: the same run under this very view."""
        return Run(self.viewed.under(view))

    def shared_as(self, store: SharedStore) -> Run:
        """For depthcal's own front ends: the same run and view, with only the text that `store` shows."""
        if store.scope.text and not store.scope.subjects:
            return self
        return Run.of(store, self.info, self.read_as, computes=self.viewed.stored.computes)

    def for_pictures(self) -> Run:
        """For depthcal's own front ends: through the centred lens, in the place of the normed one."""
        if self.lens == "normed":
            with suppress(InputError):
                return self.view(lens="centred")
        return self

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.info.title}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        shown = self.metrics().set_index("language")[["n", "accuracy", "ece", "brier", "auroc"]]
        sentences = (
            runs.set_up(self.info, self.read_as, self.counts),
            runs.language_gap(self.scores.language_gap()),
        )
        table = shown.to_html(float_format="{:.1%}".format, na_rep="", border=0)
        return (
            f"<p><b>{escape(self.info.title)}</b> (run "
            f"{self.id})</p><p>{escape(' '.join(sentences))}</p>{table}"
        )

    def _methods(self, preset: Preset | None, rule: Rule | None, folds: int | None, rest: Fitting) -> Methods:
        viewed = self.viewed.under(paper_view(self.info, self.read_as)) if preset else self.viewed
        return Methods(viewed, fitting_of(preset, rule, folds, rest))

    def view(
        self,
        *,
        lens: Lens | None = None,
        readout: Readout | None = None,
        confidence: Confidence | None = None,
        match: Match | None = None,
        languages: Names | None = None,
        subjects: Names | None = None,
    ) -> Run:
        """The same run, read in another way. What is left out stays as it is.

        Args:
            lens: How a layer before the last is turned into an answer.
            readout: A softmax over the options, or the top token of the whole vocabulary.
            confidence: Which confidence of a short answer is used.
            match: The rule by which a short answer is right.
            languages: Score these languages alone. An empty list means all.
            subjects: Score these subjects alone. A name after a minus sign is left out instead.
        """
        now = self.read_as
        view = View(
            lens=lens or now.lens,
            readout=readout or now.readout,
            confidence=confidence or now.confidence,
            match=match or now.match,
            languages=now.languages if languages is None else as_names(languages, "languages"),
            subjects=now.subjects if subjects is None else as_names(subjects, "subjects"),
        )
        return self.under(view)

    def predictions(self) -> pd.DataFrame:
        """One row per item and layer under this view, with the columns of the SQL view `predictions`."""
        return self.questions.predictions()

    def metrics(
        self, layer: int | Literal["final", "all"] = "final", *, bins: int = 10, binning: Binning = "width"
    ) -> pd.DataFrame:
        """One row per language and layer, as `depthcal metrics` prints them."""
        return self.scores.at_layers(layer, Bins(bins, binning)).copy()

    def flips(self) -> pd.DataFrame:
        """For each layer that beats chance: the answers that the last layer lost and won against it.

        `lost_by_luck` is how many a layer would have had that knows no more than the last. Under the
        centred lens, `still_lost` counts those that remain once the last layer's letter bias is off too.
        """
        return self.scores.flips().copy()

    def states(self, layers: int | Sequence[int] | None = None) -> NDArray:
        """The hidden states at the answer position, as (items, layers, width), in the order of `predictions`.

        They are each block's output, before the final norm. A run of format 1 holds what its head received.

        Args:
            layers: Their numbers. By default, all.
        """
        data = self.viewed.data
        if data.activations is None or not data.has_states:
            raise InputError(
                f"This run cannot give `states`. {NEEDS_STATES if data.activations else NO_STATES}"
            )
        numbers = data.layer_numbers if layers is None else np.atleast_1d(layers).tolist()
        return data.activations.files.states(data.row, [data.index_of(number) for number in numbers])

    def figure(
        self,
        name: FigureName,
        *,
        layer: int | None = None,
        metric: Metric | None = None,
        bins: int = 10,
        binning: Binning = "width",
        language: str | None = None,
        item: str | None = None,
        method: str | None = None,
        target: float = 0.2,
        against: Sequence[Run] = (),
        seed: int = 0,
        preset: Preset | None = None,
        rule: Rule | None = None,
        scope: Scope = "global",
        answer: AnswerMode = "own",
        folds: int | None = None,
        fit_on: Names = (),
    ) -> go.Figure:
        """A chart of the dashboard under this view, as a plotly Figure.

        Args:
            name: Of the layers: "languages", "reliability", "reliability-by-language", "layers", "entropy",
                "heatmap", "lenses", "scale", "heads", "flip" or "flip-counts". Of one `item`: "question" or
                "translations". Of several runs: "runs". Of the methods: "methods", "before-and-after",
                "chosen-layers", "by-hand", "transfer", "labels" or "risk-coverage". Of short answers:
                "confidences".
            layer: The one to mark, or to draw beside the last. By default, the best before the last.
            metric: For "layers", "entropy" and "heatmap".
            bins: For ECE and the reliability diagrams, with `binning`.
            language: For "question" and "methods".
            item: A question's id.
            method: By default, the recommended one.
            target: The error rate that "risk-coverage" marks.
            against: The other runs of "runs".

        The other arguments are `compare`'s.
        """
        from depthcal.api.comparing import chart_against  # which is built on this class

        if name == "runs":
            return chart_against(self, against).figure
        rest = Fitting(scope=scope, answer=answer, seed=seed, fit_on=as_names(fit_on, "fit_on"))
        chosen = gallery.Choices(
            layer=layer,
            metric=metric,
            bins=Bins(bins, binning),
            language=language,
            item=item,
            method=method,
            target=target,
        )
        return gallery.draw(name, self._methods(preset, rule, folds, rest), chosen).figure

    def show(self, *, browser: bool = True) -> str:
        """Open the dashboard on this run and view, and return its address. It runs until Python ends."""
        settings = {"run": self.id} | changed_settings(self.info, self.read_as)
        query = {
            name: ",".join(value) if isinstance(value, tuple) else value for name, value in settings.items()
        }
        address = f"{serving.address_of(self.viewed.stored.store.path)}/?{urlencode(query)}"
        if browser:
            webbrowser.open(address)
        return address

    def methods(self, fitting: Fitting = DEFAULT_FITTING, listener: Listener | None = None) -> Methods:
        """For depthcal's own front ends: all that is fitted under these settings."""
        return Methods(self.viewed, fitting, listener)

    def compare(
        self,
        *,
        seed: int = 0,
        preset: Preset | None = None,
        rule: Rule | None = None,
        scope: Scope = "global",
        answer: AnswerMode = "own",
        folds: int | None = None,
        fit_on: Names = (),
    ) -> pd.DataFrame:
        """One row per calibration method and language, as `depthcal compare` prints them.

        Args:
            seed: Of the folds and the bootstrap.
            preset: "paper" sets the paper's lens, read-out, rule and single split.
            rule: Which layers may be selected; "guarded" by default.
            scope: One best layer for all languages, or one for each.
            answer: Whether a method gives its own answer, or keeps the final layer's.
            folds: 5 by default; 1 is a single split in halves.
            fit_on: Use the labels of these languages alone, and score all.
        """
        rest = Fitting(scope=scope, answer=answer, seed=seed, fit_on=as_names(fit_on, "fit_on"))
        return self._methods(preset, rule, folds, rest).table(as_argument)

    def claims(
        self,
        *,
        seed: int = 0,
        preset: Preset | None = None,
        rule: Rule | None = None,
        scope: Scope = "global",
        answer: AnswerMode = "own",
        folds: int | None = None,
        fit_on: Names = (),
    ) -> pd.DataFrame:
        """The paper's claims on this run, each with its result and evidence. See `compare`'s arguments."""
        rest = Fitting(scope=scope, answer=answer, seed=seed, fit_on=as_names(fit_on, "fit_on"))
        return claims.table(self._methods(preset, rule, folds, rest).claims())

    def calibrator(
        self,
        method: str | None = None,
        target: float = 0.2,
        *,
        seed: int = 0,
        preset: Preset | None = None,
        rule: Rule | None = None,
        scope: Scope = "global",
        answer: AnswerMode = "own",
        folds: int | None = None,
        fit_on: Names = (),
    ) -> Calibrator:
        """A method fitted on half of the questions, with thresholds certified on the other half.

        Args:
            method: By default, the one that the fitting half recommends.
            target: The error rate that the answers above a threshold may have.

        The other arguments are `compare`'s.
        """
        rest = Fitting(scope=scope, answer=answer, seed=seed, fit_on=as_names(fit_on, "fit_on"))
        return calibrating.calibrator(self._methods(preset, rule, folds, rest), method, target)

    def check(self, calibrator: Calibrator) -> pd.DataFrame:
        """Test a calibrator on this run's new questions. It gives the rows that `depthcal check` prints.

        `holds` is false where the error rate among the answered questions is above the calibrator's target by
        more than chance. Questions that it was fitted on are left out, with a notice.
        """
        if not isinstance(calibrator, Calibrator):
            raise InputError(
                f"{setting('calibrator')} must be a Calibrator. Open a file with `load_calibrator`."
            )
        return checking.check(calibrator.frozen, self.viewed, Printer())


def open_run(
    run: str | None = None,
    *,
    store: str | os.PathLike[str] | None = None,
    readout: Readout = "options",
    confidence: Confidence = "geometric-mean",
    lens: Lens | None = None,
    match: Match | None = None,
    languages: Names = (),
    subjects: Names = (),
) -> Run:
    """A run by its id or the start of it; by default the one last measured or imported.

    `store` is the DuckDB file, by default the command line's. `Run.view` explains the other arguments.
    """
    opened = demo.open_store(store)
    view = View(
        lens=lens,
        readout=readout,
        confidence=confidence,
        match=match,
        languages=as_names(languages, "languages"),
        subjects=as_names(subjects, "subjects"),
    )
    return Run.of(opened, opened.find(run), view)
