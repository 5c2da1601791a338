"""Letter bias: a layer's preference for certain option letters, whatever the question."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_UNBALANCED_LEVEL = 0.01


def balancing_weights(gold: NDArray, n_options: NDArray) -> NDArray:
    """Return (items,) weights that balance the gold letters among items with the same number of options."""
    weights = np.empty(len(gold))
    for count in np.unique(n_options):
        rows = n_options == count
        tally = np.bincount(gold[rows])
        weights[rows] = rows.sum() / np.count_nonzero(tally) / tally[gold[rows]]
    return weights


def is_unbalanced(gold: NDArray, n_options: NDArray) -> bool:
    """Return whether some letters are right more often than chance explains, by Pearson's test."""
    from scipy.special import chdtrc

    width = int(n_options.max())
    expected = ((np.arange(width) < n_options[:, None]) / n_options[:, None]).sum(axis=0)
    statistic = ((np.bincount(gold, minlength=width) - expected) ** 2 / expected).sum()
    return bool(chdtrc(width - 1, statistic) < _UNBALANCED_LEVEL)


def letter_bias(logprobs: NDArray, weights: NDArray | None = None) -> NDArray:
    """Return each letter's mean log-probability over the items that have it, centred over the letters.

    Args:
        logprobs: (items, ..., options), with -inf for an option that does not exist.
        weights: (items,). Without them, every item counts equally.
    """
    exists = np.isfinite(logprobs)
    counted = exists if weights is None else exists * weights.reshape(-1, *[1] * (logprobs.ndim - 1))
    totals = counted.sum(axis=0)
    sums = (np.where(exists, logprobs, 0) * counted).sum(axis=0, dtype=float)
    means = sums / np.where(totals > 0, totals, 1)
    typical = means.sum(axis=-1, keepdims=True) / (totals > 0).sum(axis=-1, keepdims=True)
    return np.where(totals > 0, means - typical, 0)


def without_bias(logprobs: NDArray, bias: ArrayLike) -> NDArray:
    """Subtract the letter bias. A letter that the fitting data lacked counts as unbiased."""
    bias, fitted = np.asarray(bias), np.zeros(logprobs.shape[1:])
    shared = min(bias.shape[-1], logprobs.shape[-1])
    fitted[..., :shared] = bias[..., :shared]
    return np.subtract(logprobs, fitted, out=np.empty_like(logprobs, dtype=float))  # same memory layout
