"""Whether a calibrator keeps its promise on new questions."""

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
    """What a calibrator made of one language's items."""

    confidence: NDArray
    correct: NDArray
    answered: NDArray


def _numbers_tell_items_apart(data: Trajectories) -> bool:
    return len(np.unique(data.confidence[:, -1].round(6))) > len(data) / 2


def digests(data: Trajectories, texts: Texts) -> list[set[str]]:
    """For each item, the digests by which it is known in any run.

    An import without text has only ids, which two files may share by chance. Its items are known by their
    id and confidence together, unless the confidences are so coarse that those too agree by chance.
    """
    by_numbers = _numbers_tell_items_apart(data)
    found = []
    for at, code in enumerate(data.language_codes):
        signs: list[object] = [texts.digest[at]] if texts.digest[at] else []
        if texts.wording[at]:
            signs.append([texts.wording[at], texts.options[at]])
        if not signs and by_numbers:
            signs.append([data.item[at], f"{data.confidence[at, -1]:.5f}"])
        found.append({fingerprint(code, sign)[:_DIGITS] for sign in signs})
    return found


def table(applied: Mapping[str, Applied], target: float) -> pd.DataFrame:
    """A row per language. It fails where a Holm-corrected binomial test puts the error above the target."""
    rows, p_values = [], {}
    for code, own in applied.items():
        answered, wrong = int(own.answered.sum()), int((own.answered & ~own.correct).sum())
        if answered:
            p_values[code] = float(bdtrc(wrong - 1, answered, target))
        rows.append(
            {
                "language": code,
                "n": len(own.correct),
                "coverage": own.answered.mean(),
                "error": wrong / answered if answered else np.nan,
                "target": target,
                "ece": metrics.ece(own.confidence, own.correct),
            }
        )
    failing = holm(p_values, LEVEL)
    return pd.DataFrame(row | {"holds": row["language"] not in failing} for row in rows)
