"""The one sentence with which a page answers its question."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from depthcal.analysis.claims import ClaimTest, Result
from depthcal.display.sentences.words import listed, some_of


def abstention(thresholds: pd.DataFrame, target: float) -> str:
    """Say in which languages the target error rate is certified, and how many questions are answered."""
    certified, all_codes = thresholds.dropna(subset="threshold"), thresholds["language"].tolist()
    promise = f"an error rate of {target:.0%}"
    if certified.empty:
        return f"No confidence is high enough to guarantee {promise} on these questions."
    least, most = (f"{share:.0%}" for share in (certified["coverage"].min(), certified["coverage"].max()))
    answered = f"by answering {most if least == most else f'{least} to {most}'} of the questions"
    if len(all_codes) == 1:
        return f"It can be held to {promise}, {answered}."
    codes = certified["language"].tolist()
    rest = "" if len(codes) == len(all_codes) else "; elsewhere there is no such guarantee"
    return f"It can be held to {promise} in {some_of(codes, all_codes)}, {answered}{rest}."


def claims(tested: Sequence[ClaimTest]) -> str:
    """Say how many of the paper's claims hold."""
    counts = Counter(test.result for test in tested)
    verbs = {
        Result.HOLDS: ("holds", "hold"),
        Result.FAILS: ("fails", "fail"),
        Result.UNCLEAR: ("is unclear", "are unclear"),
        Result.UNTESTABLE: ("cannot be tested", "cannot be tested"),
    }
    parts = [
        f"{counts[result] or 'none'} {several if counts[result] > 1 else one}"
        for result, (one, several) in verbs.items()
        if counts[result] or result is Result.HOLDS
    ]
    return f"Of the paper's {len(tested)} claims, {listed(parts)} here."
