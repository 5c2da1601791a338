"""What thinking did to a model's answers."""

from depthcal.analysis.gaps import FEWEST_QUESTIONS
from depthcal.analysis.thinking import Effect, Shift, ThinkingVerdict
from depthcal.display.sentences.words import counted
from depthcal.records.results import Thought

_EFFECTS: dict[Effect, str] = {
    "more right": "made the model more often right",
    "less right": "made the model less often right",
    "only more sure": "only made the model more sure, and not clearly more right",
    "more sure": "made the model more sure, and these questions cannot tell whether it earned that",
    "less sure": "made the model less sure, and not clearly more right",
    "unclear": "made the model neither clearly more right nor clearly more sure",
    "too few": f"cannot be judged on fewer than {FEWEST_QUESTIONS} questions",
}


def budget_name(budget: int) -> str:
    """Return "No thinking", or a number of tokens."""
    return counted(budget, "token") if budget else "No thinking"


def _moved(shift: Shift, *, with_interval: bool) -> str:
    interval = f" (a change of between {100 * shift.low:+z.1f} and {100 * shift.high:+z.1f} points)"
    return f"from {shift.before:.1%} to {shift.after:.1%}{interval if with_interval else ''}"


def effect(verdict: ThinkingVerdict) -> str:
    """Say whether thinking made the model more right, or only more sure."""
    against = f" in place of {verdict.smallest:,}" if verdict.smallest else ""
    accuracy, confidence = (
        _moved(shift, with_interval=verdict.effect != "too few")
        for shift in (verdict.accuracy, verdict.confidence)
    )
    return (
        f"Thinking for up to {counted(verdict.largest, 'token')}{against} {_EFFECTS[verdict.effect]}. Its "
        f"accuracy went {accuracy}, and its confidence {confidence}."
    )


def basis(verdict: ThinkingVerdict) -> str:
    """Say on what a verdict rests."""
    return (
        f"These are means over languages, on the {counted(verdict.questions, 'question')} that all budgets "
        f"share, with paired 95% intervals. The largest budget cut {verdict.cut:.0%} of the thoughts short."
    )


def calibrator(budget: int) -> str:
    """Say that a calibrator holds for one budget."""
    return (
        f"It holds for answers after up to {counted(budget, 'token')} of thought. When it asks the model "
        "itself, it gives it that budget."
    )


def ending(thought: Thought) -> str:
    """Say how a thought ended."""
    after = "" if thought.length is None else f" after {counted(thought.length, 'token')}"
    return f"{'Cut' if thought.cut else 'Finished'}{after}"
