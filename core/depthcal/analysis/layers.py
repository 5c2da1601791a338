"""Which layers know anything, which is worth a look, and how much of its calibration is only scale."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.calibration import metrics
from depthcal.calibration.fitting.arrays import about_mean, log_odds, softmax
from depthcal.calibration.fitting.logistic import fit_temperatures
from depthcal.calibration.methods.base import over_options
from depthcal.calibration.methods.selection import LEVEL, beats_chance, chance_level, ranking_layers
from depthcal.records.folds import sample, splits
from depthcal.records.trajectories import Trajectories

_FOLDS = 5


def able_layers(data: Trajectories) -> NDArray:
    """Which layers beat chance. A question's translations count as one trial."""
    level = LEVEL / data.layers
    return ranking_layers(data) & beats_chance(
        data.correct.mean(axis=0), data.n_questions, chance_level(data), level
    )


def informed_layers(data: Trajectories) -> NDArray:
    """Which layers beat chance, and are at least halfway from it to the last layer's accuracy.

    Only these can count as better calibrated: one that knows little has a low ECE just by being unsure.
    """
    lead = data.correct.mean(axis=0) - chance_level(data)
    return able_layers(data) & (lead >= lead[-1] / 2)


def best_middle_layer(data: Trajectories) -> int:
    """The layer before the last with the lowest answer loss, among those that beat chance if any do.

    A humble guess can have a lower loss than a layer that knows a little and is far too sure.
    """
    if data.layers == 1:
        return 0
    loss = metrics.item_losses(data.confidence[:, :-1], data.correct[:, :-1]).mean(axis=0)
    able = able_layers(data)[:-1]
    return int(np.where(able | ~able.any(), loss, np.inf).argmin())


def head_accuracies(data: Trajectories, answers: NDArray) -> pd.DataFrame:
    """Per language, layer and head: how often the option that the head looks at most is the right one."""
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
    """Per language: its best head, and how many of its `count` best are among the others' `count` best."""
    wide = accuracies.pivot(index=["layer", "head"], columns="language", values="accuracy")
    rows = []
    for code in accuracies["language"].unique():
        own, others = wide[code].nlargest(count), wide.drop(columns=code).mean(axis=1).nlargest(count)
        shared = len(own.index.intersection(others.index)) if wide.shape[1] > 1 else np.nan
        layer, head = own.index[0]
        rows.append(
            {"language": code, "layer": layer, "head": head, "accuracy": own.iloc[0], "shared": shared}
        )
    return pd.DataFrame(rows)


def _as_choices(data: Trajectories) -> tuple[NDArray, NDArray, NDArray]:
    """(items, layers, choices) scores, with each layer's own choice and the right one for each layer."""
    if over_options(data):
        return data.option_logprobs, data.answer, np.broadcast_to(data.gold[:, None], data.answer.shape)
    odds = log_odds(data.confidence)
    return (
        np.stack([odds, np.zeros_like(odds)], axis=-1),
        np.zeros(odds.shape, dtype=int),
        (~data.correct).astype(int),
    )


def _with_fitted_temperatures(data: Trajectories) -> tuple[NDArray, NDArray]:
    """Each layer's held-out confidences under a temperature per language, and those temperatures' mean."""
    scores, chosen, target = _as_choices(data)
    spread = _spread(data)  # raw scores can be thousands of times too large for a temperature's range
    scores = scores / spread[:, None]
    confidence, logarithms = data.confidence.copy(), []
    for held_out in splits(data, _FOLDS, seed=0):
        for rows in data.slices.values():
            own = np.arange(rows.start, rows.stop)
            train, test = own[~held_out[rows]], own[held_out[rows]]
            if len(train) and len(test):
                temperatures = fit_temperatures(scores[train], target[train])
                cooled = softmax(scores[test] / temperatures[:, None])
                confidence[test] = np.take_along_axis(cooled, chosen[test][..., None], axis=-1)[..., 0]
                logarithms.append(np.log(temperatures * spread))
    return confidence, np.exp(np.mean(logarithms, axis=0)) if logarithms else np.ones(data.layers)


def _spread(data: Trajectories) -> NDArray:
    """(layers,) how far a layer's scores lie from each other, in logits."""
    scores = about_mean(_as_choices(data)[0])
    return np.sqrt(np.mean(scores**2, axis=(0, 2), where=np.isfinite(scores))) + 1e-9


def _mean_over_languages(data: Trajectories, confidence: NDArray) -> tuple[NDArray, NDArray]:
    """Each layer's ECE and answer loss."""
    eces, losses = [], []
    for rows in data.slices.values():
        pairs = zip(confidence[rows].T, data.correct[rows].T, strict=True)
        eces.append([metrics.ece(*pair) for pair in pairs])
        losses.append(metrics.item_losses(confidence[rows], data.correct[rows]).mean(axis=0))
    return np.mean(eces, axis=0), np.mean(losses, axis=0)


def scale_and_information(data: Trajectories, normed: Trajectories | None = None) -> pd.DataFrame:
    """Per layer: how it does as it stands, and once it and the last layer each have a fitted temperature.

    `saving` is the answer loss that it saves against the last layer. `information` is what remains of
    that once both have their temperature, and `scale` is the rest. `implied_temperature` is the factor
    by which this lens shrinks the layer's logits against the `normed` lens, where that is given.
    """
    implied = np.nan if normed is None else _spread(normed) / _spread(data)
    data = sample(data, seed=0)
    cooled, temperatures = _with_fitted_temperatures(data)
    (ece, loss), (fitted_ece, fitted_loss) = (
        _mean_over_languages(data, c) for c in (data.confidence, cooled)
    )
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
