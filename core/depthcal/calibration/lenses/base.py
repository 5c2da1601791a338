"""The base classes of lenses. Under every lens, the last layer is the model's real output."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.lenses.readouts import among_options, is_right
from depthcal.records import settings
from depthcal.records.errors import InputError, setting
from depthcal.records.folds import splits
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import RecordedLens
from depthcal.records.trajectories import Trajectories

FOLDS = 5
FEWEST_QUESTIONS = 12
REPEAT_THE_RUN = "Repeat its `depthcal run` command, which measures a current run beside it."
MEASURE_THE_MODEL = "Measure the model's own weights with `depthcal run`."
Parameters = dict[str, NDArray]


class Lens(ABC):
    """A way to turn a layer below the last into an answer."""

    id: ClassVar[settings.Lens]
    summary: ClassVar[str]

    @abstractmethod
    def lacks(self, info: RunInfo) -> str | None:
        """Return why the run cannot give this lens and how to get it, or None if it can."""

    @abstractmethod
    def recorded_lens(self, info: RunInfo) -> RecordedLens:
        """Return the recorded lens whose measurements this lens starts from."""


def lacks_recording(info: RunInfo, recorded_lens: RecordedLens) -> str | None:
    """Return why the run was not recorded under this lens, or None if it was."""
    if recorded_lens in info.recorded_lenses:
        return None
    if info.imported:
        return f"An import holds one reading of each layer. {MEASURE_THE_MODEL}"
    if info.served:
        return f"A server shows its final layer alone. {MEASURE_THE_MODEL}"
    if info.kind is Kind.SHORT_ANSWER or info.by_text:
        what = "Options that are scored by their text" if info.by_text else "Short answers"
        return (
            f"{what} are recorded under one lens. Measure them again with {setting('lens', recorded_lens)}."
        )
    return f"An earlier depthcal recorded it under the {info.lens} lens alone. {REPEAT_THE_RUN}"


def lacks_side_files(info: RunInfo, needed: str) -> str | None:
    """Return why a run of several layers cannot have `needed` (hidden states or attention), or None."""
    if info.imported:
        return f"It reads {needed}, which an import does not have. {MEASURE_THE_MODEL}"
    if info.state_form is None:
        return f"It reads {needed}, which a run keeps only if it scores letters, in one order."
    return None


class FittedLens(Lens):
    """A lens that is fitted on the run's items, but never trained to give the right answer."""

    version: ClassVar[int] = 1  # raise it when results change, to retire cached ones
    slow: ClassVar[bool] = False  # reads the side files, so its readings are cached

    def lacks(self, info: RunInfo) -> str | None:
        """Return a reason unless the run has option probabilities at several layers."""
        if info.kind is not Kind.CHOICE:
            return "It scores a question's options, and this run has none. Measure multiple-choice questions."
        if info.layers < 2:
            return f"It reads the layers before the last, and this run has one layer. {MEASURE_THE_MODEL}"
        return None

    def recorded_lens(self, info: RunInfo) -> RecordedLens:
        """Return "normed" if the run recorded it, and otherwise the run's default lens."""
        return "normed" if "normed" in info.recorded_lenses else info.lens

    def check(self, data: Trajectories) -> None:
        """Raise InputError if the lens cannot be fitted on these items."""
        largest = max(rows.stop - rows.start for rows in data.slices.values())
        if largest < FEWEST_QUESTIONS:
            raise InputError(
                f"The {self.id} lens is fitted on the run's own questions, and needs {FEWEST_QUESTIONS} in a "
                f"language, where this run has {largest}. Measure more, with a larger {setting('limit')}."
            )

    @abstractmethod
    def fit(self, data: Trajectories, labelled: Sequence[str]) -> Parameters:
        """Return the fitted parameters. Gold answers may be used only in the `labelled` languages."""

    @abstractmethod
    def scores(self, data: Trajectories, parameters: Parameters) -> NDArray:
        """Return (items, layers, options) scores for one language's items, whose gold answers are hidden."""

    def apply(self, data: Trajectories, parameters: Parameters) -> NDArray:
        """Return (items, layers, options) scores for items of any languages."""
        return np.concatenate([self.scores(part, parameters) for _, part in data.blind().by_language()])

    def cross_fitted(self, data: Trajectories, labelled: Sequence[str]) -> NDArray:
        """Return (items, layers, options) scores, each from a fit on the other folds of questions."""
        self.check(data)
        scores = np.empty(data.option_logprobs.shape, dtype=np.float32)
        for held_out in splits(data, FOLDS, seed=0):
            scores[held_out] = self.apply(data.take(held_out), self.fit(data.take(~held_out), labelled))
        return scores


def with_scores(data: Trajectories, scores: NDArray, *, final_too: bool = False) -> Trajectories:
    """Return `data` with the answers and confidences that (items, layers, options) scores give.

    The last layer is left unchanged, unless `final_too` is set.
    """
    answer, confidence, logprobs = among_options(scores)
    if not final_too:
        answer[:, -1], confidence[:, -1] = data.answer[:, -1], data.confidence[:, -1]
        logprobs[:, -1] = data.option_logprobs[:, -1]
    correct = is_right(answer, data.gold)
    return replace(
        data, linear=True, answer=answer, confidence=confidence, correct=correct, logprobs=logprobs
    )
