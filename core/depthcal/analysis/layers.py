"""Which layers beat chance, which is best, and how much of a layer's calibration is only scale."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.calibration import metrics
from depthcal.calibration.fitting.arrays import about_mean, log_odds, softmax
from depthcal.calibration.fitting.logistic import fit_temperatures
from depthcal.calibration.methods.base import over_options
from depthcal.calibration.methods.selection import (
    ACCURACY_SLACK,
    LEVEL,
    beats_chance,
    chance_level,
    ranking_layers,
)
from depthcal.calibration.metrics.bootstrap import mean_of
from depthcal.records.folds import sample, splits
from depthcal.records.settings import DEFAULT_BINS, Bins
from depthcal.records.trajectories import Trajectories

LARGE_DEFICIT = 0.1  # an answer has formed only if an accuracy this far below the last layer's is ruled out
_FOLDS = 5


def able_layers(data: Trajectories) -> NDArray:
    """Return a (layers,) mask of those that beat chance. A question's translations count as one trial."""
    level = LEVEL / data.layers
    return ranking_layers(data) & beats_chance(
        data.correct.mean(axis=0), data.n_questions, chance_level(data), level
    )


def informed_layers(data: Trajectories) -> NDArray:
    """Return a (layers,) mask of those that beat chance and are at least halfway to the final accuracy.

    Only these can count as better calibrated: one that knows little has a low ECE just by being unsure.
    """
    lead = data.correct.mean(axis=0) - chance_level(data)
    return able_layers(data) & (lead >= lead[-1] / 2)


def best_middle_layer(data: Trajectories) -> int:
    """Return the index of the earlier layer with the lowest answer loss, preferring those that beat chance.

    An unconfident guess can have a lower loss than a layer that knows a little and is far too sure.
    """
    if data.layers == 1:
        return 0
    loss = metrics.item_losses(data.confidence[:, :-1], data.correct[:, :-1]).mean(axis=0)
    able = able_layers(data)[:-1]
    return int(np.where(able | ~able.any(), loss, np.inf).argmin())


def head_accuracies(data: Trajectories, answers: NDArray) -> pd.DataFrame:
    """Return how often a head attends most to the right option, a row per language, layer and head."""
    frames = []
    for code, rows in data.slices.items():
        accuracy = (answers[rows] == data.gold[rows, None, None]).mean(axis=0)
        layer, head = np.indices(accuracy.shape).reshape(2, -1)
        numbers = np.array(data.layer_numbers)[layer]
        frames.append(
            pd.DataFrame({"language": code, "layer": numbers, "head": head + 1, "accuracy": accuracy.ravel()})
        )
    return pd.concat(frames, ignore_index=True)


def best_heads(accuracies: pd.DataFrame, count: int = 10) -> pd.DataFrame:
    """Return each language's best head, and how many of its top `count` are in the other languages' too."""
    wide = accuracies.pivot(index=["layer", "head"], columns="language", values="accuracy")
    rows = []
    for code in accuracies["language"].unique():
        top, others = wide[code].nlargest(count), wide.drop(columns=code).mean(axis=1).nlargest(count)
        shared = len(top.index.intersection(others.index)) if wide.shape[1] > 1 else np.nan
        layer, head = top.index[0]
        rows.append(
            {"language": code, "layer": layer, "head": head, "accuracy": top.iloc[0], "shared": shared}
        )
    return pd.DataFrame(rows)


def _as_choices(data: Trajectories) -> tuple[NDArray, NDArray, NDArray]:
    """Return (items, layers, choices) scores, each layer's choice, and the right choice for each layer."""
    if over_options(data):
        return data.option_logprobs, data.answer, np.broadcast_to(data.gold[:, None], data.answer.shape)
    odds = log_odds(data.confidence)
    return (
        np.stack([odds, np.zeros_like(odds)], axis=-1),
        np.zeros(odds.shape, dtype=int),
        (~data.correct).astype(int),
    )


