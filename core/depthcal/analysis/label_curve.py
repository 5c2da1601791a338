"""What a method gains as it is given more labelled questions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis.crossfit import Training
from depthcal.analysis.fit_context import FitContext
from depthcal.analysis.scores import with_intervals
from depthcal.calibration import metrics
from depthcal.calibration.metrics.bootstrap import REFIT_WIDENING, mean_of
from depthcal.records.folds import question_ranks, sample, splits
from depthcal.records.settings import Fitting
from depthcal.records.trajectories import Trajectories

_SIZES = (10, 20, 40, 80, 160, 320, 640)


def _places(data: Trajectories, ranks: NDArray, held_out: NDArray) -> NDArray:
    """Return each item's place, from 1, among its language's training questions. A held-out item has 0."""
    places = np.zeros(len(data), dtype=int)
    for rows in data.slices.values():
        training = ~held_out[rows]
        places[rows][training] = 1 + np.unique(ranks[rows][training], return_inverse=True)[1]
    return places


def label_curve(
    data: Trajectories,
    scored: Trajectories,
    fitting: Fitting,
    methods: Sequence[str],
    context: FitContext | None = None,
) -> pd.DataFrame:
    """Return each method's held-out change in answer loss against the labelled questions per language.

    The methods are fitted on `data`. The change is the mean over the languages of `scored`, a part of it.
    """
    data = sample(data, fitting.seed)
    ranks, masks = question_ranks(data, fitting.seed + 1), list(splits(data, fitting.folds, fitting.seed))
    places = [_places(data, ranks, held_out) for held_out in masks]
    is_labelled = np.isin(data.language_codes, fitting.fit_on or data.languages)
    most = min(int(place[is_labelled].max(initial=0)) for place in places)
    is_scored = np.any(masks, axis=0) & np.isin(data.row, scored.row)
    held = data.take(is_scored)
    resampler = metrics.Resampler(held.question, seed=fitting.seed)
    rows = []
    for size in [size for size in _SIZES if size < most * 0.8] + [most]:
        changes = np.zeros((len(data), len(methods)))
        for held_out, place in zip(masks, places, strict=True):
            training = Training(data.take(~held_out & (place <= size)), fitting, context)
            test = data.take(held_out)
            final = metrics.item_losses(*test.outcomes())
            for column, method in enumerate(methods):
                prediction = training.fit(method).apply(test)
                losses = metrics.item_losses(prediction.confidence, prediction.correct(test))
                changes[held_out, column] = losses - final
        each = [resampler.means(at, changes[is_scored][at]) for at in held.slices.values()]
        for column, method in enumerate(methods):
            change = {"change": mean_of([means[column] for means in each])}
            rows.append({"method": method, "labels": size} | with_intervals(change, REFIT_WIDENING))
    return pd.DataFrame(rows)
