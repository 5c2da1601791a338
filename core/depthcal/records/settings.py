"""How a stored run is read, and how methods are fitted on it. Changing either needs no model."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from depthcal.records.errors import InputError, setting

# What lies between a layer's state and the head: all that the model does there, or nothing.
RecordedLens = Literal["normed", "raw"]
Lens = Literal["normed", "raw", "centred", "tuned", "attention"]
Readout = Literal["options", "vocabulary"]
Match = Literal["exact", "prem", "unicode"]
Confidence = Literal[
    "geometric-mean",
    "sequence",
    "scaled-mean",
    "scaled-mean-default",
    "p-true",
    "verbalized",
    "self-consistency",
]
Rule = Literal["guarded", "paper"]
Scope = Literal["global", "language"]
AnswerMode = Literal["own", "keep"]
Metric = Literal["ece", "accuracy", "brier", "auroc", "gap"]
Preset = Literal["paper"]
Binning = Literal["width", "mass"]

MOST_BINS = 10_000
MOST_FOLDS = 100


def check_choice(name: str, value: object, choices: object) -> None:
    """Refuse a value of the setting `name` that is not in the Literal type `choices`."""
    if value not in get_args(choices):
        raise InputError(f"{setting(name)} cannot be {value!r}. Choose from: {', '.join(get_args(choices))}.")


def check_count(name: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a value of the setting `name` that is not a whole number in this range."""
    whole = value.__index__() if hasattr(value, "__index__") else None  # NumPy's integers count too
    if whole is None or whole < least or (most is not None and whole > most):
        allowed = f"{least} or more" if most is None else f"between {least} and {most:,}"
        raise InputError(f"{setting(name)} must be a whole number, {allowed}, and {value!r} is not.")


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    """How a stored run is read."""

    lens: Lens | None = None  # None is the run's own
    readout: Readout = "options"
    confidence: Confidence = "geometric-mean"
    match: Match | None = None  # None is the benchmark's own
    languages: tuple[str, ...] = ()  # none means all
    subjects: tuple[str, ...] = ()  # none means all; a name after a minus sign is left out

    def __post_init__(self) -> None:
        check_choice("lens", self.lens or "normed", Lens)
        check_choice("readout", self.readout, Readout)
        check_choice("confidence", self.confidence, Confidence)
        check_choice("match", self.match or "unicode", Match)


@dataclass(frozen=True, slots=True, kw_only=True)
class Fitting:
    """How calibration methods are fitted and compared."""

    rule: Rule = "guarded"  # which layers may be selected
    scope: Scope = "global"
    answer: AnswerMode = "own"  # "keep" only re-scores the final layer's answer
    folds: int = 5  # 1 is a single split into a validation and a test half
    seed: int = 0
    fit_on: tuple[str, ...] = ()  # the languages whose labels may be used; none means all

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, Rule)
        check_choice("scope", self.scope, Scope)
        check_choice("answer", self.answer, AnswerMode)
        check_count("folds", self.folds, 1, MOST_FOLDS)
        check_count("seed", self.seed, 0)


@dataclass(frozen=True, slots=True)
class Bins:
    """How confidences are binned for ECE."""

    count: int = 10
    binning: Binning = "width"

    def __post_init__(self) -> None:
        check_count("bins", self.count, 1, MOST_BINS)
        check_choice("binning", self.binning, Binning)


DEFAULT_BINS = Bins()
DEFAULT_FITTING = Fitting()
PAPER_FITTING = Fitting(rule="paper", folds=1)


def fitting_of(preset: Preset | None, rule: Rule | None, folds: int | None, rest: Fitting) -> Fitting:
    """`rest` with the rule and the folds that were given, or else the preset's."""
    check_choice("preset", preset or "paper", Preset)
    base = PAPER_FITTING if preset else DEFAULT_FITTING
    return replace(rest, rule=rule or base.rule, folds=base.folds if folds is None else folds)
