"""Further questions about the methods: stability, transfer, settings by hand."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from depthcal.analysis import item_tables, scores
from depthcal.analysis.crossfit import CrossFit, Training, applicable
from depthcal.analysis.fit_context import FitContext
from depthcal.analysis.scores import ALL
from depthcal.calibration import metrics
from depthcal.calibration.methods import METHODS, CalibrationMethod, UnavailableError, selection
from depthcal.calibration.methods.base import ANY, Choice, of_layer
from depthcal.calibration.methods.mixes import MixMethod
from depthcal.records.folds import sample, splits
from depthcal.records.settings import Fitting
from depthcal.records.trajectories import Trajectories


def chosen_layers(data: Trajectories, fitting: Fitting, folds: Sequence[dict[str, Choice]]) -> pd.DataFrame:
    """Return a row per layer for each language, and for `all`, about the choice of the best layer.

    `best` and `good` are the choice on all of `data`, and `share` is the share of resamples that pick the
    layer. `used` is the number of `folds` in which the methods took it as the best for that language.
    """
    by_language = replace(fitting, scope="language")
    choices = selection.select(data, by_language)
    return pd.DataFrame(
        {
            "language": ALL if code == ANY else code,
            "layer": number,
            "share": shares[index],
            "best": index == choices[code].best,
            "good": index in choices[code].good,
            "used": sum(fold.get(code, fold[ANY]).best == index for fold in folds),
        }
        for code, shares in selection.stability(data, by_language).items()
        for index, number in enumerate(data.layer_numbers)
    )


def picks(chosen: pd.DataFrame) -> pd.DataFrame:
    """Return a row per language of `chosen_layers`, with its best, its good and its used layers."""

    def listed(rows: pd.DataFrame) -> pd.Series:
        return rows.groupby("language")["layer"].agg(lambda numbers: ", ".join(map(str, numbers)))

    best = chosen[chosen["best"]]
    return best.assign(
        good_layers=best["language"].map(listed(chosen[chosen["good"]])),
        used_layers=best["language"].map(listed(chosen[chosen["used"] > 0])),
    )


def transfer(
    data: Trajectories, fitting: Fitting, method: str, context: FitContext | None = None
) -> pd.DataFrame:
    """Return the change in answer loss when a method is fitted on one language and scored on another.

    A scored question is never fitted on, in any language.
    """
    data = sample(data, fitting.seed)
    final = metrics.item_losses(*data.outcomes())
    rows = []
    for source in data.languages:
        change = np.full(len(data), np.nan)
        for held_out in splits(data, fitting.folds, fitting.seed):
            train, test = data.take(~held_out), data.take(held_out)
            if source in train.slices:
                prediction = (
                    Training(train, replace(fitting, fit_on=(source,)), context).fit(method).apply(test)
                )
                change[held_out] = (
                    metrics.item_losses(prediction.confidence, prediction.correct(test)) - final[held_out]
                )
        rows += [
            {"fitted_on": source, "scored_on": code, "change": pd.Series(change[at]).mean()}
            for code, at in data.slices.items()
        ]
    return pd.DataFrame(rows)


@dataclass(frozen=True, slots=True, kw_only=True)
class ManualMix:
    """Settings of the paper's mixes that a person chose. Layers are given by their numbers."""

    best: int
    good: tuple[int, ...]
    alpha: float
    beta: float

    def as_read_by(self, method: str) -> "ManualMix":
        """Return the settings with 0 for the strengths that this method does not have."""
        return replace(
            self,
            alpha=self.alpha if method == "contrastive" else 0.0,
            beta=self.beta if method == "steering" else 0.0,
        )


def mixes() -> dict[str, type[MixMethod]]:
    """Return the paper's mixes, by id."""
    return {name: kind for name, kind in METHODS.items() if issubclass(kind, MixMethod)}


def by_hand(
    data: Trajectories, fitting: Fitting, context: FitContext | None, hand: ManualMix, only: str | None = None
) -> CrossFit:
    """Apply the paper's mixes, or `only` one, at a person's settings. Nothing is held out."""
    result = CrossFit(fitting, data, {"final": of_layer(data, -1)})
    layers = {"best": data.index_of(hand.best), "good": [data.index_of(number) for number in hand.good]}
    for name, kind in mixes().items():
        if only in (None, name):
            method = kind(fitting, context.mix if context else None)
            method.params = {ANY: layers | {"strength": hand.alpha if name == "contrastive" else hand.beta}}
            try:
                method.check(data)
                if context and context.head:  # so that the sliders find their other positions cached
                    method.compute_grid(data, method.params[ANY])
                result.predictions[name] = method.apply(data)
            except UnavailableError as error:
                result.unavailable[name] = error
    return result


def plain_scores(fits: CrossFit, method: str) -> dict[str, float]:
    """Return a method's figures as means over languages, without intervals."""
    confidence, correct = fits.outcomes(method)
    parts = [(confidence[at], correct[at]) for at in fits.data.slices.values()]
    return scores.means_of([scores.plain(*part) | {"loss": metrics.answer_loss(*part)} for part in parts])


def one_question(fits: CrossFit, position: int, classes: Sequence[str] = ()) -> pd.DataFrame:
    """Return what each method answers for one item, and how sure it is."""
    answers = np.array([prediction.answer[position] for prediction in fits.predictions.values()])
    return pd.DataFrame(
        {
            "method": list(fits.predictions),
            "answer": item_tables.labels(answers, classes) if fits.data.has_options else None,
            "confidence": [prediction.confidence[position] for prediction in fits.predictions.values()],
            "correct": [prediction.correct(fits.data)[position] for prediction in fits.predictions.values()],
        }
    )


def fit_all(data: Trajectories, fitting: Fitting) -> list[CalibrationMethod]:
    """Fit every method that needs neither side files nor a subject on a whole run, for new questions."""
    training, fitted = Training(data, fitting), []
    for name in applicable(data):
        if not (METHODS[name].slow or METHODS[name].needs_subject):
            with suppress(UnavailableError):
                fitted.append(training.fit(name))
    return fitted


def new_question(methods: Sequence[CalibrationMethod], one: Trajectories) -> pd.DataFrame:
    """Return each method's answer and confidence for a question that is in no run."""
    fits = CrossFit(methods[0].fitting, one)
    for method in methods:
        with suppress(UnavailableError):
            fits.predictions[method.id] = method.apply(one)
    return one_question(fits, 0).drop(columns="correct")
