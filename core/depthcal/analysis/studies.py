"""Further questions about the methods: stability, transfer, labels needed, settings by hand."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from depthcal import metrics
from depthcal.analysis.crossfit import CrossFit, Lab, fit, question_ranks, selector, splits
from depthcal.analysis.scores import ALL, with_intervals
from depthcal.methods import METHODS, Method, UnavailableError, selection
from depthcal.methods.base import ANY, of_layer
from depthcal.methods.mixes import MixMethod
from depthcal.metrics.bootstrap import REFIT_WIDENING, mean_of
from depthcal.records import Settings
from depthcal.trajectories import Trajectories

MOST_QUESTIONS = 2000  # these studies refit many times, so a large run is sampled


def _sample(data: Trajectories, seed: int) -> Trajectories:
    return data.take(question_ranks(data, seed) < MOST_QUESTIONS)


def chosen_layers(data: Trajectories, settings: Settings) -> pd.DataFrame:
    """Per language and for `all`: the share of resamples that pick each layer, and the pick itself."""
    by_language = Settings(rule=settings.rule, scope="language", answer=settings.answer, seed=settings.seed)
    choices = selection.select(data, by_language)
    return pd.DataFrame(
        {
            "language": ALL if code == ANY else code,
            "layer": number,
            "share": shares[index],
            "best": index == choices[code].best,
            "good": index in choices[code].good,
        }
        for code, shares in selection.stability(data, by_language).items()
        for index, number in enumerate(data.layer_numbers)
    )


def transfer(data: Trajectories, settings: Settings, method: str, lab: Lab | None = None) -> pd.DataFrame:
    """The change in answer loss when a method is fitted on one language and scored on another.

    A scored question is never fitted on, in any language.
    """
    data = _sample(data, settings.seed)
    final = metrics.item_losses(data.confidence[:, -1], data.correct[:, -1])
    rows = []
    for source in data.languages:
        change = np.full(len(data), np.nan)
        for held_out in splits(data, settings):
            train, test = data.take(~held_out).only([source]), data.take(held_out)
            if len(train):
                prediction = fit(method, train, settings, lab).apply(test)
                change[held_out] = (
                    metrics.item_losses(prediction.confidence, prediction.correct(test)) - final[held_out]
                )
        rows += [
            {"fitted_on": source, "scored_on": code, "change": pd.Series(change[at]).mean()}
            for code, at in data.slices.items()
        ]
    return pd.DataFrame(rows)


def label_curve(
    data: Trajectories, settings: Settings, methods: Sequence[str], lab: Lab | None = None
) -> pd.DataFrame:
    """Each method's held-out change in answer loss against the number of labelled questions."""
    data = _sample(data, settings.seed)
    ranks, masks = question_ranks(data, settings.seed + 1), list(splits(data, settings))
    scored = np.any(masks, axis=0)
    held = data.take(scored)
    resampler = metrics.Resampler(held.question, seed=settings.seed)
    most = min(len(np.unique(ranks[~mask])) for mask in masks)
    rows = []
    for size in [size for size in (10, 20, 40, 80, 160, 320, 640) if size < most * 0.8] + [most]:
        changes = np.zeros((len(data), len(methods)))
        for held_out in masks:
            train = data.take(np.isin(ranks, np.unique(ranks[~held_out])[:size]))
            test, select = data.take(held_out), selector(train)
            final = metrics.item_losses(test.confidence[:, -1], test.correct[:, -1])
            for column, method in enumerate(methods):
                prediction = fit(method, train, settings, lab, select).apply(test)
                changes[held_out, column] = (
                    metrics.item_losses(prediction.confidence, prediction.correct(test)) - final
                )
        each = [resampler.means(at, changes[scored][at]) for at in held.slices.values()]
        for column, method in enumerate(methods):
            change = {"change": mean_of([means[column] for means in each])}
            rows.append({"method": method, "labels": size} | with_intervals(change, REFIT_WIDENING))
    return pd.DataFrame(rows)


def by_hand(
    data: Trajectories,
    settings: Settings,
    lab: Lab | None,
    *,
    layer: int,
    layers: Sequence[int],
    alpha: float,
    beta: float,
) -> CrossFit:
    """The paper's mixes at settings that a person chose. Nothing is held out, so it proves nothing."""
    result = CrossFit(settings, data, {"final": of_layer(data, -1)})
    for name, kind in METHODS.items():
        if issubclass(kind, MixMethod):
            method = kind(settings, lab.mix if lab else None)
            strength = alpha if name == "contrastive" else beta
            method.params = {ANY: {"best": layer, "good": list(layers), "strength": strength}}
            try:
                method.check(data)
                result.predictions[name] = method.apply(data)
            except UnavailableError as error:
                result.unavailable[name] = str(error)
    return result


def plain_scores(fits: CrossFit) -> pd.DataFrame:
    """Each method's figures as means over languages, without intervals."""
    rows = []
    for method in fits.predictions:
        confidence, correct = fits.outcomes(method)
        each = pd.DataFrame(
            {
                "accuracy": correct[at].mean(),
                "ece": metrics.ece(confidence[at], correct[at]),
                "floor": metrics.noise_floor(confidence[at]),
                "brier": metrics.brier(confidence[at], correct[at]),
                "auroc": metrics.auroc(confidence[at], correct[at]),
                "loss": metrics.answer_loss(confidence[at], correct[at]),
            }
            for at in fits.data.slices.values()
        )
        rows.append({"method": method} | each.mean().to_dict())
    return pd.DataFrame(rows)


def one_question(fits: CrossFit, position: int) -> pd.DataFrame:
    """What each method answers for one item, and how sure it is."""
    return pd.DataFrame(
        {
            "method": method,
            "answer": int(prediction.answer[position]) if fits.data.has_options else -1,
            "confidence": prediction.confidence[position],
            "correct": prediction.correct(fits.data)[position],
        }
        for method, prediction in fits.predictions.items()
    )


def fit_all(data: Trajectories, settings: Settings) -> list[Method]:
    """Every method that needs no hidden states, fitted on all of a run, for new questions."""
    select, fitted = selector(data), []
    for name in (name for name, kind in METHODS.items() if not kind.slow):
        with suppress(UnavailableError):
            fitted.append(fit(name, data, settings, None, select))
    return fitted


def new_question(methods: Sequence[Method], one: Trajectories) -> pd.DataFrame:
    fits = CrossFit(methods[0].settings, one)
    for method in methods:
        with suppress(UnavailableError):
            fits.predictions[method.id] = method.apply(one)
    return one_question(fits, 0).drop(columns="correct")
