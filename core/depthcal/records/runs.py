"""What a run is: its kind, the settings that decide its numbers, and its description."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Literal, get_args

from depthcal.records import serializing
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.privacy import public_address, public_name
from depthcal.records.settings import Match, RecordedLens

# Raise this when a change to the engine moves stored numbers by more than rounding.
MEASUREMENT_VERSION = 1

IMPORTED = "imported"  # stands for the model of predictions that name none

Dtype = Literal["float32", "bfloat16", "float16"]
Scoring = Literal["letters", "text"]
KeepStates = Literal["auto", "all", "none"]
# A block's output, or what the head received from it under the run's one recorded lens.
StateForm = Literal["block", "head"]
# What a list of runs shows of each.
LISTED = (
    "run",
    "model",
    "benchmark",
    "languages",
    "layers",
    "items",
    "name",
    "kind",
    "lens",
    "tails",
    "state_form",
    "think",
)
_AMONG_FACTS = ("request", "classes", "answers_in_words")  # fields of a run that are saved with its model's


def with_budget(title: str, think: int) -> str:
    """Return a run's title with its budget of thought, if it has one."""
    return f"{title}, thinking {think:,} token{'s' * (think > 1)}" if think else title


class Kind(StrEnum):
    """What a run holds for each question."""

    CHOICE = "multiple choice"
    SHORT_ANSWER = "short answer"
    STATED = "stated confidence"


