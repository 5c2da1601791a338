"""The text of a run's items, and the counts behind its health checks."""

from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Texts:
    """One entry per item. It is None where the run holds no such text."""

    digest: NDArray  # "" for an import
    question: NDArray
    prompt: NDArray
    wording: NDArray  # a hash of the passage and the question
    options: NDArray  # a hash of the options
    option_texts: NDArray | None = None  # each item's, where they name the answers
    predicted: NDArray | None = None  # each item's label at each layer, if it was imported with a confidence
    accepted: NDArray  # every right short answer, between vertical bars
    gold: NDArray  # the first of those
    answer: NDArray  # the model's short answer
    verbal_reply: NDArray


@dataclass(frozen=True, slots=True, kw_only=True)
class ItemCounts:
    """Counts for the items of one language and subject."""

    language: str
    subject: str
    measured: int = 0
    tokens: int = 0
    unknown_tokens: int = 0
    unlisted: int = 0  # gold answers that are missing from the options in their question
    unparsed: int = 0  # stated confidences without a number
    too_long: int = 0
    not_finite: int = 0
    no_option: int = 0  # a server listed none of the labels among its likeliest tokens
    unanswered: int = 0  # a server refused, only thought, or gave no log-probabilities
