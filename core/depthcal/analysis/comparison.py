"""Paired comparisons of the methods' held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from depthcal.analysis.crossfit import CrossFit
from depthcal.analysis.scores import ALL, with_intervals
from depthcal.calibration import metrics
from depthcal.calibration.methods import METHODS
from depthcal.calibration.methods.selection import LEVEL, beats_chance, chance_level
from depthcal.calibration.metrics.bootstrap import REFIT_WIDENING, Estimate, mean_of

SMALLEST_GAIN = 0.01  # as a share of the comparator's Brier score
REFERENCE = "temperature-per-language"


def holm(p_values: dict[str, float], level: float) -> list[str]:
    """Return the hypotheses that Holm's step-down procedure rejects."""
    rejected: list[str] = []
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > level / (len(p_values) - len(rejected)):
            break
        rejected.append(name)
    return [name for name in p_values if name in rejected]


@dataclass(frozen=True, slots=True)
class Saving:
    """The share of an answer loss that a method saves, with its 95% interval."""

    share: float
    low: float
    high: float


def share_saved(loss: Estimate, base: Estimate) -> Saving:
    """Return the share of the loss `base` that is saved by the paired `loss`."""
    share = (base.value - loss.value) / (base.value or 1)
    draws = (base.draws - loss.draws) / np.where(base.draws > 1e-9, base.draws, 1)
    low, high = Estimate(share, draws).interval(REFIT_WIDENING)
    return Saving(share, low, min(high, 1.0))


