"""Expected calibration error, its noise floor, and reliability tables."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthcal.calibration.metrics.formulas import check_outcomes, wilson

Binning = Literal["width", "mass"]
_FEW_BINS = 30  # up to here, counting the edges that are passed is quicker than a search


def bin_index(confidence: NDArray, n_bins: int = 10, binning: Binning = "width") -> NDArray:
    """Return each confidence's bin. Bins are closed on the right, and 0 falls in the first.

    Equal-mass bins end at quantiles, so equal confidences always share a bin.
    """
    edges = np.arange(1, n_bins) / n_bins
    if binning == "mass":
        edges = np.quantile(confidence, edges, method="inverted_cdf")
    if n_bins > _FEW_BINS:
        return np.searchsorted(edges, confidence, side="left")
    index = np.zeros_like(confidence, dtype=np.uint8)
    for edge in edges:
        index += confidence > edge
    return index.astype(int)


def ece(confidence: ArrayLike, correct: ArrayLike, *, n_bins: int = 10, binning: Binning = "width") -> float:
    """Return the expected calibration error: each bin's |confidence - accuracy|, weighted by its size."""
    confidence, correct = check_outcomes(confidence, correct)
    gaps = np.bincount(bin_index(confidence, n_bins, binning), weights=confidence - correct)
    return float(np.abs(gaps).sum() / confidence.size)


def noise_floor(confidence: ArrayLike, *, n_bins: int = 10, binning: Binning = "width") -> float:
    """Return the expected ECE of a perfectly calibrated model with these confidences.

    This is the mean ECE when correct ~ Bernoulli(confidence), in closed form: de Moivre's mean
    absolute deviation of each bin's binomial, scaled to the bin's true variance.
    """
    confidence = np.asarray(confidence, dtype=float)
    bins = bin_index(confidence, n_bins, binning)
    sums = (np.bincount(bins, w) for w in (None, confidence, confidence * (1 - confidence)))
    total = 0.0
    for n, expected, variance in zip(*sums, strict=True):
        if variance <= 0 or expected >= n:
            continue
        p, k = expected / n, math.floor(expected) + 1
        log_choose = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        deviation = 2 * k * math.exp(log_choose + k * math.log(p) + (n - k + 1) * math.log1p(-p))
        total += deviation * math.sqrt(variance / (expected * (1 - p)))
    return total / confidence.size


def smooth_ece(confidence: ArrayLike, correct: ArrayLike) -> float:
    """Return the kernel-smoothed ECE of Błasiok and Nakkiran (arXiv 2309.12236), which has no bins."""
    confidence, correct = check_outcomes(confidence, correct)
    cells = 2048
    cell = np.minimum(confidence * cells, cells - 1).astype(int)
    residuals = np.bincount(cell, confidence - correct, cells) / confidence.size
    # Mirrored, so that the Gaussian reflects at 0 and 1.
    spectrum = np.fft.rfft(np.concatenate([residuals, residuals[::-1]]))
    frequency = np.pi * np.arange(spectrum.size)

    def error(width: float) -> float:
        smoothed = np.fft.irfft(spectrum * np.exp(-((frequency * width) ** 2) / 2))
        return float(np.abs(smoothed).sum() / 2)

    low, high = 0.001, 1.0  # the reported value is where the error equals the kernel's width
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (middle, high) if error(middle) > middle else (low, middle)
    return error(high)


def reliability(
    confidence: ArrayLike, correct: ArrayLike, *, n_bins: int = 10, binning: Binning = "width"
) -> dict[str, NDArray]:
    """Return columns for the non-empty bins: bin, n, confidence, accuracy, and its 95% low and high."""
    confidence, correct = check_outcomes(confidence, correct)
    bins = bin_index(confidence, n_bins, binning)
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)
    n = counts[used]
    accuracy = np.bincount(bins, correct)[used] / n
    low, high = wilson(accuracy, n)
    mean = np.bincount(bins, confidence)[used] / n
    return {"bin": used, "n": n, "confidence": mean, "accuracy": accuracy, "low": low, "high": high}
