"""Stopping early: how a model that is cut after some layer compares with the best of the whole model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from depthcal.analysis.comparison import REFERENCE, Comparison, Saving, share_saved
from depthcal.analysis.gaps import FEWEST_QUESTIONS
from depthcal.analysis.scores import ALL, with_intervals
from depthcal.calibration.methods.base import NotApplicableError
from depthcal.calibration.methods.selection import LEVEL, beats_chance, chance_level
from depthcal.calibration.metrics.bootstrap import REFIT_WIDENING

MARGIN = 0.05  # a cut model is no worse if its answer loss is at most this share above the whole model's
MOST_CANDIDATES = 3
# Fitting every method at every layer would take too long. These stand for the others.
_SCANNED = (REFERENCE, "platt-per-language", "debiased", "best-layer", "stack", "attention-heads")


def scanned_methods(whole: Comparison) -> list[str]:
    """Return the methods that are fitted at every layer: a few usual ones, and the whole model's best."""
    return [name for name in whole.methods if name in (*_SCANNED, whole.lowest_loss())]


@dataclass(frozen=True, slots=True, kw_only=True)
class CutResult:
    """A method on a cut model, against the method with the lowest answer loss on the whole model."""

    layer: int  # the number of the cut model's last layer
    method: str
    whole_method: str
    saving: Saving
    no_worse: bool | None  # by the margin; None if the questions cannot tell
    beats_chance: bool


def against_whole(cut: Comparison, method: str, whole: Comparison, whole_method: str) -> CutResult:
    """Compare two methods. Both comparisons hold the same items, so their estimates are paired."""
    data = cut.data
    saving = share_saved(cut.estimate(method, "loss"), whole.estimate(whole_method, "loss"))
    can_tell = data.n_questions >= FEWEST_QUESTIONS and not saving.low < -MARGIN <= saving.high
    accuracy = np.asarray(cut.estimate(method, "accuracy").value)
    return CutResult(
        layer=data.layer_numbers[-1],
        method=method,
        whole_method=whole_method,
        saving=saving,
        no_worse=saving.low >= -MARGIN if can_tell else None,
        beats_chance=bool(
            beats_chance(accuracy, data.n_questions, chance_level(data), LEVEL / whole.data.layers)
        ),
    )


@dataclass(frozen=True, slots=True)
class LayerChoice:
    """The layers that one half of the questions proposed, and their tests on the other half.

    The tests go from the highest candidate down, and end at the first that fails. Since that order is fixed
    beforehand, each needs no correction for the others.
    """

    candidates: tuple[int, ...] = ()
    tests: tuple[CutResult, ...] = ()
    not_run: tuple[str, ...] = ()  # the methods that the cut models had to do without

    @property
    def confirmed(self) -> CutResult | None:
        """The test of the lowest layer that passed, or None if the model must run to its end."""
        return next((test for test in reversed(self.tests) if test.no_worse), None)


def lacking(cut: Comparison, whole: Comparison) -> list[str]:
    """Return the methods that ran on the whole model, and lack their side files or a job on the cut one."""
    return [
        name
        for name, reason in cut.fits.unavailable.items()
        if name in whole.methods and not isinstance(reason, NotApplicableError)
    ]


def beside_whole(table: pd.DataFrame, cut: Comparison, whole: Comparison) -> pd.DataFrame:
    """Add `max_layer` to a table of methods and, for a cut model, the whole model's lowest answer loss."""
    table = table.assign(max_layer=cut.data.layer_numbers[-1])
    if cut.data.layers == whole.data.layers:
        return table
    best = whole.lowest_loss()
    rows = []
    for code in (*cut.data.languages, ALL):
        base = whole.estimate(best, "loss", code)
        rows += [
            {"method": name, "language": code, "whole_method": best, "whole_loss": base.value}
            | with_intervals({"loss_vs_whole": cut.estimate(name, "loss", code) - base}, REFIT_WIDENING)
            for name in cut.methods
        ]
    return table.merge(pd.DataFrame(rows), how="left")


def curve_row(cut: Comparison, whole: Comparison) -> dict[str, object]:
    """Return the figures of a cut model's best method, as a point of the curve over the layers."""
    method, best = cut.lowest_loss(), whole.lowest_loss()
    result, layer = against_whole(cut, method, whole, best), cut.data.layer_numbers[-1]
    loss, base = cut.estimate(method, "loss"), whole.estimate(best, "loss")
    return {
        "max_layer": layer,
        "share_run": layer / (whole.data.layer_numbers[-1] or 1),
        "method": method,
        "n": len(cut.data),
        "accuracy": cut.estimate(method, "accuracy").value,
        "loss": loss.value,
        "whole_method": best,
        "whole_loss": base.value,
        **with_intervals({"loss_vs_whole": loss - base}, REFIT_WIDENING),
        "no_worse": result.no_worse,
        "beats_chance": result.beats_chance,
    }
