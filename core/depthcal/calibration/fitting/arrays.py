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
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def pick(values: NDArray, index: NDArray) -> NDArray:
    """From each row of `values`, the entry of its last axis that `index` names."""
    return values[np.arange(len(values)), ..., index]


def first_largest(values: NDArray) -> tuple[NDArray, NDArray]:
    """The largest entry along the last axis, and the first index at which it stands.

    This is `max` with `argmax`, which is slow over a few options of many items.
    """
    largest = values.max(axis=-1)
    index, reached = np.zeros_like(largest, dtype=np.int16), np.zeros_like(largest, dtype=bool)
    for option in range(values.shape[-1] - 1):
        reached |= values[..., option] == largest
        index += ~reached
    return largest, index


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
