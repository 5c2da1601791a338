"""One new question, put to a model in the way that a run did."""

from collections.abc import Sequence

from depthcal import grading, languages, prompts
from depthcal.backends.base import Backend
from depthcal.errors import InputError
from depthcal.records.questions import LETTERS, Question, Task
from depthcal.records.results import Generated, Item, Skipped
from depthcal.records.runs import MEASUREMENT_VERSION, RunSpec


def check_repeatable(spec: RunSpec) -> None:
    """Refuse a run that this depthcal would ask or measure in another way."""
    if spec.wording > prompts.WORDING_VERSION or spec.version != MEASUREMENT_VERSION:
        raise InputError(
            "The run was measured with another prompt wording or engine than this depthcal has, so "
            "its calibration would not hold. Measure the model again."
        )


def question(
    text: str, options: Sequence[str], language: str, *, context: str = "", subject: str = ""
) -> Question:
    """A question as a user typed it. It has no gold."""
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
        context=context,
        subject=subject,
    )


def ask(backend: Backend, task: Task, *, samples: int = 0, keep_states: bool = True) -> Item:
    """The question with its result."""
    [[(_, result)]] = backend.work([[task]], keep_states=keep_states, samples=samples)
    if isinstance(result, Skipped):
        raise InputError(f"The model gave no result: the prompt is {result.reason}. Try a shorter question.")
    marks = grading.mark(task.question, result) if isinstance(result, Generated) else None
    return Item(task.question, result, marks)
