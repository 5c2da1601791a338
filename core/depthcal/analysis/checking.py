"""Checks of whether a calibrator meets its target error rate on new questions."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from depthcal.analysis.comparison import holm
from depthcal.calibration import metrics
from depthcal.records.coverage import Coverage
from depthcal.records.hashing import fingerprint
from depthcal.records.texts import Texts
from depthcal.records.trajectories import Trajectories

LEVEL = 0.05
RULED_OUT = 1.5  # a calibrator holds if an error rate of this many times its target is ruled out
_DIGITS = 12  # of a digest


class CheckResult(StrEnum):
    """What a check found in one language."""

    HOLDS = "holds"
    BROKEN = "broken"
    UNCLEAR = "unclear"
    UNCOVERED = "uncovered"  # the calibrator always abstains in it


@dataclass(frozen=True, slots=True)
class Applied:
    """A calibrator's output for one language's items, which hold no repeats. Each array is (items,)."""

    confidence: NDArray
    correct: NDArray
    answered: NDArray
    is_covered: bool = True  # whether the calibrator has a threshold in this language
    certified: Coverage | None = None  # None if it has none, or if its file is too old to say

    @property
    def counts(self) -> tuple[int, int]:
        """How many answers are wrong, and how many were given."""
        return int((self.answered & ~self.correct).sum()), int(self.answered.sum())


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


def _too_many_errors(applied: Mapping[str, Applied], target: float) -> list[str]:
    """Return the languages whose error rate is clearly above the target."""
    counts = {code: output.counts for code, output in applied.items() if output.answered.any()}
    return holm({code: bdtrc(wrong - 1, given, target) for code, (wrong, given) in counts.items()}, LEVEL)


def _too_few_answers(applied: Mapping[str, Applied]) -> list[str]:
    """Return the languages whose coverage is clearly below half of the certified one."""
    p_values = {
        code: bdtr(output.answered.sum(), len(output.answered), output.certified.share / 2)
        for code, output in applied.items()
        if output.certified
    }
    return holm(p_values, LEVEL)


def table(applied: Mapping[str, Applied], target: float) -> pd.DataFrame:
    """Return a row per language, with its `CheckResult` and the reason. The tests are exact and one-sided."""
    too_many_errors, too_few_answers = _too_many_errors(applied, target), _too_few_answers(applied)
    bound = min(RULED_OUT * target, 1)

    def judge(code: str) -> tuple[CheckResult, str]:
        wrong, given = applied[code].counts
        if not applied[code].is_covered:
            return CheckResult.UNCOVERED, "the calibrator has no threshold, so it always abstains"
        if code in too_many_errors:
            return CheckResult.BROKEN, "the error rate is clearly above the target"
        if code in too_few_answers:
            return CheckResult.BROKEN, "the coverage is clearly below half of the certified one"
        if given and bdtr(wrong, given, bound) <= LEVEL:
            return CheckResult.HOLDS, f"the answers rule out an error rate of {100 * bound:.3g}%"
        return CheckResult.UNCLEAR, f"the answers do not rule out an error rate of {100 * bound:.3g}%"

    rows = []
    for code, output in applied.items():
        (wrong, given), (result, reason) = output.counts, judge(code)
        rows.append(
            {
                "language": code,
                "n": len(output.correct),
                "coverage": output.answered.mean(),
                "error": wrong / given if given else np.nan,
                "target": target,
                "ece": metrics.ece(output.confidence, output.correct),
                "holds": {CheckResult.HOLDS: True, CheckResult.BROKEN: False}.get(result),
                "result": result.value,
                "certified_coverage": output.certified.share if output.certified else np.nan,
                "reason": reason,
            }
        )
    return pd.DataFrame(rows).astype({"holds": object})
