"""The typed findings that Home and the HTML report tell as a story. They hold no text of a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np
import pandas as pd

from depthcal.analysis import claims, layers
from depthcal.analysis.claims import BestEarlier, Result
from depthcal.analysis.comparison import REFERENCE, SMALLEST_GAIN, Comparison, Saving, holm, share_saved
from depthcal.analysis.crossfit import cross_fit
from depthcal.analysis.gaps import FEWEST_QUESTIONS, gap_p_value
from depthcal.calibration import metrics
from depthcal.calibration.methods.selection import LEVEL
from depthcal.calibration.metrics.bootstrap import Estimate
from depthcal.records.example import Example
from depthcal.records.settings import DEFAULT_FITTING, Lens
from depthcal.records.trajectories import Trajectories

SURE = 0.8  # the confidences above this stand for "90% sure"
LARGE_GAP = 0.15  # a confidence is believed only if an accuracy this far below it is ruled out
LARGE_LEAD = 0.05  # a lead is only one of scale if a saving of this share of the answer loss is ruled out


class Belief(StrEnum):
    """Whether a language's confidences can be believed."""

    BELIEVED = auto()
    OVERCONFIDENT = auto()
    UNDERCONFIDENT = auto()
    UNCLEAR = auto()


@dataclass(frozen=True, slots=True)
class LanguageTrust:
    """The mean confidence of some answers in one language, and their accuracy with its 95% interval."""

    language: str
    n: int  # questions
    confidence: float
    accuracy: float
    low: float
    high: float
    belief: Belief


@dataclass(frozen=True, slots=True)
class Trust:
    """Whether the last layer's surest answers can be believed."""

    sure_only: bool  # false if it is hardly ever sure, so that all of its answers were taken
    languages: list[str]
    rows: list[LanguageTrust]  # of the languages that have such answers


def trust(data: Trajectories) -> Trust:
    """Test each language's accuracy against its confidence, by exact binomial tests, Holm-corrected."""
    sure = data.take(data.confidence[:, -1] > SURE)
    sure_only = sure.n_questions >= FEWEST_QUESTIONS
    figures, p_values = {}, {}
    for code, part in (sure if sure_only else data).by_language():
        confidence, accuracy = (float(outcome.mean(dtype=float)) for outcome in part.outcomes())
        figures[code] = part.n_questions, confidence, accuracy
        p_values[code] = gap_p_value(*figures[code])
    miscalibrated, rows = holm(p_values, LEVEL), []
    for code, (n, confidence, accuracy) in figures.items():
        low, high = map(float, metrics.wilson(accuracy, n))
        if code in miscalibrated:
            belief = Belief.OVERCONFIDENT if accuracy < confidence else Belief.UNDERCONFIDENT
        elif n >= FEWEST_QUESTIONS and p_values[code] > LEVEL and low > confidence - LARGE_GAP:
            belief = Belief.BELIEVED
        else:
            belief = Belief.UNCLEAR
        rows.append(LanguageTrust(code, n, confidence, accuracy, low, high, belief))
    return Trust(sure_only, data.languages, rows)


class Cause(StrEnum):
    """Why a layer is better calibrated than the last."""

    SCALE = auto()  # a temperature does as much for the last layer
    INFORMATION = auto()
    UNCLEAR = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class BetterLayer:
    """A middle layer that is shown to have a lower ECE than the last."""

    layer: int
    ece: float
    less_sure: bool  # than the last
    saving: Saving  # of the last layer's held-out answer loss, once both have a fitted temperature
    cause: Cause


@dataclass(frozen=True, slots=True, kw_only=True)
class Depth:
    """Where the answer forms, and whether a middle layer is better calibrated. Curves are means by layer."""

    lens: Lens
    questions: int
    same_answer: bool
    layers: list[int]
    accuracy: list[float]
    confidence: list[float]
    ece: list[float]
    informed: list[int]  # the layers that know enough to count as better calibrated
    forms_at: int | None  # the first layer before the last that is about as accurate
    better: BetterLayer | None
    better_ruled_out: bool
    only_in: tuple[str, ...] = ()  # the low-resource languages, if all of this is about them alone


def _loss_with_a_temperature(data: Trajectories, layer: int) -> Estimate:
    fits = cross_fit(data.up_to(layer).last_layer(), DEFAULT_FITTING, methods=[REFERENCE])
    return Comparison(fits).estimate(REFERENCE, "loss")


def _better_layer(data: Trajectories, means: pd.DataFrame, best: BestEarlier) -> BetterLayer:
    last = data.layer_numbers[-1]
    saving = share_saved(_loss_with_a_temperature(data, best.layer), _loss_with_a_temperature(data, last))
    if saving.low > SMALLEST_GAIN:
        cause = Cause.INFORMATION
    else:
        cause = Cause.SCALE if saving.high < LARGE_LEAD else Cause.UNCLEAR
    return BetterLayer(
        layer=best.layer,
        ece=float(best.earlier),
        less_sure=bool(means["confidence"][best.layer] < means["confidence"][last]),
        saving=saving,
        cause=cause,
    )


def depth(data: Trajectories, means: pd.DataFrame, lens: Lens) -> Depth:
    """Return the findings through one lens. `means` are the metrics' means over the languages, by layer."""
    numbers = np.array(data.layer_numbers)
    result, best = claims.earlier_is_better(data)
    is_better = result is Result.HOLDS and data.n_questions >= FEWEST_QUESTIONS
    return Depth(
        lens=lens,
        questions=data.n_questions,
        same_answer=data.same_answer,
        layers=list(data.layer_numbers),
        accuracy=means["accuracy"].tolist(),
        confidence=means["confidence"].tolist(),
        ece=means["ece"].tolist(),
        informed=numbers[layers.informed_layers(data)].tolist(),
        forms_at=layers.answer_forms_at(data, means),
        better=_better_layer(data, means, best) if is_better and isinstance(best, BestEarlier) else None,
        better_ruled_out=result is Result.FAILS,
    )


def most_favourable(found: Sequence[Depth]) -> Depth:
    """Return the first findings that show a better middle layer, else that leave it open, else the first."""
    return min(found, key=lambda each: (each.better is None, each.better_ruled_out))


@dataclass(frozen=True, slots=True)
class Story:
    """All of a run's story but the choice of a method, which waits for a comparison."""

    example: Example
    trust: Trust
    depth: Depth | None  # None if the run has one layer
