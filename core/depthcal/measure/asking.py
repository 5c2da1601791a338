"""One new question, put to a model in the way that a run did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from depthcal import languages, prompts
from depthcal.datasets.selection import Task
from depthcal.errors import InputError
from depthcal.measure import saving
from depthcal.measure.workers import LocalWorker
from depthcal.records import (
    LETTERS,
    MEASUREMENT_VERSION,
    Generated,
    Question,
    RunInfo,
    RunSpec,
    Skipped,
    View,
)
from depthcal.store import loading, rows
from depthcal.trajectories import Trajectories


@dataclass(frozen=True, slots=True)
class _HeldStates:
    states: NDArray  # (layers, width)

    def complete(self, rows: NDArray) -> bool:
        return True

    def read(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        return self.states[None, list(layers)]


def spec_of(info: RunInfo) -> RunSpec:
    spec = RunSpec(**info.spec)
    if (spec.wording, spec.version) != (prompts.WORDING_VERSION, MEASUREMENT_VERSION):
        raise InputError(
            "The run was measured with another prompt wording or engine than this depthcal has, so "
            "its calibration would not hold. Measure the model again."
        )
    return spec


def question(
    text: str, options: Sequence[str], language: str, *, context: str = "", subject: str = ""
) -> Question:
    if not text.strip():
        raise InputError("The question is empty. Type one.")
    if isinstance(options, str) or len(options) == 1 or len(options) > len(LETTERS):
        raise InputError(
            f"A question takes a list of 2 to {len(LETTERS)} options, or none for a short answer."
        )
    return Question(
        id="",
        language=languages.normalise(language),
        text=text,
        options=tuple(map(str, options)),
        gold=("A" if options else "",),  # unknown, and never looked at
        context=context,
        subject=subject,
    )


def ask(
    worker: LocalWorker, asked: Question, shots: tuple[Question, ...] = (), *, samples: int = 0
) -> tuple[dict[str, Any], NDArray | None]:
    """The row that a run would store for this question, and its hidden states."""
    [[(_, result)]] = worker.work([[Task(asked, shots, "")]], keep_states=True, samples=samples)
    if isinstance(result, Skipped):
        raise InputError(f"The model gave no result: the prompt is {result.reason}. Try a shorter question.")
    row = rows.question_row(asked, "")
    if isinstance(result, Generated):
        return row | saving.generated_row(asked, result), None
    return row | rows.measurement_row(result), result.states


def as_trajectories(row: dict[str, Any], states: NDArray | None, info: RunInfo, view: View) -> Trajectories:
    return loading.from_rows(rows.table([row]), info, view, None if states is None else _HeldStates(states))
