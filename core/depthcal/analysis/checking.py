"""Checks of whether a calibrator meets its target error rate on new questions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from depthcal.analysis.comparison import holm
from depthcal.calibration import metrics
from depthcal.records.hashing import fingerprint
from depthcal.records.texts import Texts
from depthcal.records.trajectories import Trajectories

LEVEL = 0.05
_DIGITS = 12  # of a digest


@dataclass(frozen=True, slots=True)
class Applied:
    """A calibrator's output for one language's items. Each array is (items,)."""

    confidence: NDArray
    correct: NDArray
    answered: NDArray


def _numbers_tell_items_apart(data: Trajectories) -> bool:
    return len(np.unique(data.confidence[:, -1].round(6))) > len(data) / 2


def digests(data: Trajectories, texts: Texts) -> list[set[str]]:
    """Return, for each item, the digests that identify it in any run.

    An import without text has only ids, which two files may share by chance. Its items are known by their
    id and confidence together, unless the confidences are so coarse that those too agree by chance.
    """
    by_numbers = _numbers_tell_items_apart(data)
    result = []
    for row, code in enumerate(data.language_codes):
        identifiers: list[object] = [texts.digest[row]] if texts.digest[row] else []
        if texts.wording[row]:
            identifiers.append([texts.wording[row], texts.options[row]])
        if not identifiers and by_numbers:
            identifiers.append([data.item[row], f"{data.confidence[row, -1]:.5f}"])
        result.append({fingerprint(code, identifier)[:_DIGITS] for identifier in identifiers})
    return result


def table(applied: Mapping[str, Applied], target: float) -> pd.DataFrame:
    """Return a row per language. `holds` is False if a Holm-corrected binomial test shows too many errors."""
    rows, p_values = [], {}
    for code, output in applied.items():
        answered, wrong = int(output.answered.sum()), int((output.answered & ~output.correct).sum())
        if answered:
            p_values[code] = float(bdtrc(wrong - 1, answered, target))
        rows.append(
            {
                "language": code,
                "n": len(output.correct),
                "coverage": output.answered.mean(),
                "error": wrong / answered if answered else np.nan,
                "target": target,
                "ece": metrics.ece(output.confidence, output.correct),
            }
        )
    failing = holm(p_values, LEVEL)
    return pd.DataFrame(row | {"holds": row["language"] not in failing} for row in rows)
