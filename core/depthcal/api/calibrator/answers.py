"""What a calibrator returns: one answer, or arrays of them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's answer, with its calibrated confidence.

    Attributes:
        answer: The option's letter, the class, or the short answer; "" if the model named no option.
        text: The option's text, or the short answer.
        confidence: The probability that the answer is right. It is NaN where the model gave none.
        abstain: True below the certified threshold, and always where none was certified.
    """

    answer: str
    text: str
    confidence: float
    abstain: bool


NO_ANSWER = Answer("", "", math.nan, abstain=True)


@dataclass(frozen=True, slots=True)
class Answers:
    """The fields of `Answer` for many items, as (items,) arrays. `answers[i]` is one item's `Answer`."""

    answer: NDArray
    text: NDArray
    confidence: NDArray
    abstain: NDArray

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, row: int) -> Answer:
        return Answer(self.answer[row], self.text[row], float(self.confidence[row]), bool(self.abstain[row]))

    def take(self, rows: NDArray) -> "Answers":
        """Return the answers in these rows."""
        return Answers(self.answer[rows], self.text[rows], self.confidence[rows], self.abstain[rows])


def unanswered(count: int) -> Answers:
    """Return this many empty answers that abstain, for `fill` to replace."""
    return Answers(
        np.full(count, "", object), np.full(count, "", object), np.full(count, np.nan), np.ones(count, bool)
    )


def fill(answers: Answers, rows: NDArray | int, part: Answers | Answer) -> None:
    """Put the answers of some rows in their places."""
    answers.answer[rows], answers.text[rows] = part.answer, part.text
    answers.confidence[rows], answers.abstain[rows] = part.confidence, part.abstain
