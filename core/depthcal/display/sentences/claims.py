"""The paper's claims and their evidence, in words."""

from collections.abc import Mapping, Sequence

import pandas as pd

from depthcal.analysis.claims import PEAK, BestEarlier, Claim, ClaimTest, GroupGap, Interval, Lack, Peak
from depthcal.display.method_titles import quoted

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
    """Format a difference and its interval in percentage points."""
    low, high = (100 * bound for bound in interval)
    return f"{100 * value:+z.1f} points (95% interval {low:+z.1f} to {high:+z.1f})"


def evidence(tested: ClaimTest) -> str:
    """Describe the numbers behind a claim's result."""
    basis = tested.evidence
    if isinstance(basis, Lack):
        return _LACKS[basis]
    if isinstance(basis, GroupGap):
        gap = _points(basis.worse - basis.better, basis.interval)
        return f"ECE is {basis.worse:.1%} against {basis.better:.1%}: {gap}."
    if isinstance(basis, BestEarlier):
        said = f"ECE is {basis.last:.1%} at the last layer, and {basis.earlier:.1%} at layer {basis.layer}"
        if basis.is_informed:
            return f"{said}, the best of the informed layers before it."
        how_often = f"right only {basis.accuracy:.1%} of the time" if basis.accuracy else "never right"
        return f"{said}. But that layer is {how_often}, so its low ECE is of no use."
    if isinstance(basis, Peak):
        return (
            f"Among {'all' if basis.among_all else 'the informed'} layers, ECE is lowest at "
            f"{basis.depth:.0%} of the depth. It lies "
            f"between {PEAK[0]:.0%} and {PEAK[1]:.0%} in {basis.share:.0%} of resamples."
        )
    if tested.claim is Claim.ACCURACY_RISES:
        return f"{quoted(basis.method)} changes accuracy by {_points(basis.value, basis.interval)}."
    low, high = basis.interval
    return (
        f"The best ensemble, {quoted(basis.method)}, changes answer loss by "
        f"{_points(-basis.value, (-high, -low))} against {quoted(basis.rival)}, the best of the paper's "
        "other methods."
    )


def table(claims: Sequence[ClaimTest]) -> pd.DataFrame:
    """Return a row per claim, with the columns claim, result and evidence."""
    return pd.DataFrame(
        {"claim": CLAIMS[tested.claim], "result": tested.result.value, "evidence": evidence(tested)}
        for tested in claims
    )


def side_by_side(recipes: Mapping[str, Sequence[ClaimTest]], published: Mapping[Claim, str]) -> pd.DataFrame:
    """Return a row per claim: what the paper reports, and a column for each recipe that tested it."""
    rows = {claim: {"Claim": text, "As published": published[claim]} for claim, text in CLAIMS.items()}
    for name, claims in recipes.items():
        for tested in claims:
            rows[tested.claim][name] = f"{tested.result.value.capitalize()}. {evidence(tested)}"
    return pd.DataFrame(rows.values())
