"""Ask a model one new question, in the same way that a run asked its questions."""

from collections.abc import Sequence, Sized

from depthcal.models.base import Backend
from depthcal.questions import grading, prompts
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.questions import LETTERS, MOST_OPTIONS, Question, Task
from depthcal.records.results import Generated, Item, Result, Skipped
from depthcal.records.runs import MEASUREMENT_VERSION, RunSpec

_SKIP_MESSAGES = {
    "too long": "the prompt is too long. Try a shorter question",
    "not finite": "its output is not finite. Measure it in float32",
    "no option": "the server listed no option's letter among its likeliest tokens. Reword the question",
    "refused": "the server refused the question. Reword it",
    "only thought": "it used up its tokens on thinking. Let it think for longer, or switch thinking off",
    "no logprobs": "the server's replies had no log-probabilities. Ask again",
}


def check_repeatable(spec: RunSpec) -> None:
    """Refuse a run whose prompts or measurements this version of depthcal cannot reproduce."""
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
    """Check a user's input, and build a question from it that has no gold answer."""
    most_options = MOST_OPTIONS if by_text else len(LETTERS)
    if not isinstance(text, str) or not text.strip():
        raise InputError("The question is empty, or is not text. Type one.")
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
    """Pair a question with its result. Raise an InputError if the model skipped the question."""
    if isinstance(result, Skipped):
        raise InputError(f"The model gave no result: {_SKIP_MESSAGES[result.reason]}.")
    return Item(asked, result, grading.mark(asked, result) if isinstance(result, Generated) else None)


def ask(backend: Backend, task: Task, *, samples: int = 0, keep_states: bool = True) -> Item:
    """Run one task on a backend, and return the question with its result."""
    batches = backend.work([[task]], keep_states=keep_states, samples=samples)
    [(_, result)] = [pair for batch in batches for pair in batch]
    return as_item(task.question, result)
