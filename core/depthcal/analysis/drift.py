"""Whether a calibrator answers another share of unlabelled questions than it was certified for."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from depthcal.analysis.comparison import holm
from depthcal.records.coverage import Coverage

LEVEL = 0.01  # stricter than elsewhere, since every new batch is tested
MUCH, MANY_TIMES = 0.1, 2  # a coverage differs by much if it does by this share, or by this factor
COLUMNS = ("language", "n", "coverage", "certified_coverage", "drift")


def _p_value(seen: Coverage, certified: Coverage) -> float:
    """Return the p-value of Fisher's test. The certified coverage is itself an estimate."""
    return fisher_exact([[each.answered, each.n - each.answered] for each in (seen, certified)]).pvalue


def _differ_by_much(seen: Coverage, certified: Coverage) -> bool:
    low, high = sorted([seen.share, certified.share])
    return high - low >= MUCH or high >= MANY_TIMES * low


def table(answered: Mapping[str, NDArray], certified: Mapping[str, Coverage]) -> pd.DataFrame:
    """Return a row per language. `drift` is None where there is no certified coverage to compare with.

    Args:
        answered: Per language, whether each of its distinct questions was answered.
        certified: Per language, the coverage with which its threshold was certified.
    """
    seen = {code: Coverage(int(own.sum()), len(own)) for code, own in answered.items()}
    clear = holm({code: _p_value(seen[code], certified[code]) for code in seen if code in certified}, LEVEL)
    drifts = {code: code in clear and _differ_by_much(seen[code], certified[code]) for code in certified}
    rows = [
        (code, own.n, own.share, certified[code].share if code in certified else np.nan, drifts.get(code))
        for code, own in seen.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"drift": object})