class Comparison:
    """Paired estimates of every method's accuracy and loss, per language and as their mean."""

    def __init__(self, fits: CrossFit) -> None:
        self.fits, self.data = fits, fits.data
        self.methods = list(fits.predictions)
        self._outcomes = {name: fits.outcomes(name) for name in self.methods}
        self._resampler = metrics.Resampler(self.data.question, seed=fits.fitting.seed)
        self._estimates: dict[tuple[str, str, str], Estimate] = {}
        columns = [(name, metric) for name in self.methods for metric in ("brier", "accuracy")]
        for code, rows in self.data.slices.items():
            values = [
                column
                for confidence, correct in self._outcomes.values()
                for column in ((confidence[rows] - correct[rows]) ** 2, correct[rows])
            ]
            means = self._resampler.means(rows, np.column_stack(values))
            self._estimates |= {(*column, code): mean for column, mean in zip(columns, means, strict=True)}
        for column in columns:
            self._estimates[(*column, ALL)] = mean_of(
                [self._estimates[(*column, c)] for c in self.data.languages]
            )

    def estimate(self, method: str, metric: str, language: str = ALL) -> Estimate:
        """Return a method's estimate of `metric`: "accuracy", "brier" or "loss" (the answer loss)."""
        if metric != "loss":
            return self._estimates[method, metric, language]
        difference = self.estimate(method, "brier", language) - self.estimate(method, "accuracy", language)
        return Estimate(difference.value + 1, difference.draws + 1)

    def change(self, method: str, against: str, metric: str, language: str = ALL) -> Estimate:
        """Return the paired difference in a metric: `method` minus `against`."""
        return self.estimate(method, metric, language) - self.estimate(against, metric, language)

    def margin(self, against: str, language: str) -> float:
        """Return the smallest drop in answer loss that counts as a gain over `against`."""
        return SMALLEST_GAIN * self.estimate(against, "brier", language).value

    def _lowers(self, method: str, against: str, metric: str) -> bool:
        """Return whether the whole paired interval shows a drop in the metric beyond the margin."""
        _, high = self.change(method, against, metric).interval(REFIT_WIDENING)
        return high < -self.margin(against, ALL) - 1e-9

    def gains(self, method: str, against: str) -> bool:
        """Return whether the whole paired interval shows a drop in answer loss beyond the margin.

        Among so many methods, one that only guesses can outguess the final layer by luck. So a gain
        that rests on better answers alone counts only if those answers beat chance.
        """
        if not self._lowers(method, against, "loss"):
            return False
        accuracy = np.asarray(self.estimate(method, "accuracy").value)
        questions, level = self.data.n_questions, LEVEL / len(self.methods)
        able = beats_chance(accuracy, questions, chance_level(self.data), level)
        return bool(able) or self._lowers(method, against, "brier")

    def gains_in(self, method: str, against: str) -> list[str]:
        """Return the languages in which `method` gains over `against`, Holm-corrected."""
        p_values = {}
        for code in self.data.languages:
            change = self.change(method, against, "loss", code)
            spread = max(REFIT_WIDENING * float(change.draws.std()), 1e-9)
            p_values[code] = float(ndtr((change.value + self.margin(against, code)) / spread))
        return holm(p_values, 0.025)

    def less_accurate(self, method: str) -> bool:
        """Return whether a method is significantly less accurate than the final layer."""
        # Not widened: here the cautious side is to see a loss too readily.
        return self.change(method, "final", "accuracy").interval()[1] < -1e-9

    def saving(self, method: str, against: str) -> Saving:
        """Return the share of the answer loss of `against` that `method` saves."""
        return share_saved(self.estimate(method, "loss"), self.estimate(against, "loss"))

    def lowest_loss(self, among: Sequence[str] = ()) -> str:
        """Return the method with the lowest answer loss, among these or else among all."""
        return min(among or self.methods, key=lambda method: self.estimate(method, "loss").value)

    def equals_final(self, method: str) -> bool:
        """Return whether a method equals the final layer, as a mix does if no other layer is selected."""
        pairs = zip(self._outcomes[method], self._outcomes["final"], strict=True)
        return all(np.allclose(values, final, rtol=0, atol=1e-9) for values, final in pairs)

    def _point_metrics(self, method: str, rows: slice) -> dict[str, float]:
        """Return a method's metrics that have no interval in the table, for these rows."""
        confidence, correct = (array[rows] for array in self._outcomes[method])
        area = metrics.auroc(confidence, correct)
        no_letter = self.data.answer[rows, -1] < 0 if self.data.has_options else np.zeros(len(correct), bool)
        gained: NDArray = correct.astype(int) - self.data.correct[rows, -1]
        return {
            "ece": metrics.ece(confidence, correct),
            "floor": metrics.noise_floor(confidence),
            # A constant ranks nothing; across folds it only seems to.
            "auroc": 0.5 if method == "base-rate" and not np.isnan(area) else area,
            "repaired": float((gained * no_letter).mean()),
            "changed": float((gained * ~no_letter).mean()),
        }

    def table(self, recommended: str, layers_help: str) -> pd.DataFrame:
        """Return a row per method and language, and for `all`. Changes are against `final`."""
        rows = []
        for method in METHODS:
            if method not in self.methods and method not in self.fits.unavailable:
                continue
            reason = self.fits.unavailable[method].message if method in self.fits.unavailable else None
            slices = {} if reason else self.data.slices
            points = pd.DataFrame({code: self._point_metrics(method, span) for code, span in slices.items()})
            points[ALL] = points.mean(axis=1)
            for code in (*self.data.languages, ALL):
                row = {"method": method, "language": code, "recommended": method == recommended}
                row["layers_help"] = layers_help
                if reason:
                    rows.append(row | {"unavailable": reason})
                    continue
                span = self.data.slices.get(code, slice(0, len(self.data)))
                names = ("accuracy", "brier", "loss")
                estimates = {metric: self.estimate(method, metric, code) for metric in names}
                estimates |= {
                    f"{metric}_change": self.change(method, "final", metric, code) for metric in names
                }
                if REFERENCE in self.methods:
                    estimates["loss_vs_reference"] = self.change(method, REFERENCE, "loss", code)
                figures = with_intervals(estimates, REFIT_WIDENING) | points[code].to_dict()
                rows.append(row | {"unavailable": None, "n": span.stop - span.start} | figures)
        return pd.DataFrame(rows).astype({"n": "Int64"})

    def accuracies(self, methods: Sequence[str]) -> pd.DataFrame:
        """Return the paper's Table 3: a row per language, and a column per method that could run."""
        codes = [*self.data.languages, ALL]
        return pd.DataFrame(
            {"language": code, "group": code == ALL}
            | with_intervals(
                {m: self.estimate(m, "accuracy", code) for m in methods if m in self.methods}, REFIT_WIDENING
            )
            for code in codes
        )

    def intervals(self, method: str) -> dict[str, float]:
        """Return a method's ECE and AUROC with their intervals, as means over languages."""
        confidence, correct = self._outcomes[method]
        by_language = [
            self._resampler.scores(rows, confidence[rows], correct[rows])
            for rows in self.data.slices.values()
        ]
        names = ("ece",) if method == "base-rate" else ("ece", "auroc")
        return with_intervals(
            {name: mean_of([scores[name] for scores in by_language]) for name in names}, REFIT_WIDENING
        )
