"""One new question, put to a model in the way that a run did."""

from collections.abc import Sequence, Sized

from depthcal.models.base import Backend
from depthcal.questions import grading, prompts
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.questions import LETTERS, MOST_OPTIONS, Question, Task
from depthcal.records.results import Generated, Item, Result, Skipped
from depthcal.records.runs import MEASUREMENT_VERSION, RunSpec

_WHY_NONE = {
    "too long": "the prompt is too long. Try a shorter question",
    "not finite": "its output is not finite. Measure it in float32",
    "no option": "the server listed no option's letter among its likeliest tokens. Reword the question",
}


def check_repeatable(spec: RunSpec) -> None:
    """Refuse a run that this depthcal would ask or measure in another way."""
    if spec.wording > prompts.WORDING_VERSION or spec.version != MEASUREMENT_VERSION:
        raise InputError(
            "The run was measured with another prompt wording or engine than this depthcal has, so "
            "its calibration would not hold. Measure the model again."
        )


def question(
    text: str,
    options: Sequence[str],
    language: str,
    *,
    context: str = "",
    subject: str = "",
    by_text: bool = False,
) -> Question:
    """A question as a user typed it. It has no gold."""
    most_options = MOST_OPTIONS if by_text else len(LETTERS)
    if not isinstance(text, str) or not text.strip():
        raise InputError("The question is empty, or is no text. Type one.")
    is_list = isinstance(options, Sized) and not isinstance(options, str)
    if not is_list or len(options) == 1 or len(options) > most_options:
        raise InputError(
            f"A question takes a list of 2 to {most_options} options, or none for a short answer."
        )
    return Question(
        id="",
        language=languages.normalise(language),
        text=text,
        options=tuple(map(str, options)),
        context=str(context),
        subject=str(subject),
    )


def as_item(asked: Question, result: Result) -> Item:
    """The question with its result, which it must have."""
    if isinstance(result, Skipped):
        raise InputError(f"The model gave no result: {_WHY_NONE[result.reason]}.")
    return Item(asked, result, grading.mark(asked, result) if isinstance(result, Generated) else None)


def ask(backend: Backend, task: Task, *, samples: int = 0, keep_states: bool = True) -> Item:
    """One question, with its result."""
    batches = backend.work([[task]], keep_states=keep_states, samples=samples)
    [(_, result)] = [pair for batch in batches for pair in batch]
    return as_item(task.question, result)
