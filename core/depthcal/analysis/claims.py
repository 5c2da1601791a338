"""The paper's claims, tested on a run."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

import numpy as np
from scipy.special import ndtri

from depthcal.analysis import scores
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.gaps import FEWEST_QUESTIONS, SMALLEST_GAP
from depthcal.analysis.layers import informed_layers
from depthcal.calibration import metrics
from depthcal.calibration.methods import METHODS
from depthcal.calibration.methods.base import keeps_answer
from depthcal.calibration.methods.selection import LEVEL
from depthcal.calibration.metrics.bootstrap import REFIT_WIDENING, Estimate, mean_of
from depthcal.records import languages
from depthcal.records.settings import Rule
from depthcal.records.trajectories import Trajectories

PEAK = (0.65, 0.85)  # "about 70 to 80% of the depth"
_ENSEMBLES = ("best-last-prob", "best-last-hidden", "good-layers-prob", "good-layers-hidden")
Interval = tuple[float, float]


class Claim(Enum):
    """A claim of the paper."""

    MIDDLE_LAYER_IS_BETTER = auto()
    LOW_RESOURCE_IS_WORSE = auto()
    NON_LATIN_IS_WORSE = auto()
    ENGLISH_PEAKS_LAST = auto()
    OTHERS_PEAK_EARLIER = auto()
    ENSEMBLES_ARE_BEST = auto()
    ACCURACY_RISES = auto()


class Result(StrEnum):
    """The result of testing a claim."""

    HOLDS = "holds"
    FAILS = "fails"
    UNCLEAR = "unclear"  # its interval allows both
    UNTESTABLE = "untestable"


class Lack(Enum):
    """Why a claim cannot be tested."""

    BOTH_GROUPS = auto()
    ENGLISH = auto()
    OTHER_LANGUAGES = auto()
    INFORMED_LAYER = auto()
    ENSEMBLES = auto()
    ONLY_THE_FINAL_LAYER = auto()  # it would be compared with itself


@dataclass(frozen=True, slots=True)
class GroupGap:
    """The ECEs of the group that the paper calls worse and of the other, and their difference's interval."""

    worse: float
    better: float
    interval: Interval


@dataclass(frozen=True, slots=True)
class BestEarlier:
    """The ECE of the last layer, and of the best admitted one before it."""

    last: float
    earlier: float
    layer: int
    accuracy: float  # of that layer
    is_informed: bool  # the paper's rule also admits a layer that is not


@dataclass(frozen=True, slots=True)
class Peak:
    """The relative depth of the lowest ECE, and the share of resamples in which it lies within `PEAK`."""

    depth: float
    share: float
    among_all: bool  # whether layers that are not informed were admitted too


@dataclass(frozen=True, slots=True)
class Lead:
    """A method's lead over a rival, with its interval."""

    method: str
    rival: str
    value: float
    interval: Interval


ClaimEvidence = Lack | GroupGap | BestEarlier | Peak | Lead


@dataclass(frozen=True, slots=True)
class ClaimTest:
    """A claim, the result of testing it, and the evidence."""

    claim: Claim
    result: Result
    evidence: ClaimEvidence


def _ece_difference(first: Estimate, second: Estimate, level: float = LEVEL) -> Interval:
    """Return the interval of one ECE minus another.

    Noise alone raises an ECE, and one more than the other. The interval reaches further by that difference.
    """
    assert first.gap_noise is not None and second.gap_noise is not None
    difference, bias = first - second, float(first.gap_noise.mean() - second.gap_noise.mean())
    margin = float(ndtri(1 - level / 2) * difference.draws.std())
    low, high = difference.value - margin - max(bias, 0), difference.value + margin - min(bias, 0)
    return low, min(high, first.interval()[1])  # as no ECE is below 0


def _judge(interval: Interval, smallest: float) -> Result:
    """Return HOLDS if the interval is above 0, FAILS if it is below `smallest`, and otherwise UNCLEAR."""
    if interval[0] > 0:
        return Result.HOLDS
    return Result.FAILS if interval[1] < smallest else Result.UNCLEAR


def _group_gap(
    final: dict[str, dict[str, Estimate]], worse: str, better: str
) -> tuple[Result, ClaimEvidence]:
    """Test whether one group of languages has a higher final ECE than another."""
    groups = languages.groups(final)
    if worse not in groups or better not in groups:
        return Result.UNTESTABLE, Lack.BOTH_GROUPS
    first, second = (mean_of([final[code]["ece"] for code in groups[name]]) for name in (worse, better))
    interval = _ece_difference(first, second)
    return _judge(interval, SMALLEST_GAP), GroupGap(first.value, second.value, interval)


@dataclass(frozen=True, slots=True)
class _LayerEces:
    """Some languages' items, and the mean ECE of each admitted layer by its number, in order."""

    data: Trajectories
    eces: dict[int, Estimate]
    among_all: bool


def _admitted_eces(data: Trajectories, codes: list[str], rule: Rule) -> _LayerEces | Lack:
    """Return the ECEs in these languages: of every layer under the paper's rule, or else of the informed."""
    data = data.only(codes)
    admitted = informed_layers(data)[:-1] | (rule == "paper")
    if not admitted.any():
        return Lack.INFORMED_LAYER
    resampler = metrics.Resampler(data.question, n_resamples=400)
    eces = {
        data.layer_numbers[layer]: mean_of(
            [
                resampler.scores(rows, data.confidence[rows, layer], data.correct[rows, layer])["ece"]
                for rows in data.slices.values()
            ]
        )
        for layer in np.flatnonzero([*admitted, True])
    }
    return _LayerEces(data, eces, among_all=rule == "paper")


