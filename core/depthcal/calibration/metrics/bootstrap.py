"""A bootstrap over questions, so that a question's translations and repeats are drawn together."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.metrics.bins import Binning, bin_index
from depthcal.calibration.metrics.formulas import auroc_influence, auroc_spread, wilson

# Cross-fitted predictions hide the variance of refitting. In simulation, paired intervals covered
# 86-95% as they were and 92-99% when widened by this factor.
REFIT_WIDENING = 1.25


@dataclass(frozen=True, slots=True)
class Estimate:
    """A statistic and its value in each resample. Estimates from one resampler are paired."""

    value: float
    draws: NDArray
    gap_noise: NDArray | None = None  # for ECE: per resample, the summed absolute change of the bins' gaps
    least_spread: float | None = None  # for AUROC: a floor under its variance, divided by AUROC * (1 - AUROC)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, self.draws + other.draws)

    def interval(self, widen: float = 1.0) -> tuple[float, float]:
        """Return a 95% interval.

        A percentile interval misses a small true ECE, and is too narrow for an AUROC that rests on few wrong
        answers. So those two have their own.
        """
        if np.isnan(self.value):
            return np.nan, np.nan
        if self.gap_noise is not None:
            low = self.value - np.quantile(self.gap_noise, 0.975)
            return max(0.0, float(low)), min(1.0, self.value + 2.5 * float(self.draws.std()))
        if self.least_spread is not None:
            spread = max(self.least_spread, self.draws.var() / max(self.value * (1 - self.value), 1e-12))
            low, high = wilson(self.value, 1 / (spread * widen**2))
            return float(low), float(high)
        low, high = np.quantile(self.draws - self.value, [0.025, 0.975]) * widen
        return self.value + min(float(low), 0.0), self.value + max(float(high), 0.0)


def mean_of(estimates: list[Estimate]) -> Estimate:
    """Return the unweighted mean of the estimates that are not NaN."""
    defined = [estimate for estimate in estimates if not np.isnan(estimate.value)] or estimates
    gap_noises = [estimate.gap_noise for estimate in defined if estimate.gap_noise is not None]
    spreads = [estimate.least_spread for estimate in defined if estimate.least_spread is not None]
    return Estimate(
        float(np.mean([estimate.value for estimate in defined])),
        np.mean([estimate.draws for estimate in defined], axis=0),
        np.mean(gap_noises, axis=0) if gap_noises else None,
        sum(spreads) / len(spreads) ** 2 if spreads else None,
    )


@lru_cache(maxsize=2)
def _draw_counts(n: int, n_resamples: int, seed: int) -> NDArray:
    """Return how often each of `n` questions is drawn, as (resamples, questions)."""
    rng, counts = np.random.default_rng(seed), np.empty((n_resamples, n), dtype=np.uint8)
    for row in counts:
        row[:] = np.bincount(rng.integers(n, size=n), minlength=n)
    return counts


class Resampler:
    """A bootstrap that multiplies per-item values by one matrix of how often each question is drawn."""

    def __init__(self, question: NDArray, *, n_resamples: int = 1000, seed: int = 0) -> None:
        distinct, self._question = np.unique(question, return_inverse=True)
        self._counts = _draw_counts(len(distinct), n_resamples, seed)
        # Parallel languages all have the same weights, so the latest are cached.
        self._last: tuple[NDArray, NDArray] = np.empty(0), np.empty(0)

    def weights(self, rows: slice | NDArray) -> NDArray:
        """Return (resamples, items) weights that sum to 1. A draw that misses every item gets equal ones."""
        questions, weights = self._last
        if not np.array_equal(questions, self._question[rows]):
            weights = self._counts.take(self._question[rows], axis=1).astype(np.float32)
            weights[~weights.any(axis=1)] = 1
            weights /= weights.sum(axis=1, keepdims=True)
            self._last = self._question[rows], weights
        return weights

    def means(self, rows: slice | NDArray, values: NDArray) -> list[Estimate]:
        """Return an estimate of each column's mean, from the (items, columns) values of these rows."""
        centre = values.mean(axis=0)
        draws = self.weights(rows) @ (values - centre).astype(np.float32)
        return [Estimate(float(mean), mean + draws[:, i]) for i, mean in enumerate(centre)]

    def scores(
        self,
        rows: slice | NDArray,
        confidence: NDArray,
        correct: NDArray,
        *,
        n_bins: int = 10,
        binning: Binning = "width",
    ) -> dict[str, Estimate]:
        """Return estimates of accuracy, Brier score, signed gap, AUROC and ECE for these rows."""
        gap = confidence - correct
        area, influence = auroc_influence(confidence, correct)
        _, bins = np.unique(bin_index(confidence, n_bins, binning), return_inverse=True)
        binned = np.zeros((len(gap), bins.max() + 1))
        binned[np.arange(len(gap)), bins] = gap
        values = np.column_stack([correct, gap**2, gap, influence, binned])
        accuracy, brier, signed, shift, *gaps = self.means(rows, values)
        return {
            "accuracy": accuracy,
            "brier": brier,
            "gap": signed,
            "auroc": Estimate(area, np.clip(area + shift.draws, 0, 1), None, auroc_spread(area, correct)),
            "ece": Estimate(
                sum(abs(bin_gap.value) for bin_gap in gaps),
                np.sum([np.abs(bin_gap.draws) for bin_gap in gaps], axis=0),
                np.sum([np.abs(bin_gap.draws - bin_gap.value) for bin_gap in gaps], axis=0),
            ),
        }
