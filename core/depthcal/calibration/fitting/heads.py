"""Attention to the options, as features by which an option can be scored."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def by_option(attention: NDArray, n_options: NDArray) -> NDArray:
    """Turn (items, layers, heads, options, places) attention into (items, options, features).

    Features are centred on each item's mean. An option that does not exist has zeros.
    """
    features = np.moveaxis(attention, 3, 1).reshape(len(attention), attention.shape[3], -1)
    exists = (np.arange(features.shape[1]) < n_options[:, None])[..., None]
    mean = (features * exists).sum(axis=1, keepdims=True) / n_options[:, None, None].astype(np.float32)
    return (features - mean) * exists


def position_bias(features: NDArray, n_options: NDArray, weights: NDArray | None = None) -> NDArray:
    """Return the (options, features) mean attention that each position draws, whatever its content."""
    counted = (np.arange(features.shape[1]) < n_options[:, None]).astype(np.float32)
    if weights is not None:
        counted *= weights[:, None]
    return np.einsum("io,iof->of", counted, features) / np.maximum(counted.sum(axis=0), 1e-9)[:, None]


def without_position_bias(features: NDArray, n_options: NDArray, bias: ArrayLike) -> NDArray:
    """Subtract the position bias. A position that the fitting data lacked counts as unbiased."""
    known = np.asarray(bias, dtype=np.float32)[: features.shape[1]]
    known = np.pad(known, [(0, features.shape[1] - len(known)), (0, 0)])
    return (features - known) * (np.arange(features.shape[1]) < n_options[:, None])[..., None]
