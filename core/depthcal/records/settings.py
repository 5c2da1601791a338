"""The settings with which a stored run is read and its methods are fitted. Changing them needs no model.

A front end builds `Settings` from what the user gave. `resolve` fills in the rest, which makes a `View`, a
`Fitting` and `Bins`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import JsonObject

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")
Names = str | Sequence[str]  # several names, or one string of them between commas

# The lenses that the engine records: with the model's final norm, and without it. The others are fitted.
RecordedLens = Literal["normed", "raw"]
Lens = Literal["normed", "raw", "centred", "tuned", "attention"]
Readout = Literal["options", "vocabulary"]
Match = Literal["lenient", "exact", "prem", "unicode"]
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
MaxLayer = int | Literal["auto"]

MOST_BINS = 10_000
MOST_FOLDS = 100
PRESETS: dict[Preset, JsonObject] = {
    "paper": {"lens": "raw", "readout": "vocabulary", "rule": "paper", "folds": 1},
}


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


def as_names(names: str | Sequence[object] | None, argument: str) -> tuple[str, ...]:
    """Return a list of languages, subjects or labels as a tuple without repeats."""
    parts = names.split(",") if isinstance(names, str) else () if names is None else names
    if not isinstance(parts, Iterable):
        raise InputError(f"{setting(argument)} takes a list of names, and {names!r} is none.")
    return tuple(dict.fromkeys(filter(None, (str(part).strip() for part in parts))))


_annotations: Callable[[type], JsonObject] = cache(get_type_hints)


def normalise_fields(record: object) -> None:
    """Check a frozen record's choices against their Literal types, and turn its `Names` into tuples."""
    for name, kind in _annotations(type(record)).items():
        value = getattr(record, name)
        if kind == Names:
            object.__setattr__(record, name, as_names(value, name))
        elif get_origin(kind) is Literal:
            check_choice(name, value, kind)
        elif value is not None and get_args(kind) and get_origin(get_args(kind)[0]) is Literal:
            check_choice(name, value, get_args(kind)[0])


def take_fields(kind: type[Record], values: Mapping[str, Any]) -> Record:
    """Build a record from those of the values that are named like its fields."""
    return kind(**{each.name: values[each.name] for each in fields(kind) if each.name in values})


def resolve(given: JsonObject, defaults: JsonObject, unsupported: Sequence[str] = ()) -> JsonObject:
    """Return a value for each of the defaults' settings: the given one, or else the preset's, or the default.

    Args:
        given: What the user gave, with None for what they left out. It may name a `preset`.
        defaults: The run's own values.
        unsupported: The settings for which the run cannot take the preset's value.
    """
    preset = PRESETS[given["preset"]] if given.get("preset") else {}
    inherited = defaults | {name: value for name, value in preset.items() if name not in unsupported}
    return {name: inherited[name] if given.get(name) is None else given[name] for name in defaults}


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """What a user asked for, under the names of the flags. None means that they left it out."""

    preset: Preset | None = None
    lens: Lens | None = None
    readout: Readout | None = None
    confidence: Confidence | None = None
    match: Match | None = None
    languages: Names = ()
    subjects: Names = ()
    rule: Rule | None = None
    scope: Scope | None = None
    answer: AnswerMode | None = None
    folds: int | None = None
    seed: int | None = None
    fit_on: Names = ()
    bins: int | None = None
    binning: Binning | None = None
    max_layer: int | None = None  # `api.stopping.cut` turns "auto" into a number

    def __post_init__(self) -> None:
        normalise_fields(self)


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    """How a stored run is read."""

    lens: Lens | None = None  # None is the run's own
    readout: Readout = "options"
    confidence: Confidence = "geometric-mean"
    match: Match | None = None  # None is the benchmark's own
    languages: tuple[str, ...] = ()  # none means all
    subjects: tuple[str, ...] = ()  # none means all; a name after a minus sign is left out
    # The model is read as if it ended at this layer. It is not in the repr, which keys stored results.
    max_layer: int | None = field(default=None, repr=False)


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
        check_count("folds", self.folds, 1, MOST_FOLDS)
        check_count("seed", self.seed, 0)


@dataclass(frozen=True, slots=True)
class Bins:
    """How confidences are binned for ECE."""

    count: int = 10
    binning: Binning = "width"

    def __post_init__(self) -> None:
        check_count("bins", self.count, 1, MOST_BINS)


DEFAULT_BINS = Bins()
DEFAULT_FITTING = Fitting()
