"""A model's result for one question."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import NDArray

from depthcal.records.questions import Question
from depthcal.records.settings import RecordedLens

# The places of an option to which attention is recorded.
PLACES = ("label", "last token", "line end", "span")
SkipReason = Literal["too long", "not finite", "no option", "refused", "only thought", "no logprobs"]
SMALLEST = 1e-30  # stands for a probability of 0, whose logarithm could not be mixed


@dataclass(frozen=True, slots=True, kw_only=True)
class LayerReadings:
    """Every layer's prediction for a multiple-choice prompt, under one recorded lens."""

    logprobs: NDArray  # (layers, options), under the full vocabulary
    entropy: NDArray  # (layers,), in bits; NaN from a server
    top_tokens: list[list[str]]  # (layers, few)
    top_probs: NDArray  # (layers, few)
    top_label: NDArray  # (layers,) the option that the top token spells, or -1


@dataclass(frozen=True, slots=True)
class States:
    """Each layer's hidden state, as float16 times a float32 scale. Raw states overflow float16 alone."""

    scaled: NDArray  # (layers, width), from -1 to 1
    scale: NDArray  # (layers, 1)

    @property
    def values(self) -> NDArray:
        """(layers, width) in float32."""
        return self.scaled * self.scale


@dataclass(frozen=True, slots=True, kw_only=True)
class Thought:
    """What a model wrote before it answered."""

    text: str  # empty where it is withheld, or a server does not show it
    length: int | None  # in tokens, with those that end it; None where a server does not say
    cut: bool  # whether the budget ended it
    tokens: tuple[int, ...] = ()  # from which a larger budget goes on


@dataclass(frozen=True, slots=True, kw_only=True)
class Scored:
    """A multiple-choice prompt, read at every layer."""

    prompt: str
    tokens: int
    unknown_tokens: int
    readings: dict[RecordedLens, LayerReadings]
    rotated: tuple[
        dict[RecordedLens, LayerReadings], ...
    ] = ()  # under the further orders, with the options put back
    states: States | None = None
    attention: NDArray | None = None  # (layers, heads, options, places), as float16 logarithms
    thought: Thought | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Generated:
    """A short answer, with every layer's scores for it. What a server does not report is NaN."""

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
    thought: Thought | None = None


@dataclass(frozen=True, slots=True)
class Skipped:
    """A prompt that gave no result, and why."""

    reason: SkipReason
    detail: str = ""  # a server's own words, which are shown but not stored


Result = Scored | Generated | Skipped


@dataclass(frozen=True, slots=True, kw_only=True)
class MatchResults:
    """Whether a short answer is right under each rule. It is stored, since a bundle may lack the text."""

    lenient: bool | None  # None where an earlier release measured the answer, and its text is withheld
    exact: bool
    prem: bool
    unicode: bool
    f1: float
    verbalized: float | None  # the number in the stated confidence
    consistency: float | None  # the share of samples that agree with the answer
    gold_unlisted: bool | None = None  # the question lists options, and the gold is not among them


@dataclass(frozen=True, slots=True)
class Item:
    """A question with its result. A run without text has empty strings, and an import no result."""

    question: Question
    result: Scored | Generated | None = None
    matches: MatchResults | None = None
    predicted: tuple[str, ...] = ()  # each layer's label, if it was imported with a confidence
