"""What thinking does to the final layer's answers: the same questions under several budgets of thought."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import scores
from depthcal.analysis.gaps import FEWEST_QUESTIONS
from depthcal.calibration.metrics import noise_floor
from depthcal.calibration.metrics.bootstrap import Estimate, mean_of
from depthcal.calibration.metrics.formulas import Z95
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import option_label
from depthcal.records.settings import DEFAULT_BINS, Bins
from depthcal.records.trajectories import Trajectories

_CHANGES = ("accuracy", "confidence", "gap", "brier")
Effect = Literal["more right", "less right", "only more sure", "more sure", "less sure", "unclear", "too few"]


@dataclass(frozen=True, slots=True)
class AtBudget:
    """The shared items under one budget, which are in the same order under all."""

    data: Trajectories
    length: NDArray  # (items,) of the thought in tokens; NaN where it is unknown
    cut: NDArray  # (items,) 1 where the budget ended the thought; NaN without one


@dataclass(frozen=True, slots=True)
class Shift:
    """A mean over languages under two budgets, with the 95% interval of its paired change."""

    before: float
    after: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ThinkingVerdict:
    """What the largest budget changes against the smallest."""

    effect: Effect
    smallest: int
    largest: int
    questions: int  # with translations counted once
    accuracy: Shift
    confidence: Shift
    cut: float  # the share of the thoughts that the largest budget cut


def _estimates(data: Trajectories, bins: Bins) -> dict[str, dict[str, Estimate]]:
    """Return the estimates by language and metric, after those of the mean over languages."""
    by_language = {
        code: found | {"confidence": found["accuracy"] + found["gap"]}
        for code, found in scores.estimates(data, bins=bins).items()
    }
    each = list(by_language.values())
    return {scores.ALL: {name: mean_of([found[name] for found in each]) for name in each[0]}} | by_language


def _changes(now: Mapping[str, Estimate], before: Mapping[str, Estimate], questions: int) -> JsonObject:
    """Return the paired changes with their intervals.

    Where few answers change, a bootstrap takes that for certainty. So the intervals that depend on the
    answers get the variance of one more question won and one more lost.
    """
    row = scores.with_intervals({f"{name}_change": now[name] - before[name] for name in _CHANGES})
    for name in ("accuracy_change", "gap_change"):
        for end, sign in (("low", -1), ("high", 1)):
            reach = np.hypot(row[f"{name}_{end}"] - row[name], Z95 * np.sqrt(2) / questions)
            row[f"{name}_{end}"] = row[name] + sign * float(reach)
    return row


def by_budget(runs: Mapping[int, AtBudget], bins: Bins = DEFAULT_BINS) -> pd.DataFrame:
    """Return a row for each budget and language, and for the mean over languages.

    Changes are against the smallest budget. `length` is a thought's mean length, and `cut` the share cut.
    """
    first = _estimates(runs[min(runs)].data, bins)
    rows = []
    for budget, run in sorted(runs.items()):
        data = run.data
        floors = {
            code: noise_floor(data.confidence[part, -1], n_bins=bins.count, binning=bins.binning)
            for code, part in data.slices.items()
        }
        floors[scores.ALL] = float(np.mean(list(floors.values())))
        for code, now in _estimates(data, bins).items():
            part = data.slices.get(code, slice(None))
            questions = len(np.unique(data.question[part]))
            described = {"language": code, "think": budget, "n": len(data.row[part]), "questions": questions}
            thoughts = {"length": pd.Series(run.length[part]).mean(), "cut": run.cut[part].mean()}
            levels = scores.with_intervals({name: now[name] for name in ("accuracy", "confidence", "ece")})
            changes = _changes(now, first[code], questions) if budget > min(runs) else {}
            rows.append(described | thoughts | levels | {"floor": floors[code]} | changes)
    order = list(first)
    return pd.DataFrame(sorted(rows, key=lambda row: order.index(str(row["language"]))))


def _effect(last: pd.Series) -> Effect:
    if last["questions"] < FEWEST_QUESTIONS:
        return "too few"
    if last["accuracy_change_low"] > 0:
        return "more right"
    if last["accuracy_change_high"] < 0:
        return "less right"
    if last["confidence_change_low"] > 0:  # a rise that an unseen rise in accuracy could match is not "only"
        return "only more sure" if last["gap_change_low"] > 0 else "more sure"
    return "less sure" if last["confidence_change_high"] < 0 else "unclear"


def verdict(table: pd.DataFrame) -> ThinkingVerdict:
    """Judge the mean over languages in a `by_budget` table."""
    rows = table[table["language"] == scores.ALL]
    first, last = rows.iloc[0], rows.iloc[-1]
    accuracy, confidence = (
        Shift(first[name], last[name], last[f"{name}_change_low"], last[f"{name}_change_high"])
        for name in ("accuracy", "confidence")
    )
    return ThinkingVerdict(
        effect=_effect(last),
        smallest=int(first["think"]),
        largest=int(last["think"]),
        questions=int(last["questions"]),
        accuracy=accuracy,
        confidence=confidence,
        cut=float(last["cut"]),
    )


def question_map(by_think: Mapping[int, Trajectories]) -> pd.DataFrame:
    """Return one question's row for each budget and layer, given that item alone under each budget.

    `probability` is that of the right option, or for a short answer the confidence in it.
    """
    parts = []
    for budget, data in by_think.items():
        columns = {
            "think": budget,
            "layer": data.layer_numbers,
            "probability": data.confidence[0],
            "answer": "",
        }
        if data.has_options:
            columns["probability"] = np.exp(data.option_logprobs[0, :, data.gold[0]])
            columns["answer"] = [option_label(int(chosen)) for chosen in data.answer[0]]
        parts.append(pd.DataFrame(columns | {"correct": data.correct[0]}))
    return pd.concat(parts, ignore_index=True)
