"""`Run`, the public face of a stored run, and `open_run`."""

from __future__ import annotations

import os
import webbrowser
from collections.abc import Mapping, Sequence
from dataclasses import fields
from html import escape
from typing import Literal
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from depthcal.api import (
    calibrating,
    checking,
    gallery,
    items,
    methods,
    serving,
    stopping,
    tables,
    transferring,
)
from depthcal.api.calibrator import Calibrator
from depthcal.api.gallery import ChartOptions
from depthcal.api.progress import ProgressBar
from depthcal.api.viewed import ViewedRun
from depthcal.calibration.methods.base import NEEDS_STATES, NO_STATES
from depthcal.display.sentences import claims, runs
from depthcal.records.errors import InputError, as_argument, setting
from depthcal.records.names import FigureName, TableName
from depthcal.records.settings import (
    AnswerMode,
    Binning,
    Confidence,
    Lens,
    Match,
    MaxLayer,
    Metric,
    Names,
    Preset,
    Readout,
    Rule,
    Scope,
    Settings,
    take_fields,
)
from depthcal.store import demo
from depthcal.store.snapshot import Snapshot


class Run(ViewedRun):
    """Made by `measure`, `from_predictions` or `open_run`. Rates are fractions, and layers count from 1.

    It shows the run as it was when it was opened, even if the run is extended later.

    Attributes:
        id: The run's id.
        model: The model's name.
        benchmark: The benchmark's name.
        languages: The codes of the languages under this view.
        layers: How many layers it has under this view.
        lens: The lens through which this view reads them.
    """

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.info.title}>"

    def _with(self, arguments: Mapping[str, object]) -> Run:
        """Return the run under those of a method's arguments that are settings and were given."""
        given = {field.name: arguments.get(field.name) for field in fields(Settings)}
        return self.with_settings(**{name: value for name, value in given.items() if value is not None})

    def _repr_html_(self) -> str:
        """Return what a notebook shows."""
        shown = self.metrics().set_index("language")[["n", "accuracy", "ece", "brier", "auroc"]]
        sentences = (
            runs.set_up(self.info, self.current_view, self.counts),
            runs.language_gap(tables.language_gap(self)),
        )
        table = shown.to_html(float_format="{:.1%}".format, na_rep="", border=0)
        return (
            f"<p><b>{escape(self.info.title)}</b> (run "
            f"{self.id})</p><p>{escape(' '.join(sentences))}</p>{table}"
        )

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
        return self._with(locals()).loaded()

    def predictions(self) -> pd.DataFrame:
        """One row per item and layer under this view, with the columns of the SQL view `predictions`."""
        return items.predictions(self)

    def metrics(
        self, layer: int | Literal["final", "all"] = "final", *, bins: int = 10, binning: Binning = "width"
    ) -> pd.DataFrame:
        """One row per language and layer, as `depthcal metrics` prints them."""
        return tables.at_layers(self._with(locals()), layer).copy()

    def flips(self) -> pd.DataFrame:
        """For each layer that beats chance: the answers that the last layer lost and won against it.

        `lost_by_luck` is how many a layer would have had that knows no more than the last. Under the
        centred lens, `still_lost` counts those that remain once the last layer's letter bias is off too.
        """
        return tables.flip_counts(self).copy()

    def states(self, layers: int | Sequence[int] | None = None) -> NDArray:
        """The hidden states at the answer position, as (items, layers, width), in the order of `predictions`.

        They are each block's output, before the final norm. A run of format 1 holds what its head received.

        Args:
            layers: Their numbers. By default, all.
        """
        data = self.data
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
        same_ids: bool = False,
    ) -> go.Figure:
        """A chart of the dashboard under this view, as a plotly Figure.

        Args:
            name: Of the layers: "languages", "reliability", "reliability-by-language", "layers", "entropy",
                "heatmap", "lenses", "scale", "heads", "flip" or "flip-counts". Of one `item`: "question" or
                "translations". Of several runs: "runs". Of the methods: "methods", "before-and-after",
                "chosen-layers", "by-hand", "transfer", "labels", "stop-early" or "risk-coverage". Of short
                answers: "confidences". Of its budgets of thought: "thinking", or for one `item` "thought".
            layer: The one to mark, or to draw beside the last. By default, the best before the last.
            metric: For "layers", "entropy" and "heatmap".
            bins: For ECE and the reliability diagrams, with `binning`.
            language: For "question", "thought", "methods" and "risk-coverage".
            item: A question's id.
            method: By default, the recommended one.
            target: The error rate that "risk-coverage" marks.
            against: The other runs of "runs".
            same_ids: Whether an id means the same question in all those runs, where nothing else shows it.

        The other arguments are `compare`'s.
        """
        arguments = dict(locals())
        return gallery.chart(name, self._with(arguments), take_fields(ChartOptions, arguments)).figure

    def table(
        self,
        name: TableName,
        *,
        layer: int | None = None,
        bins: int = 10,
        binning: Binning = "width",
        method: Names | None = None,
        good: Sequence[int] | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        against: Sequence[Run] = (),
        same_ids: bool = False,
        seed: int = 0,
        preset: Preset | None = None,
        rule: Rule | None = None,
        scope: Scope = "global",
        answer: AnswerMode = "own",
        folds: int | None = None,
        fit_on: Names = (),
    ) -> pd.DataFrame:
        """The numbers of a page of the dashboard under this view, as `depthcal export` writes them.

        Args:
            name: "predictions", "metrics", "methods", "flips", "answers" or "thoughts"; or the numbers behind
                the figure "languages", "reliability", "reliability-by-language", "confidences", "runs",
                "before-and-after", "chosen-layers", "by-hand", "transfer", "labels", "stop-early",
                "risk-coverage" or "thinking".
            layer: One layer, in place of the last for "languages", and of all for "metrics" and the
                reliability bins. For "by-hand" it is the best layer.
            method: By default, the recommended one. "labels" takes several.
            good: The good layers of "by-hand", with the strengths `alpha` and `beta`.

        The other arguments are `figure`'s.
        """
        arguments = dict(locals())
        return gallery.table(name, self._with(arguments), take_fields(ChartOptions, arguments), as_argument)

    def show(self, *, browser: bool = True) -> str:
        """Open the dashboard on this run and view, and return its address. It runs until Python ends."""
        settings = {"run": self.id} | self.changed_settings
        query = {
            name: ",".join(value) if isinstance(value, tuple) else value for name, value in settings.items()
        }
        address = f"{serving.address_of(self.snapshot.store.path)}/?{urlencode(query)}"
        if browser:
            webbrowser.open(address)
        return address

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
        fit_run: str | Run | None = None,
        max_layer: MaxLayer | None = None,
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
            fit_run: Fit on this other run of the model, or on the run of this id, and score the questions
                that it lacks. `home_loss` is then the loss of the same method when it is fitted here.
            max_layer: Fit every method as if the model ended at this layer. `loss_vs_whole` then sets each
                against the whole model's best. "auto" takes the lowest layer that is shown to be no worse,
                within 5% of that answer loss, and else the last.
        """
        run = self._with(locals() | {"max_layer": None})
        if fit_run is None:
            return methods.table(stopping.cut(run, max_layer), as_argument)
        store = self.snapshot.store
        other = fit_run.snapshot if isinstance(fit_run, Run) else Snapshot(store, store.find(fit_run).run)
        fitted = stopping.cut(transferring.fitted_like(run, other), max_layer)
        return transferring.table(
            run.with_settings(max_layer=fitted.current_view.max_layer), fitted, as_argument
        )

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
        return claims.table(methods.tested_claims(self._with(locals())))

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
        max_layer: MaxLayer | None = None,
    ) -> Calibrator:
        """A method fitted on half of the questions, with thresholds certified on the other half.

        Args:
            method: By default, the one that the fitting half recommends.
            target: The error rate that the answers above a threshold may have.
            max_layer: The last layer that it reads, or "auto". The blocks above are neither loaded nor run.

        The other arguments are `compare`'s.
        """
        run = self._with(locals() | {"max_layer": None})
        return calibrating.calibrator(stopping.cut(run, max_layer, method), method, target)

    def check(self, calibrator: Calibrator) -> pd.DataFrame:
        """Test a calibrator on this run's new questions. It gives the rows that `depthcal check` prints.

        Each language's `result` is "holds", "broken", "unclear" or "uncovered", and `holds` is True, False
        or None. Repeats and the questions that it was fitted on are left out, with a notice.
        """
        if not isinstance(calibrator, Calibrator):
            raise InputError(
                f"{setting('calibrator')} must be a Calibrator. Open a file with `load_calibrator`."
            )
        return checking.check(calibrator.frozen, self, ProgressBar())


def open_run(
    run: str | None = None,
    *,
    store: str | os.PathLike[str] | None = None,
    readout: Readout | None = None,
    confidence: Confidence | None = None,
    lens: Lens | None = None,
    match: Match | None = None,
    languages: Names = (),
    subjects: Names = (),
) -> Run:
    """A run by its id or the start of it; by default the one last measured or imported.

    `store` is the DuckDB file, by default the command line's. `Run.view` explains the other arguments.
    """
    settings, opened = take_fields(Settings, locals()), demo.open_store(store)
    return Run.of(Snapshot(opened, opened.find(run).run), settings).loaded()
