"""The one sentence with which a page answers its question."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from depthcal.analysis.claims import ClaimTest, Result
from depthcal.analysis.pairing import PairedRuns
from depthcal.display.sentences.words import counted, listed, named, some_of
from depthcal.records import languages

_FEWEST_IN_A_BIN = 10


def reliability(bins: pd.DataFrame) -> str:
    """From the last layer's pooled bins: what its word is worth near 80%, and over all."""
    filled = bins[bins["n"] >= min(_FEWEST_IN_A_BIN, bins["n"].max())]
    near = filled.loc[(filled["confidence"] - 0.8).abs().idxmin()]
    return (
        f"On the {counted(near['n'], 'answer')} of which it is about {near['confidence']:.0%} sure, it is "
        f"right {near['accuracy']:.0%} of the time; with all answers pooled its ECE is {near['ece']:.1%}, "
        f"against a noise floor of {near['floor']:.1%}."
    )


def best_confidence(confidences: pd.DataFrame) -> str:
    """From `Scores.confidences`: which kind ranks short answers best, and which is best calibrated."""
    overall = confidences.drop_duplicates("confidence", keep="last").set_index("confidence")
    calibrated = overall["ece"].idxmin()
    ece = f"ECE {overall.loc[calibrated, 'ece']:.1%}"
    lowest = f"“{calibrated}” is the best calibrated ({ece})"
    if overall["auroc"].isna().all():
        return f"The answers are all right or all wrong, so no confidence can tell them apart; {lowest}."
    ranking = overall["auroc"].idxmax()
    auroc = f"AUROC {overall.loc[ranking, 'auroc']:.0%}"
    highest = f"The confidence “{ranking}” best tells right answers from wrong ones ({auroc})"
    if ranking == calibrated:
        return f"{highest}, and is also the best calibrated ({ece})."
    return f"{highest}, and {lowest}."


def shared(found: PairedRuns) -> str:
    """How several runs do on the questions that they share, and in which languages those are."""
    if not found.languages:
        return "These runs share no question that is known to be the same, in any picked language."
    each = [
        f"{row['run']} is right {row['accuracy']:.0%} of the time with an ECE of {row['ece']:.1%}"
        for row in found.finals.to_dict("records")
    ]
    where = "" if found.languages == [languages.UNDETERMINED] else f", in {named(found.languages)}"
    size = counted(int(found.finals["n"].iloc[0]), "question")
    return f"On the {size} that they share{where}, {listed(each)}."


def abstention(thresholds: pd.DataFrame, target: float) -> str:
    """From `Methods.thresholds`: where the model can be held to an error rate, and at what price."""
    certified, every = thresholds.dropna(subset="threshold"), thresholds["language"].tolist()
    promise = f"an error rate of {target:.0%}"
    if certified.empty:
        return f"No confidence is high enough to guarantee {promise} on these questions."
    least, most = (f"{share:.0%}" for share in (certified["coverage"].min(), certified["coverage"].max()))
    answered = f"by answering {most if least == most else f'{least} to {most}'} of the questions"
    if len(every) == 1:
        return f"It can be held to {promise}, {answered}."
    codes = certified["language"].tolist()
    rest = "" if len(codes) == len(every) else "; elsewhere there is no such guarantee"
    return f"It can be held to {promise} in {some_of(codes, every)}, {answered}{rest}."


def claims(tested: Sequence[ClaimTest]) -> str:
    """How many of the paper's claims hold."""
    counts = Counter(each.result for each in tested)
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
