"""Small array helpers for scores and probabilities."""

import numpy as np
from numpy.typing import NDArray

_EDGE = 1e-7


def log_odds(probability: NDArray) -> NDArray:
    """Return the logit, clipped so that it is finite at 0 and 1."""
    clipped = np.clip(probability, _EDGE, 1 - _EDGE, dtype=float)
    return np.log(clipped) - np.log1p(-clipped)


def sigmoid(odds: NDArray) -> NDArray:
    """Return the probability that has these log-odds."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-odds))


def softmax(scores: NDArray) -> NDArray:
    """Return the softmax over the last axis, in float64."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=float)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def pick(values: NDArray, index: NDArray) -> NDArray:
    """Return `values[i, ..., index[i]]` for each row i."""
    return values[np.arange(len(values)), ..., index]


def first_largest(values: NDArray) -> tuple[NDArray, NDArray]:
    """Return the largest entry along the last axis, and its first index.

    This equals `max` and `argmax`, but is faster for many items with few options.
    """
    largest = values.max(axis=-1)
    index, reached = np.zeros_like(largest, dtype=np.int16), np.zeros_like(largest, dtype=bool)
    for option in range(values.shape[-1] - 1):
        reached |= values[..., option] == largest
        index += ~reached
    return largest, index


def about_mean(scores: NDArray) -> NDArray:
    """Subtract the mean over the last axis, ignoring the -inf of options that do not exist."""
    exists = np.isfinite(scores)
    total = np.where(exists, scores, 0).sum(axis=-1, keepdims=True)
    return scores - total / exists.sum(axis=-1, keepdims=True)


def padding(n_options: NDArray, width: int) -> NDArray:
    """Return (items, width) to add to scores: 0 for an option that exists, and -inf otherwise."""
    return np.where(np.arange(width) < n_options[:, None], 0.0, -np.inf)


def thinned(count: int, most: int) -> slice:
    """Return a slice of at most `most` evenly spaced rows out of `count`."""
    return slice(None, None, max(1, -(-count // most)))