def _with_fitted_temperatures(data: Trajectories) -> tuple[NDArray, NDArray]:
    """Return held-out confidences under a temperature per language and layer, and each layer's mean one."""
    scores, chosen, target = _as_choices(data)
    spread = _spread(data)  # raw scores can be thousands of times too large for a temperature's range
    scores = scores / spread[:, None]
    confidence, logarithms = data.confidence.copy(), []
    for held_out in splits(data, _FOLDS, seed=0):
        for rows in data.slices.values():
            indices = np.arange(rows.start, rows.stop)
            train, test = indices[~held_out[rows]], indices[held_out[rows]]
            if len(train) and len(test):
                temperatures = fit_temperatures(scores[train], target[train])
                probabilities = softmax(scores[test] / temperatures[:, None])
                confidence[test] = np.take_along_axis(probabilities, chosen[test][..., None], axis=-1)[..., 0]
                logarithms.append(np.log(temperatures * spread))
    return confidence, np.exp(np.mean(logarithms, axis=0)) if logarithms else np.ones(data.layers)


def _spread(data: Trajectories) -> NDArray:
    """Return the (layers,) root mean square of the centred scores, in logits."""
    scores = about_mean(_as_choices(data)[0])
    return np.sqrt(np.mean(scores**2, axis=(0, 2), where=np.isfinite(scores))) + 1e-9


def _mean_over_languages(data: Trajectories, confidence: NDArray, bins: Bins) -> tuple[NDArray, NDArray]:
    """Return each layer's ECE and answer loss, as means over languages."""
    eces, losses = [], []
    for rows in data.slices.values():
        pairs = zip(confidence[rows].T, data.correct[rows].T, strict=True)
        eces.append([metrics.ece(*pair, n_bins=bins.count, binning=bins.binning) for pair in pairs])
        losses.append(metrics.item_losses(confidence[rows], data.correct[rows]).mean(axis=0))
    return np.mean(eces, axis=0), np.mean(losses, axis=0)


def scale_and_information(
    data: Trajectories, normed: Trajectories | None = None, bins: Bins = DEFAULT_BINS
) -> pd.DataFrame:
    """Return each layer's metrics as they are, and with a fitted temperature.

    `saving` is the answer loss that a layer saves against the last. `information` is what remains of it
    once both layers have a temperature, and `scale` is the rest. `implied_temperature` is the factor by
    which this lens shrinks the layer's logits against the `normed` lens, if that is given.
    """
    implied = np.nan if normed is None else _spread(normed) / _spread(data)
    data = sample(data, seed=0)
    calibrated, temperatures = _with_fitted_temperatures(data)
    ece, loss = _mean_over_languages(data, data.confidence, bins)
    fitted_ece, fitted_loss = _mean_over_languages(data, calibrated, bins)
    saving, information = loss[-1] - loss, fitted_loss[-1] - fitted_loss
    return pd.DataFrame(
        {
            "layer": data.layer_numbers,
            "able": able_layers(data),
            "accuracy": np.mean([data.correct[rows].mean(axis=0) for rows in data.slices.values()], axis=0),
            "implied_temperature": implied,
            "fitted_temperature": temperatures,
            "ece": ece,
            "fitted_ece": fitted_ece,
            "loss": loss,
            "fitted_loss": fitted_loss,
            "saving": saving,
            "scale": saving - information,
            "information": information,
        }
    )


def answer_forms_at(data: Trajectories, means: pd.DataFrame) -> int | None:
    """Return the first earlier layer that beats chance and is nearly as accurate as the last, if any is.

    Its paired interval must rule out a large deficit, and the layer after it must not be guessing again.
    `means` are over the languages, by layer.
    """
    accuracy, resampler = means["accuracy"].to_numpy(), metrics.Resampler(data.question)
    able = able_layers(data)[:-1]
    next_is_able = np.append(able[1:], True)
    is_near = accuracy[:-1] >= accuracy[-1] - ACCURACY_SLACK
    for index in np.flatnonzero(able & next_is_able & is_near):
        lead = data.correct[:, [index]].astype(np.float32) - data.correct[:, -1:]
        low, _ = mean_of([resampler.means(rows, lead[rows])[0] for rows in data.slices.values()]).interval()
        if low > -LARGE_DEFICIT:
            return data.layer_numbers[index]
    return None
