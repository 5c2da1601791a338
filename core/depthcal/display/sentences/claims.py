"""The paper's claims and their evidence, in words."""

from collections.abc import Mapping, Sequence

import pandas as pd

from depthcal.analysis.claims import PEAK, BestEarlier, Claim, ClaimTest, GroupGap, Interval, Lack, Peak

CLAIMS = {
    Claim.MIDDLE_LAYER_IS_BETTER: "Outside English, a middle layer is better calibrated than the last",
    Claim.LOW_RESOURCE_IS_WORSE: "Low-resource languages are worse calibrated",
    Claim.NON_LATIN_IS_WORSE: "Non-Latin scripts are worse calibrated",
    Claim.ENGLISH_PEAKS_LAST: "English is best calibrated at the last layer",
    Claim.OTHERS_PEAK_EARLIER: "Other languages peak at about 70 to 80% of the depth",
    Claim.ENSEMBLES_ARE_BEST: "Ensembles of layers calibrate best",
    Claim.ACCURACY_RISES: "Accuracy rises too",
}
_LACKS = {
    Lack.BOTH_GROUPS: "It needs languages from both groups.",
    Lack.ENGLISH: "It needs English questions.",
    Lack.OTHER_LANGUAGES: "It needs other languages than English.",
    Lack.INFORMED_LAYER: "Read this way, no layer before the last is informed.",
    Lack.ENSEMBLES: "The ensembles cannot run on this data.",
    Lack.ONLY_THE_FINAL_LAYER: "The ensembles come out as the final layer here, "
    "which leaves nothing to compare.",
}


def _points(value: float, interval: Interval) -> str:
    low, high = (100 * bound for bound in interval)
    return f"{100 * value:+z.1f} points (95% interval {low:+z.1f} to {high:+z.1f})"


def evidence(tested: ClaimTest) -> str:
    """The figures behind a claim's result."""
    found = tested.evidence
    if isinstance(found, Lack):
        return _LACKS[found]
    if isinstance(found, GroupGap):
        gap = _points(found.worse - found.better, found.interval)
        return f"ECE is {found.worse:.1%} against {found.better:.1%}: {gap}."
    if isinstance(found, BestEarlier):
        return (
            f"ECE is {found.last:.1%} at the last layer, and {found.earlier:.1%} at layer {found.layer}, the "
            "best of the informed layers before it."
        )
    if isinstance(found, Peak):
        return (
            f"Among the informed layers, ECE is lowest at {found.depth:.0%} of the depth. It lies "
            f"between {PEAK[0]:.0%} and {PEAK[1]:.0%} in {found.share:.0%} of resamples."
        )
    if tested.claim is Claim.ACCURACY_RISES:
        return f"{found.method} changes accuracy by {_points(found.value, found.interval)}."
    low, high = found.interval
    return (
        f"The best ensemble, {found.method}, changes answer loss by {_points(-found.value, (-high, -low))} "
        f"against {found.rival}, the best of the paper's other methods."
    )


def table(claims: Sequence[ClaimTest]) -> pd.DataFrame:
    """A row per claim, with the columns claim, result and evidence."""
    return pd.DataFrame(
        {"claim": CLAIMS[tested.claim], "result": tested.result.value, "evidence": evidence(tested)}
        for tested in claims
    )


def side_by_side(recipes: Mapping[str, Sequence[ClaimTest]], published: Mapping[Claim, str]) -> pd.DataFrame:
    """A row per claim: what the paper reports, and a column for each recipe under which it was tested."""
    rows = {claim: {"Claim": text, "As published": published[claim]} for claim, text in CLAIMS.items()}
    for name, claims in recipes.items():
        for tested in claims:
            rows[tested.claim][name] = f"{tested.result.value.capitalize()}. {evidence(tested)}"
    return pd.DataFrame(rows.values())