@dataclass(frozen=True, slots=True, kw_only=True)
class RunSpec:
    """Everything that can change a run's numbers. Languages, size and device are not here."""

    refuses_unknown_fields = True  # an unknown setting could change the numbers

    revision: str  # a commit hash, or the fingerprint of a local folder's files
    base: str | None = None  # the revision of the model under an adapter
    tokenizer: str | None = None  # the revision of a tokenizer that is not the model's own
    endpoint: str | None = None  # the `public_address` of the server that runs the model
    swap: int | None = None  # from 1, numbers the later models that a server has had under one name
    benchmark: str
    source: str | None = None  # tells a user's files of one name apart
    sheet: str | None = None
    columns: str | None = None  # of a user's file, where they had to be named
    wording: int
    rendering: int | None = None  # set only where the first releases' chat prompts or tokens were wrong
    system: str | None = None
    template: str | None = None
    shots: int = 0
    seed: int = 0
    chat: bool = True
    scoring: Literal["text"] | None = None  # None scores the options' letters
    labels: tuple[str, ...] | None = None  # the options that all questions share
    orders: int | None = None  # set from 2 on
    lens: RecordedLens | None = None  # record only this lens; None records both
    dtype: Dtype = "float32"
    max_new_tokens: int | None = None  # set for short answers only
    think: int | None = None  # the most tokens of thought before an answer; set from 1 on
    sampling: str | None = None  # under `think`, a hash of a loaded model's generation config
    version: int = MEASUREMENT_VERSION

    def to_json(self) -> JsonObject:
        """Return the fields that are set. Leaving out the others lets a new field keep old runs' ids."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def by_text(self) -> bool:
        """Whether the options' own words are scored."""
        return self.scoring == "text"

    @property
    def reads_one_state(self) -> bool:
        """Whether an answer comes from one hidden state a layer, which can be kept and decoded again."""
        return not (self.endpoint or self.by_text or self.orders or self.max_new_tokens)

    @property
    def key(self) -> str:
        """The id of the run that these settings make."""
        return fingerprint(self.to_json())[:12]

    @property
    def without_thinking(self) -> RunSpec:
        """The settings of the plain run, which all budgets of thought have in common."""
        return replace(self, think=None, sampling=None)

    def measures_like(self, other: RunSpec) -> bool:
        """Return whether a question gives the same measurement under both, whichever set it is in."""
        of_the_source = {name: getattr(other, name) for name in ("benchmark", "source", "sheet", "columns")}
        return replace(self, **of_the_source) == other


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelInfo:
    """What was learnt about a model when it was loaded. An import has `versions` alone."""

    versions: dict[str, str] = field(default_factory=dict)  # of the libraries
    layers: int = 0
    width: int = 0  # of the states that are kept
    vocabulary: int = 0
    heads: int = 0  # per layer; 0 if attention could not be recorded
    linear_head: bool = True  # false under a soft cap
    norm_centres: bool = False  # whether the final norm takes off the state's mean, as LayerNorm does
    chat_template: bool = False
    device: str = ""  # on which the run was begun
    shortcuts: dict[str, bool] = field(default_factory=dict)  # whether each gave the plain pass's result
    base: str = ""  # the name of the model under an adapter
    local_copy: bool = False  # whether the benchmark was read from a folder of the user's
    tokenizer: str = ""  # the name of a tokenizer that is not the model's own
    warnings: tuple[str, ...] = ()  # about the tokenizer or the device; they are shown, and not stored


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    """How some measurements were taken: all that a lens must know beside their arrays."""

    recorded_lens: RecordedLens = "normed"
    model_info: ModelInfo = field(default_factory=ModelInfo)
    state_form: StateForm | None = "block"
    match: Match = "lenient"  # the benchmark's rule for short answers
    by_text: bool = False  # whether the options' own words were scored


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInfo:
    """A stored run, without its measurements."""

    run: str
    kind: Kind
    model: str
    benchmark: str
    layer_numbers: tuple[int, ...]
    spec: RunSpec | None = None  # None for an import
    model_info: ModelInfo = field(default_factory=ModelInfo)
    name: str = ""  # the user's own
    lens: RecordedLens = "normed"  # under which it is read unless another lens is asked for
    match: Match | None = None  # the benchmark's rule for short answers
    request: JsonObject = field(default_factory=dict)  # the settings of its command that `spec` lacks
    classes: tuple[str, ...] = ()  # the names of an imported classifier's options
    answers_in_words: bool = False  # whether an import's answers are named by each item's own options
    # The rest belongs to one store, and does not travel in a bundle.
    place: str | None = None  # identifies the file and sheet whose edits update this run
    counts: dict[str, int] = field(default_factory=dict)  # items per language
    stamp: str = ""  # changes whenever the run does

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", public_name(self.model))

    @property
    def layers(self) -> int:
        """How many layers were read."""
        return len(self.layer_numbers)

    @property
    def languages(self) -> list[str]:
        """The languages that have items, English first."""
        return list(self.counts)

    @property
    def items(self) -> int:
        """The number of measured items in all languages."""
        return sum(self.counts.values())

    @property
    def title(self) -> str:
        """The user's name for it, or else its model, benchmark and budget of thought."""
        if self.imported and self.model == IMPORTED:
            return self.name or self.benchmark
        return self.name or with_budget(f"{self.model.rpartition('/')[2]} on {self.benchmark}", self.think)

    @property
    def think(self) -> int:
        """The most tokens that the model could think before each answer."""
        return (self.spec and self.spec.think) or 0

    @property
    def imported(self) -> bool:
        """Whether the numbers came from a table, and not from a model that depthcal ran."""
        return self.spec is None

    @property
    def served(self) -> bool:
        """Whether a server ran the model, and so gave its final layer alone."""
        return self.spec is not None and self.spec.endpoint is not None

    @property
    def by_text(self) -> bool:
        """Whether the options' own words were scored, and name the answers."""
        return self.spec is not None and self.spec.by_text

    @property
    def has_top_token(self) -> bool:
        """Whether each answer was read at one place, where the whole vocabulary could compete with it."""
        return self.kind is Kind.CHOICE and self.spec is not None and not (self.by_text or self.spec.orders)

    @property
    def recorded_lenses(self) -> tuple[RecordedLens, ...]:
        """The lenses under which its layers were recorded."""
        return get_args(RecordedLens) if self.spec and self.spec.lens is None else (self.lens,)

    @property
    def state_form(self) -> StateForm | None:
        """Which states its side files hold; None if it can have none."""
        if self.spec is None or not self.spec.reads_one_state:
            return None
        return "head" if len(self.recorded_lenses) == 1 else "block"

    def listed(self) -> JsonObject:
        """Return its row in a list of runs."""
        renamed = {"kind": self.kind.value, "tails": self.recorded_lenses}
        return {name: renamed[name] if name in renamed else getattr(self, name) for name in LISTED}

    def recording(self, recorded_lens: RecordedLens) -> Recording:
        """Return how its measurements under one of its recorded lenses were taken."""
        return Recording(
            recorded_lens=recorded_lens,
            model_info=self.model_info,
            state_form=self.state_form,
            match=self.match or "lenient",
            by_text=self.by_text,
        )

    def to_json(self) -> JsonObject:
        """Return the description that a bundle and a calibrator carry."""
        return {
            "run": self.run,
            "kind": self.kind.value,
            "model": self.model,
            "benchmark": self.benchmark,
            "layer_numbers": list(self.layer_numbers),
            "spec": self.spec.to_json() if self.spec else None,
            "facts": asdict(self.model_info) | {name: getattr(self, name) for name in _AMONG_FACTS},
            "name": self.name,
            "lens": self.lens,
            "match": self.match,
        }

    @staticmethod
    def from_json(saved: JsonObject) -> RunInfo:
        """Return the run that `to_json` described."""
        described = {name: saved["facts"][name] for name in _AMONG_FACTS if name in saved["facts"]}
        described["model_info"] = saved["facts"]
        info = serializing.from_json(RunInfo, saved | described | {"place": None, "counts": {}, "stamp": ""})
        if info.spec and info.spec.endpoint:  # earlier releases stored the whole address
            return replace(info, spec=replace(info.spec, endpoint=public_address(info.spec.endpoint)))
        return info
