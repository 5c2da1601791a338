"""Methods that are fitted on one run and scored on another of the same model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from depthcal.analysis import checking
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import fit_elsewhere
from depthcal.analysis.verdict import Verdict, judge
from depthcal.api import lensing, methods
from depthcal.api.viewed import ViewedRun
from depthcal.records.caching import cached, cached_large
from depthcal.records.errors import InputError, Setting, setting
from depthcal.records.runs import RunInfo
from depthcal.records.trajectories import Trajectories
from depthcal.store.snapshot import Snapshot


def is_same_model(first: RunInfo, second: RunInfo) -> bool:
    """Return whether two runs are of one model and one kind, so that they can share a method."""

    def identity(info: RunInfo) -> tuple[object, ...]:
        return (
            info.kind,
            info.layer_numbers,
            (info.spec.revision, info.spec.base) if info.spec else info.model,
        )

    return identity(first) == identity(second)


def fitted_like(run: ViewedRun, snapshot: Snapshot) -> ViewedRun:
    """Return the run to fit on, read as `run` is, or refuse it. All its languages and subjects are kept."""
    if snapshot.info.run == run.id or not is_same_model(run.info, snapshot.info):
        raise InputError(
            f"The run {snapshot.info.run} ({snapshot.info.title}) is not another {run.info.kind} run of "
            f"{run.model} with the same weights. Choose another {setting('fit_run')}."
        )
    readout = run.current_view.readout
    return ViewedRun.of(
        snapshot, replace(run.settings, lens=run.lens, readout=readout, languages=(), subjects=())
    )


def _unseen(run: ViewedRun, other: ViewedRun) -> Trajectories:
    """Return the run's items without the questions that the other run has, in any language."""
    whole = run.unfiltered()
    known = set().union(*checking.digests(other.data, other.texts))
    shared = np.array([bool(own & known) for own in checking.digests(whole.data, whole.texts)])
    if run.info.spec and other.info.spec and run.benchmark == other.benchmark:
        shared |= np.isin(whole.data.item, other.data.item)
    unseen = run.data.take(~np.isin(run.data.question, whole.data.question[shared]))
    if not len(unseen):
        raise InputError(
            f"The run {other.id} has every question of the run {run.id}, so none is left to score. Choose "
            f"another {setting('fit_run')}."
        )
    return unseen


@cached_large
def comparison(run: ViewedRun, other: ViewedRun) -> Comparison:
    """Return the comparison of the methods when they are fitted on `other`."""
    there = lensing.fit_context(other.snapshot, other.current_view, other.fitting.fit_on)
    here = lensing.fit_context(run.snapshot, run.current_view)
    return Comparison(fit_elsewhere(there, here, _unseen(run, other), other.fitting, run.listener))


@cached
def verdict(run: ViewedRun, other: ViewedRun) -> Verdict:
    """Return which method to take from `other` to this run, and whether the layers still help."""
    return judge(comparison(run, other))


def table(run: ViewedRun, other: ViewedRun, naming: Callable[[Setting], str]) -> pd.DataFrame:
    """Return `methods.table` for the methods of `other`.

    The columns that start with `home_` are the same method's, when it is cross-fitted on this run itself.
    """
    away, found = comparison(run, other), verdict(run, other)
    whole = comparison(run.uncut(), other.uncut())
    rows = methods.with_worded_reasons(methods.tabulate(away, whole, found), naming)
    home_fits = methods.comparison(run.with_settings(folds=max(run.fitting.folds, 2))).fits.only(away.data)
    home = Comparison(home_fits)
    at_home = methods.tabulate(home, home, found)
    changes = (f"{change}{end}" for change in ("loss_change", "saving") for end in ("", "_low", "_high"))
    names = {name: f"home_{name}" for name in ("loss", *changes)}
    return rows.merge(at_home[["method", "language", *names]].rename(columns=names), how="left")
