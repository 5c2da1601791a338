"""The kinds of confidence of a short answer, in plain words."""

import pandas as pd

from depthcal.analysis.scores import ALL
from depthcal.display.sentences.words import counted

KINDS = {
    "geometric-mean": "mean token probability",
    "sequence": "whole answer's probability",
    "scaled-mean": "rescaled mean",
    "scaled-mean-default": "halved mean",
    "p-true": "model's own check",
    "verbalized": "stated number",
    "self-consistency": "agreement of samples",
}
_WHY_LEFT_OUT = {
    "scaled-mean": "Those were used to fit its factor",
    "verbalized": "Those replies stated no number",
    "self-consistency": "Those have no samples",
}


def best(confidences: pd.DataFrame) -> str:
    """Say which kind of confidence ranks short answers best, and which is best calibrated."""
    overall = confidences.drop_duplicates("confidence", keep="last").set_index("confidence")
    calibrated = overall["ece"].idxmin()
    honest = f"closest to how often the model is right (ECE {overall.loc[calibrated, 'ece']:.1%})"
    lowest = f"The {KINDS[calibrated]} comes {honest}."
    if overall["auroc"].isna().all():
        return f"The answers are all right or all wrong, so no confidence can tell them apart. {lowest}"
    ranking = overall["auroc"].idxmax()
    auroc = f"AUROC {overall.loc[ranking, 'auroc']:.0%}"
    highest = f"The {KINDS[ranking]} best tells right answers from wrong ones ({auroc})"
    return f"{highest}, and comes {honest}." if ranking == calibrated else f"{highest}. {lowest}"


def left_out(kind: str, scored: int, total: int) -> str:
    """Say how many of all the answers a kind of confidence does not score, and why. Empty if none."""
    if scored == total:
        return ""
    why = _WHY_LEFT_OUT.get(kind, "The server gave no probabilities for those")
    return f"“{kind}” leaves out {total - scored:,} of {counted(total, 'answer')}. {why}."


def all_left_out(confidences: pd.DataFrame, total: int) -> str:
    """Say `left_out` of each kind in a table of confidences."""
    scored = confidences[confidences["language"] != ALL].groupby("confidence", sort=False)["n"].sum()
    return " ".join(filter(None, (left_out(str(kind), n, total) for kind, n in scored.items())))
