"""Tell the user which prompts gave no result, and why."""

from collections import defaultdict

from depthcal.records.errors import InputError, setting
from depthcal.records.questions import Task
from depthcal.records.results import Skipped, SkipReason

_NAMED = 5  # questions in a notice
_THOUGHTS_BEFORE_GIVING_UP = 16
# What happened to the prompts, and the way out.
_WORDING: dict[SkipReason, tuple[str, str]] = {
    "too long": (
        "are longer than the model's context",
        f"Use fewer {setting('shots')}, or a model with a longer context.",
    ),
    "not finite": ("gave NaN or infinity", f"Try {setting('dtype', 'float32')}."),
    "no option": (
        "got a reply with no option's letter",
        f"Try a few solved examples, with {setting('shots')}.",
    ),
    "refused": ("were refused by the server", "The next run asks them again."),
    "only thought": (
        "got no answer, since the model spent its tokens on thinking",
        f"Let it finish with {setting('think', 4096)} or more, switch thinking off on the server, or serve a "
        "model that can answer without it.",
    ),
    "no logprobs": ("got only replies without log-probabilities", "The next run asks them again."),
}


class Skips:
    """The prompts that one request has skipped."""

    def __init__(self) -> None:
        self._by_reason: dict[SkipReason, list[tuple[Task, Skipped]]] = defaultdict(list)

    def add(self, task: Task, skipped: Skipped) -> None:
        """Note a skipped prompt."""
        self._by_reason[skipped.reason].append((task, skipped))

    def __len__(self) -> int:
        return sum(map(len, self._by_reason.values()))

    @property
    def model_keeps_thinking(self) -> bool:
        """Whether so many replies were only thoughts that a run without any result should stop asking."""
        return len(self._by_reason.get("only thought", ())) >= _THOUGHTS_BEFORE_GIVING_UP

    def notices(self) -> list[str]:
        """Return a notice for each reason, which names the first few questions by language and id."""
        notices = []
        for reason, skipped in self._by_reason.items():
            names = sorted(f"{task.question.language} {task.question.id}" for task, _ in skipped)
            listed = ", ".join(names[:_NAMED]) + (" and more" if len(names) > _NAMED else "")
            cause, way_out = _WORDING[reason]
            quoted = f" Its words were: {detail}" if (detail := skipped[0][1].detail) else ""
            notices.append(f"{len(names)} prompt(s) {cause}, and were skipped ({listed}). {way_out}{quoted}")
        return notices

    def nothing_measured(self) -> InputError:
        """Return the error for a run in which every prompt was skipped."""
        return InputError(" ".join(["Nothing could be measured.", *self.notices()]))
