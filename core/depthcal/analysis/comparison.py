"""Score held-out predictions against each other, and recommend one method."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from depthcal import languages, metrics
from depthcal.analysis.crossfit import CrossFit
from depthcal.analysis.scores import ALL, with_intervals
from depthcal.methods import METHODS
from depthcal.methods.base import ANY
from depthcal.methods.selection import LEVEL, beats_chance, chance_level
from depthcal.metrics.bootstrap import REFIT_WIDENING, Estimate, mean_of

SMALLEST_GAIN = 0.01  # as a share of the comparator's Brier score
REFERENCE = "temperature-per-language"


def holm(p_values: dict[str, float], level: float) -> list[str]:
    """The hypotheses that Holm's step-down procedure rejects."""
    rejected: list[str] = []
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > level / (len(p_values) - len(rejected)):
            break
        rejected.append(name)
    return [name for name in p_values if name in rejected]


class Comparison:
    def __init__(self, fits: CrossFit) -> None:
        self.fits, self.data = fits, fits.data
        self.methods = list(fits.predictions)
        self._outcomes = {name: fits.outcomes(name) for name in self.methods}
        self._resampler = metrics.Resampler(self.data.question, seed=fits.settings.seed)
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
        """`metric` is accuracy, brier or loss, the answer loss."""
        if metric != "loss":
            return self._estimates[method, metric, language]
        difference = self.estimate(method, "brier", language) - self.estimate(method, "accuracy", language)
        return Estimate(difference.value + 1, difference.draws + 1)

    def change(self, method: str, against: str, metric: str, language: str = ALL) -> Estimate:
        return self.estimate(method, metric, language) - self.estimate(against, metric, language)

    def _margin(self, against: str, language: str) -> float:
        return SMALLEST_GAIN * self.estimate(against, "brier", language).value

    def _lowers(self, method: str, against: str, metric: str) -> bool:
        _, high = self.change(method, against, metric).interval(REFIT_WIDENING)
        return high < -self._margin(against, ALL) - 1e-9

    def gains(self, method: str, against: str) -> bool:
        """Whether the whole paired interval shows more than the smallest gain in answer loss.

        Among so many methods, one that only guesses can outguess the final layer by luck. So a gain
        that rests on better answers alone counts only if those answers beat chance.
        """
        if not self._lowers(method, against, "loss"):
            return False
        accuracy = np.asarray(self.estimate(method, "accuracy").value)
        questions, level = len(np.unique(self.data.question)), LEVEL / len(self.methods)
        able = beats_chance(accuracy, questions, chance_level(self.data), level)
        return bool(able) or self._lowers(method, against, "brier")

    def gains_in(self, method: str, against: str) -> list[str]:
        """The languages with a gain, Holm-corrected."""
        p_values = {}
        for code in self.data.languages:
            change = self.change(method, against, "loss", code)
            spread = max(REFIT_WIDENING * float(change.draws.std()), 1e-9)
            p_values[code] = float(ndtr((change.value + self._margin(against, code)) / spread))
        return holm(p_values, 0.025)

    def less_accurate(self, method: str) -> bool:
        # Not widened: here the cautious side is to see a loss too readily.
        return self.change(method, "final", "accuracy").interval()[1] < -1e-9

    @cached_property
    def recommended(self) -> str:
        choice = self.methods[0]
        for method in self.methods[1:]:
            if self.gains(method, choice) and not self.less_accurate(method):
                choice = method
        return choice

    def best(self, *, layers: bool) -> str | None:
        """The lowest held-out answer loss among the methods that use layers, or those that don't."""
        fitting = [m for m in self.methods if METHODS[m].uses_layers == layers and not self.less_accurate(m)]
        return min(fitting, key=lambda method: self.estimate(method, "loss").value, default=None)

    def _saving(self, method: str, against: str) -> str:
        change, base = (self.change(method, against, "loss"), self.estimate(against, "loss").value or 1)
        low, high = change.interval(REFIT_WIDENING)
        return f"{-change.value / base:z.1%} (95% interval {-high / base:z.1%} to {-low / base:z.1%})"

    @property
    def advice(self) -> str:
        method = self.recommended
        if method == "base-rate":
            closest = min(self.methods, key=lambda name: self.estimate(name, "loss").value)
            hope = self.change(closest, method, "loss").value < -5 * self._margin(method, ALL)
            return (
                "There is no usable confidence in this data: no method shows a gain over always "
                "stating each language's accuracy."
            ) + (f" {closest} looks better, and more questions could show it." if hope else "")
        if method == "final":
            return "Use the model's own confidence: no method shows a gain over it."
        if self.gains(method, "final"):
            return f"Use {method}: it lowers the model's own answer loss by {self._saving(method, 'final')}."
        return (
            f"Use {method}: it is the simplest method that shows a gain over stating each language's "
            "accuracy, though its gain over the model's own confidence is not certain."
        )

    @property
    def layers_verdict(self) -> str:
        """Whether intermediate layers beat the best baseline that uses the final layer alone."""
        layered, baseline = self.best(layers=True), self.best(layers=False)
        if layered is None or baseline is None:
            return "Whether intermediate layers help cannot be tested on this data."
        if METHODS[self.recommended].uses_layers and not self.gains(layered, baseline):
            # A steadier method can show a gain where the one with the lowest loss does not.
            layered = self.recommended if self.gains(self.recommended, baseline) else layered
        names = ", ".join(map(languages.name, self.gains_in(layered, baseline)))
        where = f"The gain holds in {names}." if names else "No single language shows a gain by itself."
        where = f" {where}" if len(self.data.languages) > 1 else ""
        saving = self._saving(layered, baseline)
        if self.gains(layered, baseline):
            return (
                f"Intermediate layers help: {layered} lowers the answer loss of the best final-layer "
                f"baseline, {baseline}, by {saving}.{where}"
            )
        return (
            f"Intermediate layers show no gain over the best final-layer baseline, {baseline}: the "
            f"best of them, {layered}, saves {saving} of its answer loss.{where}"
        )

    @property
    def warning(self) -> str | None:
        """Says so when the paper's rule picked a layer that only guesses."""
        picks = [
            (code, choice)
            for fold in self.fits.choices
            for code, choice in fold.items()
            if choice.near_chance and (code == ANY) == (self.fits.settings.scope == "global")
        ]
        if self.fits.settings.rule != "paper" or not picks:
            return None
        (code, best), _ = Counter((code, choice.best) for code, choice in picks).most_common(1)[0]
        accuracy = np.mean([c.accuracy for at, c in picks if (at, c.best) == (code, best)])
        where = "" if code == ANY else f" in {languages.name(code)}"
        return (
            f"The paper's rule picked a layer near chance: layer {self.data.layer_numbers[best]} is "
            f"right {accuracy:.0%} of the time{where}. A layer that guesses and says so has a low ECE "
            "and no use. The guarded rule keeps it out."
        )

    def _plain(self, method: str, rows: slice) -> dict[str, float]:
        confidence, correct = (array[rows] for array in self._outcomes[method])
        area = metrics.auroc(confidence, correct)
        unlabelled = self.data.answer[rows, -1] < 0 if self.data.has_options else np.zeros(len(correct), bool)
        gained: NDArray = correct.astype(int) - self.data.correct[rows, -1]
        return {
            "ece": metrics.ece(confidence, correct),
            "floor": metrics.noise_floor(confidence),
            # A constant ranks nothing; across folds it only seems to.
            "auroc": 0.5 if method == "base-rate" and not np.isnan(area) else area,
            "repaired": float((gained * unlabelled).mean()),
            "changed": float((gained * ~unlabelled).mean()),
        }

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per method and language, and for `all`. Changes are against `final`."""
        rows = []
        for method in METHODS:
            if method not in self.methods and method not in self.fits.unavailable:
                continue
            reason = self.fits.unavailable.get(method)
            slices = {} if reason else self.data.slices
            plain = pd.DataFrame({code: self._plain(method, at) for code, at in slices.items()})
            plain[ALL] = plain.mean(axis=1)
            for code in (*self.data.languages, ALL):
                row = {"method": method, "language": code, "recommended": method == self.recommended}
                if reason:
                    rows.append(row | {"unavailable": reason})
                    continue
                at = self.data.slices.get(code, slice(0, len(self.data)))
                names = ("accuracy", "brier", "loss")
                found = {metric: self.estimate(method, metric, code) for metric in names}
                found |= {f"{metric}_change": self.change(method, "final", metric, code) for metric in names}
                if REFERENCE in self.methods:
                    found["loss_vs_reference"] = self.change(method, REFERENCE, "loss", code)
                figures = with_intervals(found, REFIT_WIDENING) | plain[code].to_dict()
                rows.append(row | {"unavailable": None, "n": at.stop - at.start} | figures)
        return pd.DataFrame(rows).astype({"n": "Int64"})

    def accuracies(self, methods: Sequence[str]) -> pd.DataFrame:
        """The paper's Table 3: a row per language, and a column per method that could run."""
        codes = [*self.data.languages, ALL]
        return pd.DataFrame(
            {"language": code, "group": code == ALL}
            | with_intervals(
                {m: self.estimate(m, "accuracy", code) for m in methods if m in self.methods}, REFIT_WIDENING
            )
            for code in codes
        )

    def intervals(self, method: str) -> dict[str, float]:
        """ECE and AUROC with their intervals, as a mean over languages."""
        confidence, correct = self._outcomes[method]
        each = [self._resampler.scores(at, confidence[at], correct[at]) for at in self.data.slices.values()]
        names = ("ece",) if method == "base-rate" else ("ece", "auroc")
        return with_intervals(
            {name: mean_of([found[name] for found in each]) for name in names}, REFIT_WIDENING
        )
