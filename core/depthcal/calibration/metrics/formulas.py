"""Scores that need no bins."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z95 = 1.959964


def check_outcomes(confidence: ArrayLike, correct: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return both as (items,) arrays. Raise ValueError for bad shapes or a confidence outside [0, 1]."""
    confidence, correct = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=bool)
    if confidence.ndim != 1 or confidence.shape != correct.shape or not confidence.size:
        raise ValueError("confidence and correct must be non-empty lists of one length")
    if not ((confidence >= 0) & (confidence <= 1)).all():
        raise ValueError("every confidence must lie between 0 and 1")
    return confidence, correct


def brier(confidence: ArrayLike, correct: ArrayLike) -> float:
    """Return the mean squared distance between confidence and outcome."""
    confidence, correct = check_outcomes(confidence, correct)
    return float(np.mean((confidence - correct) ** 2))


def item_losses(confidence: NDArray, correct: NDArray) -> NDArray:
    """Return each item's answer loss, for arrays of any shape."""
    return (confidence - correct) ** 2 + ~correct


def answer_loss(confidence: ArrayLike, correct: ArrayLike) -> float:
    """Return the Brier score plus the error rate. Unlike Brier alone, it never rewards being wrong."""
    return float(item_losses(*check_outcomes(confidence, correct)).mean())


def auroc_influence(confidence: NDArray, correct: NDArray) -> tuple[float, NDArray]:
    """Return AUROC and the (items,) DeLong influences. A resample's AUROC is about AUROC plus their mean."""
    n_right = int(correct.sum())
    n_wrong = correct.size - n_right
    if not n_right or not n_wrong:
        return np.nan, np.zeros(correct.size)
    _, level = np.unique(confidence, return_inverse=True)
    right, wrong = np.bincount(level, correct), np.bincount(level, ~correct)
    beats = (wrong.cumsum() - wrong / 2) / n_wrong  # share of wrong answers below each level
    beaten = 1 - (right.cumsum() - right / 2) / n_right
    area = float(right @ beats / n_right)
    influence = np.where(correct, (beats[level] - area) / n_right, (beaten[level] - area) / n_wrong)
    return area, influence * correct.size


def auroc_spread(area: float, correct: NDArray) -> float | None:
    """Return AUROC's variance over area * (1 - area), as the counts alone predict it, or None.

    This is Hanley and McNeil's formula, in the symmetric form of Newcombe (Statistics in Medicine, 2006).
    """
    if np.isnan(area):
        return None
    shape = (1 - area) / (2 - area) + area / (1 + area)
    return float((1 + (correct.size / 2 - 1) * shape) / (correct.sum() * (~correct).sum()))


def auroc(confidence: ArrayLike, correct: ArrayLike) -> float:
    """Return the chance that a right answer is more confident than a wrong one. Ties count half.

    The result is NaN when the answers are all right or all wrong.
    """
    return auroc_influence(*check_outcomes(confidence, correct))[0]


def wilson(rate: ArrayLike, n: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return the 95% Wilson interval of a proportion, which stays wide at 0 and 1."""
    rate, n = np.asarray(rate), np.asarray(n)
    centre = rate + Z95**2 / (2 * n)
    margin = Z95 * np.sqrt(rate * (1 - rate) / n + Z95**2 / (4 * n**2))
    low, high = (np.clip((centre + side * margin) / (1 + Z95**2 / n), 0, 1) for side in (-1, 1))
    return np.minimum(low, rate), np.maximum(high, rate)
