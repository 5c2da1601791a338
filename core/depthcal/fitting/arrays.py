"""Probabilities and their logarithms."""

import numpy as np
from numpy.typing import NDArray

_EDGE = 1e-7


def log_odds(probability: NDArray) -> NDArray:
    """The logit, kept finite at 0 and 1."""
    clipped = np.clip(probability, _EDGE, 1 - _EDGE, dtype=float)
    return np.log(clipped) - np.log1p(-clipped)


def softmax(scores: NDArray) -> NDArray:
    """Over the last axis."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=float)
    return weights / weights.sum(axis=-1, keepdims=True)


def pick(values: NDArray, index: NDArray) -> NDArray:
    """From each row of `values`, the entry of its last axis that `index` names."""
    return values[np.arange(len(values)), ..., index]


def about_mean(scores: NDArray) -> NDArray:
    """Scores less their mean over the last axis, on which -inf marks an option that does not exist."""
    exists = np.isfinite(scores)
    total = np.where(exists, scores, 0).sum(axis=-1, keepdims=True)
    return scores - total / exists.sum(axis=-1, keepdims=True)


def padding(n_options: NDArray, width: int) -> NDArray:
    """(items, width) to add to scores: 0 for an option that exists, and -inf for one that does not."""
    return np.where(np.arange(width) < n_options[:, None], 0.0, -np.inf)


def thinned(count: int, most: int) -> slice:
    """Evenly spaced rows, `most` of them at most."""
    return slice(None, None, max(1, -(-count // most)))
