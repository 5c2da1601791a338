"""Runs side by side, on the questions that are known to be the same."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import scores
from depthcal.calibration.groups import is_no_coincidence
from depthcal.calibration.metrics.bootstrap import Estimate, mean_of
from depthcal.calibration.metrics.formulas import Z95
from depthcal.records.texts import Texts
from depthcal.records.trajectories import Trajectories

_MADE_UP_ID = r"[0-9a-f]{16}-\d+"  # an import without ids names its items after their outcomes
_ROW_NUMBER = r"[^/\d]*\d{1,7}"  # such as 17 or q17, which any two files may share


@dataclass(frozen=True, slots=True)
class PairedSide:
    """One of the runs to pair."""

    data: Trajectories
    texts: Texts
    published: str | None  # the benchmark's name, unless the questions or predictions are a user's own

    def frame(self) -> pd.DataFrame:
        """Return the columns that identify each item's question."""
        data, texts = self.data, self.texts
        described = {"language": data.language_codes, "item": data.item, "digest": texts.digest}
        described |= {"wording": texts.wording, "options": texts.options}
        return pd.DataFrame(described, dtype="str").assign(position=np.arange(len(data)), gold=data.gold)


@dataclass(frozen=True, slots=True)
class PairedRuns:
    """Several runs on their shared questions. The tables are empty if none shares any with the first."""

    curves: pd.DataFrame  # each run's means over languages, by layer and relative depth
    finals: pd.DataFrame  # each run's last layer, with its paired change from the first run's
    languages: list[str]
    doubtful: int  # items whose ids match, with nothing to say that they are the same question
    partners: dict[str, NDArray]  # for each run, where each item of the first lies in it, or -1
    shared: NDArray  # the positions in the first run of the items that the tables score
    left_out: list[str]  # the runs that have none of the questions that the runs before them share
    most_accurate: str | None = None  # None where noise could explain the lead
    best_calibrated: str | None = None


def _differ(pairs: pd.DataFrame, column: str) -> pd.Series:
    first, second = pairs[f"{column}_x"], pairs[f"{column}_y"]
    return first.notna() & second.notna() & (first != second)


def _golds_differ(pairs: pd.DataFrame) -> pd.Series:
    return (pairs["gold_x"] >= 0) & (pairs["gold_y"] >= 0) & (pairs["gold_x"] != pairs["gold_y"])


def _golds_prove_it(pairs: pd.DataFrame) -> bool:
    """Return whether the right options agree throughout, and on too many questions for coincidence."""
    distinct = pairs.drop_duplicates("item")
    if distinct.empty or (distinct["gold_x"] != distinct["gold_y"]).any():
        return False
    return is_no_coincidence(distinct["gold_x"].to_numpy())


def _by_id(first: PairedSide, second: PairedSide, *, trust_ids: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the pairs with one id that are the same question, and those that may be."""
    pairs = first.frame().merge(second.frame(), on=["language", "item"])
    pairs = pairs[~pairs["item"].str.fullmatch(_MADE_UP_ID)]
    if first.published and first.published == second.published:
        trust_ids = True
    vouched = trust_ids or _golds_prove_it(pairs)
    same_digest = (pairs["digest_x"] == pairs["digest_y"]) & (pairs["digest_x"] != "")
    same = (
        same_digest | (pairs["wording_x"] == pairs["wording_y"]) | ~pairs["item"].str.fullmatch(_ROW_NUMBER)
    )
    contradicted = _golds_differ(pairs)
    if not (first.published and second.published):  # whose translations and templates may differ
        contradicted |= _differ(pairs, "wording") | _differ(pairs, "options")
    known = (same | vouched) & ~contradicted
    return pairs[known], pairs[~known & ~contradicted]


def _by_wording(first: PairedSide, second: PairedSide) -> pd.DataFrame:
    """Return the pairs whose wording is the same, and stands once in each run."""
    key = ["language", "wording"]
    left, right = (
        side.frame().dropna(subset="wording").drop_duplicates(key, keep=False) for side in (first, second)
    )
    pairs = left.merge(right, on=key)
    return pairs[~_golds_differ(pairs) & ~_differ(pairs, "options")]


def pair(first: PairedSide, second: PairedSide, *, trust_ids: bool = False) -> tuple[NDArray, int]:
    """Return each item's position in `second`, or -1, and how many more share only an id.

    With `trust_ids`, the user vouches that equal row numbers name the same questions.
    """
    known, doubtful = _by_id(first, second, trust_ids=trust_ids)
    pairs = pd.concat([known, _by_wording(first, second)])
    pairs = pairs.drop_duplicates("position_x").drop_duplicates("position_y")
    partner = np.full(len(first.data), -1)
    partner[pairs["position_x"].to_numpy(int)] = pairs["position_y"].to_numpy(int)
    return partner, int((partner[doubtful["position_x"].to_numpy(int)] < 0).sum())


def _most_accurate(accuracies: Mapping[str, Estimate]) -> str | None:
    """Return the run whose paired lead over every other is significant.

    A percentile interval would not do: if the runs differ on one question alone, no resample falls below 0.
    """
    best, *others = sorted(accuracies, key=lambda name: -accuracies[name].value)
    leads = (accuracies[best] - accuracies[other] for other in others)
    return best if all(lead.value > Z95 * lead.draws.std() for lead in leads) else None


def _best_calibrated(eces: Mapping[str, Estimate]) -> str | None:
    """Return the run whose interval lies below every other's. A difference of ECEs has no sound interval."""
    best, *others = sorted(eces, key=lambda name: eces[name].value)
    return best if all(eces[best].interval()[1] < eces[other].interval()[0] for other in others) else None


def side_by_side(runs: Mapping[str, PairedSide], *, trust_ids: bool = False) -> PairedRuns:
    """Return the runs on the items that they share. A run that would leave no item is left out."""
    (first_name, first), *others = runs.items()
    shared = np.arange(len(first.data))
    partners, doubtful, left_out = {first_name: shared}, 0, []
    for name, other in others:
        partners[name], unsure = pair(first, other, trust_ids=trust_ids)
        doubtful = max(doubtful, unsure)
        if (has := partners[name][shared] >= 0).any():
            shared = shared[has]
        else:
            left_out.append(name)
    if len(left_out) == len(others):
        return PairedRuns(pd.DataFrame(), pd.DataFrame(), [], doubtful, partners, shared[:0], left_out)
    curves, finals = [], []
    means: dict[str, dict[str, Estimate]] = {}
    for name in (name for name in runs if name not in left_out):
        data = replace(runs[name].data.take(partners[name][shared]), question=first.data.question[shared])
        curve = scores.mean_by_layer(scores.by_layer(data))
        curves.append(curve.assign(run=name, depth=curve["layer"] / max(data.layer_numbers[-1], 1)))
        each = scores.estimates(data).values()
        means[name] = {
            key: mean_of([found[key] for found in each]) for key in ("accuracy", "ece", "brier", "auroc")
        }
        changes = {
            f"{key}_change": means[name][key] - means[first_name][key] for key in ("accuracy", "brier")
        }
        described = {"run": name, "n": len(data), "floor": curve["floor"].iloc[-1]}
        finals.append(described | scores.with_intervals(means[name] | changes))
    return PairedRuns(
        curves=pd.concat(curves, ignore_index=True),
        finals=pd.DataFrame(finals),
        languages=data.languages,
        doubtful=doubtful,
        partners=partners,
        shared=shared,
        left_out=left_out,
        most_accurate=_most_accurate({name: own["accuracy"] for name, own in means.items()}),
        best_calibrated=_best_calibrated({name: own["ece"] for name, own in means.items()}),
    )
