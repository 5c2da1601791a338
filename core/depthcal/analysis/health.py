"""Reasons to distrust a run's figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.special import bdtr

from depthcal.analysis.gaps import FEWEST_QUESTIONS
from depthcal.calibration.methods.selection import LEVEL, beats_chance, chance_level
from depthcal.records.texts import ItemCounts
from depthcal.records.trajectories import Trajectories

LOW_MASS = 0.5
LETTER_EXCESS = 0.15  # beyond the share of questions for which that letter is right
UNKNOWN_SHARE = 0.05
UNPARSED_SHARE = 0.1
UNLISTED_SHARE = 0.05
FEW_RIGHT = 10


class Problem(Enum):
    """What can be wrong with a run, the gravest first."""

    BELOW_CHANCE = auto()
    NEAR_CHANCE = auto()
    FEW_RIGHT = auto()
    LOW_MASS = auto()
    ONE_LETTER = auto()
    UNKNOWN_TOKENS = auto()
    TOO_LONG = auto()
    NOT_FINITE = auto()
    NO_OPTION = auto()
    UNANSWERED = auto()
    OUTSIDE_TOP = auto()
    FEW_QUESTIONS = auto()
    UNEVEN = auto()
    UNPAIRED = auto()
    UNPARSED = auto()
    UNLISTED = auto()


@dataclass(frozen=True, slots=True)
class Sign:
    """The value that shows a problem, and what it is compared with: chance, a total or an option's index."""

    value: float
    against: float = 0
    option: str = ""  # that option's name, if it is a class


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem, and its sign in each language that has it."""

    problem: Problem
    where: dict[str, Sign]


def _option_problems(data: Trajectories, classes: Sequence[str]) -> Iterator[tuple[Problem, Sign]]:
    """Yield the problems that only multiple-choice items can have, for one language."""
    correct, chance, questions = data.correct[:, -1], chance_level(data), data.n_questions
    if bdtr(round(correct.mean() * questions), questions, chance) <= LEVEL / 2:
        yield Problem.BELOW_CHANCE, Sign(correct.mean(), chance)
    elif not correct.any():
        yield Problem.FEW_RIGHT, Sign(0, len(data))
    elif not beats_chance(correct.mean(), questions, chance, LEVEL):
        yield Problem.NEAR_CHANCE, Sign(correct.mean(), chance)
    answers = data.option_logprobs[:, -1].argmax(axis=1)
    letter = int(np.bincount(answers).argmax())
    share = (answers == letter).mean()
    if share > 0.5 and share > (data.gold == letter).mean() + LETTER_EXCESS:
        yield Problem.ONE_LETTER, Sign(share, letter, classes[letter] if classes else "")
    if data.mass is not None and (mass := data.mass[:, -1].mean()) < LOW_MASS:
        yield Problem.LOW_MASS, Sign(mass)
    if data.unlisted is not None and data.unlisted.any():
        yield Problem.OUTSIDE_TOP, Sign(data.unlisted.sum(), len(data))


def _outcome_problems(data: Trajectories, classes: Sequence[str]) -> Iterator[tuple[Problem, Sign]]:
    """Yield the problems in one language's final answers and confidences."""
    correct = data.correct[:, -1]
    if data.has_options:
        yield from _option_problems(data, classes)
    elif correct.sum() < FEW_RIGHT and correct.mean() < 0.1:
        yield Problem.FEW_RIGHT, Sign(correct.sum(), len(data))
    if data.n_questions < FEWEST_QUESTIONS:
        yield Problem.FEW_QUESTIONS, Sign(data.n_questions)


def _count_problems(item_counts: Sequence[ItemCounts]) -> Iterator[tuple[Problem, Sign]]:
    """Yield the problems in one language's counts of skipped items and unknown tokens."""

    def total(name: str) -> int:
        return sum(getattr(counts, name) for counts in item_counts)

    for problem, part, whole, limit in (
        (Problem.UNKNOWN_TOKENS, "unknown_tokens", "tokens", UNKNOWN_SHARE),
        (Problem.UNPARSED, "unparsed", "measured", UNPARSED_SHARE),
        (Problem.UNLISTED, "unlisted", "measured", UNLISTED_SHARE),
    ):
        if total(part) > limit * total(whole):
            yield problem, Sign(total(part) / total(whole))
    for problem, name in (
        (Problem.TOO_LONG, "too_long"),
        (Problem.NOT_FINITE, "not_finite"),
        (Problem.NO_OPTION, "no_option"),
        (Problem.UNANSWERED, "unanswered"),
    ):
        if total(name):
            yield problem, Sign(total(name))


def _unpaired(data: Trajectories) -> dict[str, Sign]:
    """Return the size of each language that shares no question with any other."""
    if len(data.languages) < 2:
        return {}
    once = data.take(data.without_repeats)
    translated = np.bincount(once.question)[once.question] > 1
    return {
        code: Sign(rows.stop - rows.start) for code, rows in once.slices.items() if not translated[rows].any()
    }


def check(
    data: Trajectories,
    item_counts: Sequence[ItemCounts] = (),
    sizes: Mapping[str, int] | None = None,
    classes: Sequence[str] = (),
) -> list[Finding]:
    """Return the findings at the final layer. Pass `sizes` (items per language) if they should match."""
    signs: dict[Problem, dict[str, Sign]] = defaultdict(dict)
    for code, part in data.by_language():
        for problem, sign in _outcome_problems(part, classes):
            signs[problem][code] = sign
        if sizes and sizes.get(code, 0) < max(sizes.values()) / 2:
            signs[Problem.UNEVEN][code] = Sign(sizes.get(code, 0))
    if sizes and (unpaired := _unpaired(data)):
        signs[Problem.UNPAIRED] = unpaired
    for code in dict.fromkeys(counts.language for counts in item_counts):
        for problem, sign in _count_problems([counts for counts in item_counts if counts.language == code]):
            signs[problem][code] = sign
    return [Finding(problem, signs[problem]) for problem in Problem if problem in signs]
