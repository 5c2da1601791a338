"""How languages differ in accuracy, and in over- or underconfidence."""

from dataclasses import dataclass

import pandas as pd

FEWEST_QUESTIONS = 30  # with fewer, a bootstrap interval is far too narrow to call anything
FLOOR_MARGIN = 1.5  # a calibrated model's ECE is below about this many times its mean, the noise floor


@dataclass(frozen=True, slots=True)
class LanguageGap:
    """The differences between languages. One is over- or underconfident only if its interval shows it."""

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


def language_gap(summary: pd.DataFrame) -> LanguageGap:
    """Return the differences between languages, from the table of `scores.summary`."""
    rows = summary[~summary["group"]].set_index("language")
    best, worst = rows["accuracy"].idxmax(), rows["accuracy"].idxmin()
    judged = rows[rows["n"] >= FEWEST_QUESTIONS]
    level = judged[(judged["gap_low"] <= 0) & (judged["gap_high"] >= 0)]
    return LanguageGap(
        languages=rows.index.tolist(),
        best=best,
        best_accuracy=rows.loc[best, "accuracy"],
        worst=worst,
        worst_accuracy=rows.loc[worst, "accuracy"],
        accuracies_differ=bool(rows.loc[best, "accuracy_low"] > rows.loc[worst, "accuracy_high"]),
        overconfident=judged.index[judged["gap_low"] > 0].tolist(),
        underconfident=judged.index[judged["gap_high"] < 0].tolist(),
        calibrated=level.index[level["ece"] <= FLOOR_MARGIN * level["floor"]].tolist(),
        too_few=rows.index[rows["n"] < FEWEST_QUESTIONS].tolist(),
    )
