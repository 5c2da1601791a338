"""A run's measurements as arrays: one record for each kind of run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from depthcal.records.errors import InputError, setting
from depthcal.records.results import Generated, Item, Scored
from depthcal.records.settings import Match, RecordedLens


class SideFiles(Protocol):
    """What is too large for the store itself: hidden states, and attention to the options."""

    def has_states(self, rows: NDArray) -> bool:
        """Return whether all these items have their states."""

    def has_attention(self, rows: NDArray) -> bool:
        """Return whether all these items have their attention."""

    def states(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        """Return (rows, layers, width), as they were stored. Layers count from 0."""

    def attention(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        """Return (rows, layers, heads, options, places) logarithms; 0 where an item has fewer options."""


@dataclass(frozen=True, kw_only=True)
class _Items:
    """The fields of every kind of measurement. Items are sorted by language, English first, then by id."""

    layer_numbers: tuple[int, ...]
    language: NDArray  # (items,) codes
    item: NDArray  # (items,) question ids
    subject: NDArray  # (items,)
    text_keys: tuple[NDArray, ...] = ()  # (items,) hashes that are equal for equal questions; None if unknown
    ids_are_published: bool = False  # whether a built-in benchmark's ids say which are translations

    def __len__(self) -> int:
        return len(self.item)


@dataclass(frozen=True, kw_only=True)
class Choices(_Items):
    """Multiple choice, under one recorded lens. An import has none of the optional arrays."""

    gold: NDArray  # (items,) the right option, or -1
    n_options: NDArray  # (items,)
    logprobs: NDArray  # (items, layers, options); -inf where an item has fewer options
    rotated: NDArray | None = None  # (further orders, ...) `logprobs`; NaN where an item has fewer orders
    entropy: NDArray | None = None  # (items, layers)
    top_label: NDArray | None = None  # (items, layers) the option that the top token spells, or -1
    top_prob: NDArray | None = None  # (items, layers)
    side_files: SideFiles | None = None


@dataclass(frozen=True, kw_only=True)
class ShortAnswers(_Items):
    """Generated answers. Every layer scores the same tokens."""

    length: NDArray  # (items,) of the answer, in tokens
    logprob: NDArray  # (items, layers) the sum over the answer's tokens
    entropy: NDArray  # (items, layers)
    p_true: NDArray  # (items, layers)
    verbalized: NDArray  # (items,) NaN where the reply held no number
    consistency: NDArray  # (items,) NaN where no samples were drawn
    right_by: dict[Match, NDArray]  # (items,) under each rule that has graded them all
    f1: NDArray  # (items,)
    grade: NDArray  # (items,) a user's own verdict: 1, 0, or NaN for none

    def right_under(self, match: Match) -> NDArray:
        """Return whether each answer is right under a rule, whatever a user has graded."""
        if match not in self.right_by:
            raise InputError(
                f"This run was graded before the rule `{match}` existed, and the text of its answers is "
                f"withheld. Import a bundle that has the text, or use {setting('match', 'unicode')}."
            )
        return self.right_by[match]


@dataclass(frozen=True, kw_only=True)
class StatedConfidences(_Items):
    """Imported confidences, each with whether its answer was right."""

    confidence: NDArray  # (items, layers)
    correct: NDArray  # (items, layers)


Measurements = Choices | ShortAnswers | StatedConfidences


@dataclass(frozen=True, slots=True)
class _HeldInMemory:
    result: Scored

    def has_states(self, rows: NDArray) -> bool:
        return self.result.states is not None

    def has_attention(self, rows: NDArray) -> bool:
        return self.result.attention is not None

    def states(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        assert self.result.states is not None
        return self.result.states.values[None, list(layers)]

    def attention(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        assert self.result.attention is not None
        return self.result.attention[None, list(layers)]


def of_item(item: Item, recorded_lens: RecordedLens) -> Choices | ShortAnswers:
    """Return the measurements of one question that has just been asked."""
    question, result, matches = item.question, item.result, item.matches
    language, ids, subject = (
        np.array([text], dtype=object) for text in (question.language, question.id, question.subject)
    )
    if isinstance(result, Scored):
        reading = result.readings[recorded_lens]
        return Choices(
            layer_numbers=tuple(range(1, len(reading.entropy) + 1)),
            language=language,
            item=ids,
            subject=subject,
            gold=np.array([-1 if question.gold is None else question.gold]),
            n_options=np.array([len(question.options)]),
            logprobs=reading.logprobs[None],
            rotated=np.array([[each[recorded_lens].logprobs] for each in result.rotated])
            if result.rotated
            else None,
            entropy=reading.entropy[None],
            top_label=reading.top_label[None],
            top_prob=reading.top_probs[None, :, 0],
            side_files=_HeldInMemory(result),
        )
    assert isinstance(result, Generated) and matches is not None
    return ShortAnswers(
        layer_numbers=tuple(range(1, len(result.entropy) + 1)),
        language=language,
        item=ids,
        subject=subject,
        length=np.array([len(result.answer_tokens)]),
        logprob=result.token_logprobs.sum(axis=1, dtype=float)[None],
        entropy=result.entropy[None],
        p_true=result.p_true[None],
        verbalized=np.array([matches.verbalized], dtype=float),
        consistency=np.array([matches.consistency], dtype=float),
        right_by={
            match: np.array([right])
            for match in get_args(Match)
            if (right := getattr(matches, match)) is not None
        },
        f1=np.array([matches.f1]),
        grade=np.array([np.nan]),
    )