def _earlier_is_better(found: _LayerEces | Lack) -> tuple[Result, ClaimEvidence]:
    """Test whether any earlier layer has a lower ECE than the last, Bonferroni-corrected."""
    if isinstance(found, Lack):
        return Result.UNTESTABLE, found
    data, eces = found.data, found.eces
    *earlier, last = eces
    lows, highs = zip(
        *(_ece_difference(eces[last], eces[layer], LEVEL / len(earlier)) for layer in earlier), strict=True
    )
    best = min(earlier, key=lambda layer: eces[layer].value)
    index = data.index_of(best)
    accuracy = float(np.mean([data.correct[rows, index].mean() for rows in data.slices.values()]))
    evidence = BestEarlier(
        eces[last].value, eces[best].value, best, accuracy, bool(informed_layers(data)[index])
    )
    return _judge((max(lows), max(highs)), SMALLEST_GAP), evidence


def earlier_is_better(data: Trajectories) -> tuple[Result, ClaimEvidence]:
    """Test whether an informed layer has a lower ECE than the last, in the mean over all these languages."""
    return _earlier_is_better(_admitted_eces(data, data.languages, "guarded"))


def _english_peaks_last(data: Trajectories, rule: Rule) -> tuple[Result, ClaimEvidence]:
    if "en" not in data.languages:
        return Result.UNTESTABLE, Lack.ENGLISH
    result, evidence = _earlier_is_better(_admitted_eces(data, ["en"], rule))
    return {Result.HOLDS: Result.FAILS, Result.FAILS: Result.HOLDS}.get(result, result), evidence


def _peak(found: _LayerEces | Lack) -> tuple[Result, ClaimEvidence]:
    """Test whether the lowest ECE lies within the relative depths `PEAK`."""
    if isinstance(found, Lack):
        return Result.UNTESTABLE, found
    eces = found.eces
    depths = np.array(list(eces)) / max(eces)
    winners = depths[np.argmin([ece.draws for ece in eces.values()], axis=0)]
    share = float(((winners >= PEAK[0]) & (winners <= PEAK[1])).mean())
    result = Result.HOLDS if share >= 0.95 else Result.FAILS if share <= 0.05 else Result.UNCLEAR
    return result, Peak(
        float(depths[np.argmin([ece.value for ece in eces.values()])]), share, found.among_all
    )


def _ensembles(comparison: Comparison) -> list[str] | Lack:
    """Return the ensembles that ran and differ from the final layer, or why there are none."""
    ran = [name for name in _ENSEMBLES if name in comparison.methods]
    if not ran:
        return Lack.ENSEMBLES
    return [name for name in ran if not comparison.equals_final(name)] or Lack.ONLY_THE_FINAL_LAYER


def _ensembles_are_best(comparison: Comparison) -> tuple[Result, ClaimEvidence]:
    if isinstance(ensembles := _ensembles(comparison), Lack):
        return Result.UNTESTABLE, ensembles
    rivals = [name for name in comparison.methods if METHODS[name].in_paper and name not in _ENSEMBLES]
    best, rival = (
        min(names, key=lambda name: comparison.estimate(name, "loss").value) for names in (ensembles, rivals)
    )
    saving = comparison.change(rival, best, "loss")
    interval = saving.interval(REFIT_WIDENING)
    return _judge(interval, 0.002), Lead(best, rival, saving.value, interval)


def _accuracy_rises(comparison: Comparison) -> tuple[Result, ClaimEvidence]:
    if isinstance(ensembles := _ensembles(comparison), Lack):
        return Result.UNTESTABLE, ensembles
    if keeps_answer(comparison.data, comparison.fits.fitting):
        return Result.UNTESTABLE, Lack.ONLY_THE_FINAL_LAYER
    change = comparison.change(ensembles[-1], "final", "accuracy")
    interval = change.interval(REFIT_WIDENING)
    return _judge(interval, 0.005), Lead(ensembles[-1], "final", change.value, interval)


def assess(data: Trajectories, comparison: Comparison) -> list[ClaimTest]:
    """Test every claim on these items and this comparison of methods."""
    final, rule = scores.estimates(data), comparison.fits.fitting.rule
    not_english = [code for code in data.languages if code != "en"]
    others = _admitted_eces(data, not_english, rule) if not_english else Lack.OTHER_LANGUAGES
    tests = {
        Claim.MIDDLE_LAYER_IS_BETTER: _earlier_is_better(others),
        Claim.LOW_RESOURCE_IS_WORSE: _group_gap(final, "Low-resource", "High-resource"),
        Claim.NON_LATIN_IS_WORSE: _group_gap(final, "Non-Latin script", "Latin script"),
        Claim.ENGLISH_PEAKS_LAST: _english_peaks_last(data, rule),
        Claim.OTHERS_PEAK_EARLIER: _peak(others),
        Claim.ENSEMBLES_ARE_BEST: _ensembles_are_best(comparison),
        Claim.ACCURACY_RISES: _accuracy_rises(comparison),
    }
    too_few = data.n_questions < FEWEST_QUESTIONS
    return [
        ClaimTest(claim, Result.UNCLEAR if too_few and result is not Result.UNTESTABLE else result, evidence)
        for claim, (result, evidence) in tests.items()
    ]
