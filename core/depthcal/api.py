"""A stored run as DataFrames, for a notebook."""

import os
from typing import Literal

import pandas as pd

from depthcal.analysis import scores
from depthcal.measure.head import head_of
from depthcal.records import Confidence, Readout, Settings, View
from depthcal.reports.study import Study
from depthcal.store import demo


class Run:
    """Made by `open_run`. Rates are fractions, and layers count from 1."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.id: str = study.info.run
        self.model: str = study.info.model
        self.benchmark: str = study.info.benchmark
        self.languages: list[str] = study.info.languages

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self._study.info.title}>"

    def predictions(self) -> pd.DataFrame:
        """One row per item and layer, as in the SQL view `predictions`."""
        return self._study.table("predictions")

    def metrics(self, layer: int | Literal["final", "all"] = "final", *, bins: int = 10) -> pd.DataFrame:
        """One row per language and layer, as `depthcal metrics` prints them."""
        return scores.at_layers(self._study.data, str(layer), n_bins=bins)

    def compare(self, *, seed: int = 0) -> pd.DataFrame:
        """One row per calibration method and language, as `depthcal compare` prints them."""
        study = self._study
        return Study(
            study.store, study.info, study.data.view, Settings(seed=seed), study.lab.head
        ).comparison.table


def open_run(
    run: str | None = None,
    *,
    store: str | os.PathLike[str] | None = None,
    readout: Readout = "options",
    confidence: Confidence = "geometric-mean",
) -> Run:
    """A run by its id; by default the one last measured or imported."""
    opened = demo.open_store(None if store is None else os.fspath(store))
    info = opened.find(run)
    return Run(Study(opened, info, View(readout=readout, confidence=confidence), head=head_of(opened, info)))
