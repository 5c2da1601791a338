"""The few methods that sum up a comparison, and what each method saves."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum

import pandas as pd

from depthcal.analysis.comparison import Comparison, share_saved
from depthcal.analysis.scores import ALL
from depthcal.analysis.verdict import Verdict
from depthcal.calibration.methods import METHODS
from depthcal.calibration.methods.base import ANY
from depthcal.calibration.methods.own import Adapter
from depthcal.records.settings import Rule


class Role(StrEnum):
    """Why a method is on the shortlist."""

    OWN = "the model's own"
    BASELINE = "best baseline"
    PAPER = "the paper's best"
    RECOMMENDED = "recommended"
    REGISTERED = "yours"


@dataclass(frozen=True, slots=True)
class PickedLayers:
    """The numbers of the layers that a rule picked in any fold."""

    rule: Rule
    best: dict[str, list[int]]  # by language, or under ALL if one serves them all
    good: list[int]
    last: int

    @property
    def only_the_last(self) -> bool:
        """Whether no fold picked an earlier layer."""
        return not self.good and all(layers == [self.last] for layers in self.best.values())


@dataclass(frozen=True, slots=True)
class Shortlist:
    """The methods to show first, and those that need no row of their own."""

    roles: dict[str, list[Role]]
    same_as_final: list[str]
    picked: PickedLayers | None  # None if the comparison kept no folds' choices


def picked_layers(comparison: Comparison) -> PickedLayers | None:
    """Return the layers that the paper's methods were given."""
    fits, numbers = comparison.fits, comparison.data.layer_numbers
    if not fits.choices:
        return None
    choices = {
        code: [fold.get(code, fold[ANY]) for fold in fits.choices] for code in comparison.data.languages
    }
    best = {code: sorted({numbers[choice.best] for choice in own}) for code, own in choices.items()}
    good = sorted({numbers[index] for own in choices.values() for choice in own for index in choice.good})
    first, *others = best.values()
    is_shared = all(layers == first for layers in others)
    return PickedLayers(fits.fitting.rule, {ALL: first} if is_shared else best, good, numbers[-1])


def shortlist(comparison: Comparison, verdict: Verdict) -> Shortlist:
    """Return the final layer, the best baseline, the paper's best, the recommended and the user's own."""
    others = [name for name in comparison.methods if name != "final"]
    same_as_final = [name for name in others if comparison.equals_final(name)]
    baselines = [name for name in others if not METHODS[name].uses_layers]
    if verdict.layer_gain and verdict.layer_gain.baseline in baselines:
        baselines = [verdict.layer_gain.baseline]
    candidates: dict[Role, Sequence[str]] = {
        Role.OWN: ["final"],
        Role.BASELINE: baselines,
        Role.PAPER: [name for name in others if METHODS[name].in_paper],
        Role.RECOMMENDED: [verdict.recommended],
    }
    roles: dict[str, list[Role]] = {}
    for role, names in candidates.items():
        if names:
            best = comparison.lowest_loss(names)
            roles.setdefault("final" if best in same_as_final else best, []).append(role)
    for name in others:
        if issubclass(METHODS[name], Adapter):
            roles.setdefault(name, []).append(Role.REGISTERED)
    return Shortlist(roles, same_as_final, picked_layers(comparison))


def savings(comparison: Comparison, key: str, other: Comparison, against: str) -> pd.DataFrame:
    """Return per method and language the share that it saves of the answer loss of `against` in `other`.

    Both comparisons hold the same items. The columns are `key`, `key_low` and `key_high`.
    """
    rows = (
        {"method": name, "language": code}
        | asdict(share_saved(comparison.estimate(name, "loss", code), other.estimate(against, "loss", code)))
        for name in comparison.methods
        for code in (*comparison.data.languages, ALL)
    )
    return pd.DataFrame(rows).rename(columns={"share": key, "low": f"{key}_low", "high": f"{key}_high"})


def with_savings(table: pd.DataFrame, cut: Comparison, whole: Comparison) -> pd.DataFrame:
    """Add `saving` to a table of methods and, for a cut model, `saving_vs_whole`."""
    table = table.merge(savings(cut, "saving", cut, "final"), how="left")
    if cut.data.layers == whole.data.layers:
        return table
    return table.merge(savings(cut, "saving_vs_whole", whole, whole.lowest_loss()), how="left")
