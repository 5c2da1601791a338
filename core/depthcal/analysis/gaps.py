"""How languages differ in accuracy, and in over- or underconfidence."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, ndtri

from depthcal.analysis.comparison import holm
from depthcal.calibration.methods.selection import LEVEL
from depthcal.records.trajectories import Trajectories

FEWEST_QUESTIONS = 30  # with fewer, a bootstrap interval is far too narrow to call anything
SMALLEST_GAP = 0.01  # a difference in ECE, or between confidence and accuracy, below this is taken for none
FLOOR_MARGIN = 1.5  # a calibrated model's ECE is below about this many times its mean, the noise floor


@dataclass(frozen=True, slots=True)
class LanguageGap:
    """The differences between languages. One is over- or underconfident only if a test shows it."""

    languages: list[str]
    best: str
    best_accuracy: float
    worst: str
    worst_accuracy: float
    accuracies_differ: bool
    overconfident: list[str]
    underconfident: list[str]
    calibrated: list[str]  # neither of those, and with an ECE that is within its noise floor
    too_few: list[str]  # languages with too few questions to judge


def gap_p_value(n: int, confidence: float, accuracy: float) -> float:
    """Test an accuracy on `n` questions against the mean confidence.

    The test is an exact binomial one, because a bootstrap sees no doubt where every answer is right.
    """
    right = round(accuracy * n)
    below = bdtr(right, n, max(confidence - SMALLEST_GAP, 0))
    above = bdtrc(right - 1, n, min(confidence + SMALLEST_GAP, 1))
    return float(2 * min(below, above))


def _accuracies_differ(rows: pd.DataFrame, best: Hashable, worst: Hashable) -> bool:
    """Test the two extremes by Agresti and Caffo's interval, Bonferroni-corrected for every pair."""
    if best == worst:
        return False
    n, accuracy = rows.loc[[best, worst], ["questions", "accuracy"]].to_numpy().T
    rates = (n * accuracy + 1) / (n + 2)
    pairs = math.comb(len(rows), 2)
    margin = ndtri(1 - LEVEL / 2 / pairs) * np.sqrt((rates * (1 - rates) / (n + 2)).sum())
    return bool(rates[0] - rates[1] > margin)


def language_gap(data: Trajectories, summary: pd.DataFrame) -> LanguageGap:
    """Return the differences between languages, Holm-corrected. `summary` is from `scores.summary`."""
    rows = summary[~summary["group"]].set_index("language")
    rows["questions"] = pd.Series({code: part.n_questions for code, part in data.by_language()})
    best, worst = rows["accuracy"].idxmax(), rows["accuracy"].idxmin()
    p_values = {
        str(code): gap_p_value(row["questions"], row["confidence"], row["accuracy"])
        for code, row in rows[rows["questions"] >= FEWEST_QUESTIONS].iterrows()
    }
    off = rows.loc[holm(p_values, LEVEL)]
    level = rows.loc[[code for code, p_value in p_values.items() if p_value > LEVEL]]
    return LanguageGap(
        languages=rows.index.tolist(),
        best=best,
        best_accuracy=rows.loc[best, "accuracy"],
        worst=worst,
        worst_accuracy=rows.loc[worst, "accuracy"],
        accuracies_differ=_accuracies_differ(rows, best, worst),
        overconfident=off.index[off["gap"] > 0].tolist(),
        underconfident=off.index[off["gap"] < 0].tolist(),
        calibrated=level.index[level["ece"] <= FLOOR_MARGIN * level["floor"]].tolist(),
        too_few=[code for code in rows.index if code not in p_values],
    )
