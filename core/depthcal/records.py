"""The records that pass between the parts of depthcal."""

from __future__ import annotations

import hashlib
import json
import string
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from numpy.typing import NDArray

LETTERS = string.ascii_uppercase
# Raise this when a change to the engine moves stored numbers by more than rounding.
MEASUREMENT_VERSION = 1

Lens = Literal["normed", "raw"]
Readout = Literal["options", "vocabulary"]
Dtype = Literal["float32", "bfloat16", "float16"]
States = Literal["auto", "all", "none"]
Rule = Literal["exact", "prem", "unicode"]
Confidence = Literal[
    "geometric-mean",
    "sequence",
    "scaled-mean",
    "scaled-mean-default",
    "p-true",
    "verbalized",
    "self-consistency",
]
Numbering = Literal["letters", "text", "from-0", "from-1"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def fingerprint(*parts: object) -> str:
    """A short hash of JSON values, the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """One question in one language. Its translations share its id."""

    id: str
    language: str
    text: str
    options: tuple[str, ...] = ()  # empty for a short-answer question
    gold: tuple[str, ...]  # the right letter, or every accepted short answer
    subject: str = ""
    context: str = ""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Question:
        """The reverse of `asdict`, after JSON has turned its tuples into lists."""
        tuples: dict[str, Any] = {name: tuple(fields[name]) for name in ("options", "gold")}
        return cls(**fields | tuples)

    @property
    def digest(self) -> str:
        """Changes when the question is edited."""
        return fingerprint(self.context, self.text, self.options, self.gold)


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """A prompt before any chat template: solved examples, then the question and an answer cue."""

    system: str | None
    examples: tuple[tuple[str, str], ...]  # (what the user says, what the assistant replies)
    question: str
    cue: str
    labels: tuple[str, ...] = ()  # the words whose probabilities are read after the cue
    follow_ups: tuple[str, ...] = ()  # for a short answer: is it true, and how likely


@dataclass(frozen=True, slots=True, kw_only=True)
class RunSpec:
    """Everything that can change a run's numbers. Languages, size and device are not here."""

    revision: str  # a commit hash, or the fingerprint of a local folder's files
    benchmark: str
    wording: int
    system: str | None = None
    template: str | None = None
    shots: int = 0
    seed: int = 0
    chat: bool = True
    lens: Lens = "normed"
    dtype: Dtype = "float32"
    max_new_tokens: int | None = None  # set for short answers only
    version: int = MEASUREMENT_VERSION

    def settings(self) -> dict[str, Any]:
        """Unset fields are left out, so that a new optional field keeps old runs' keys."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def key(self) -> str:
        return fingerprint(self.settings())[:12]


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInfo:
    """A stored run, without its measurements."""

    run: str
    model: str
    benchmark: str
    layers: int
    spec: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict)  # library versions, facts of the model
    counts: dict[str, int] = field(default_factory=dict)  # items per language
    stamp: str = ""  # changes whenever the run's items do

    @property
    def languages(self) -> list[str]:
        return list(self.counts)

    @property
    def items(self) -> int:
        return sum(self.counts.values())

    @property
    def title(self) -> str:
        return self.details.get("name") or f"{self.model.rpartition('/')[2]} on {self.benchmark}"

    @property
    def imported(self) -> bool:
        """Whether the numbers came from a table, and not from a model that depthcal ran."""
        return "imported" in self.spec

    @property
    def short_answer(self) -> bool:
        return "max_new_tokens" in self.spec

    @property
    def layer_numbers(self) -> list[int]:
        return self.details.get("layer_numbers") or list(range(1, self.layers + 1))


@dataclass(frozen=True, slots=True, kw_only=True)
class Measurement:
    """What every layer believed about one multiple-choice prompt."""

    prompt: str
    tokens: int
    unknown_tokens: int
    logprobs: NDArray  # (layers, options), under the full vocabulary
    entropy: NDArray  # (layers,), in bits
    top_tokens: list[list[str]]  # (layers, few)
    top_probs: NDArray  # (layers, few)
    top_label: NDArray  # (layers,) the option that the top token spells, or -1
    states: NDArray | None = None  # (layers, width), as the model's head receives them


@dataclass(frozen=True, slots=True)
class Skipped:
    """A prompt that gave no result, and why."""

    reason: Literal["too long", "not finite"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Generated:
    """A short answer, and what every layer made of it."""

    prompt: str
    tokens: int
    unknown_tokens: int
    answer: str
    answer_tokens: list[str]
    token_logprobs: NDArray  # (layers, answer tokens)
    entropy: NDArray  # (layers,), in bits, the mean over the answer's tokens
    p_true: NDArray  # (layers,)
    verbal_reply: str
    samples: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    """How a stored run is read. Changing it needs no model."""

    readout: Readout = "options"
    confidence: Confidence = "geometric-mean"
    rule: Rule | None = None  # None is the benchmark's own


@dataclass(frozen=True, slots=True, kw_only=True)
class FileOptions:
    """What a user can say to settle an ambiguous file."""

    encoding: str | None = None
    sheet: str | None = None
    answers: Numbering | None = None
    duplicates: Literal["refuse", "first", "last"] = "refuse"
    language: str | None = None  # of rows that name none


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """How calibration methods are fitted and compared."""

    rule: Literal["guarded", "paper"] = "guarded"  # which layers may be selected
    scope: Literal["global", "language"] = "global"
    answer: Literal["own", "keep"] = "own"  # "keep" only re-scores the final layer's answer
    folds: int = 5  # 1 is a single split into a validation and a test half
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Mix:
    """A weighted sum over layers (from 0) of probabilities, log-probabilities or hidden states."""

    kind: Literal["prob", "log", "hidden"]
    layers: tuple[int, ...]
    weights: tuple[float, ...]


# The paper's literal recipe. It also takes the raw lens, which is chosen when a run is measured.
PAPER_VIEW = View(readout="vocabulary")
PAPER_SETTINGS = Settings(rule="paper", folds=1)


class Listener:
    """Follows a run. This one stays silent."""

    def notice(self, text: str) -> None: ...

    def progress(self, done: int, total: int, tokens: int = 0) -> None: ...
