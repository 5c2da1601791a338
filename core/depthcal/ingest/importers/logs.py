"""From the samples that an evaluation logged to a run. `harness` and `lighteval` read the files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from depthcal.files.tables import name_rows
from depthcal.ingest.importers.harness_tasks import TaskName
from depthcal.ingest.importers.imported import Predictions, item_as_read
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ParseReport
from depthcal.records.measurements import Choices

SEVERAL_RIGHT = "have several right options"
_LOWEST = -1e4  # stands for minus infinity, which marks an option that does not exist


class UnusableLogError(InputError):
    """A log of a task that has no confidence, or no single right answer. In a folder, it is passed over."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """One question of a log."""

    row: int
    item: str
    prompt: str
    options: list[str]
    scores: list[float]
    gold: int


@dataclass(slots=True, kw_only=True)
class Log:
    """One file's samples, and an account of the rest."""

    path: Path
    model: str
    task: TaskName
    columns: dict[str, str]  # which of the log's entries gave which field
    unused: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    problems: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    notices: list[str] = field(default_factory=list)

    def checked(self) -> "Log":
        """Itself, unless too little of it can be used."""
        if len(self.problems.get(SEVERAL_RIGHT, ())) > len(self.samples) / 10:
            raise UnusableLogError(
                f"{self.path.name} is of a task that has no single right answer, so a confidence cannot be "
                "checked against it. Evaluate a task with one right option, such as truthfulqa_mc1."
            )
        if not self.samples:
            raise UnusableLogError(
                f"{self.path.name} holds no probabilities: its samples "
                f"{next(iter(self.problems), 'are missing')}. A log of generated text gives no confidence. "
                "Evaluate a multiple-choice task."
            )
        return self


def group(logs: Sequence[Log]) -> list[list[Log]]:
    """The logs of one folder and task family make one run. A task that was run twice makes two."""
    groups: dict[tuple[Path, str, int], list[Log]] = defaultdict(list)
    seen: Counter[tuple[Path, TaskName]] = Counter()
    for log in sorted(logs, key=lambda log: log.path):
        groups[log.path.parent, log.task.family, seen[log.path.parent, log.task]].append(log)
        seen[log.path.parent, log.task] += 1
    return list(groups.values())


def _choices(found: dict[tuple[str, str], tuple[str, Sample]]) -> Choices:
    samples = [sample for _, sample in found.values()]
    logprobs = np.full((len(samples), 1, max(len(sample.scores) for sample in samples)), -np.inf)
    for row, sample in enumerate(samples):
        scores = np.maximum(np.array(sample.scores) - max(sample.scores), _LOWEST)
        logprobs[row, 0, : len(scores)] = scores - np.logaddexp.reduce(scores)
    return Choices(
        layer_numbers=(1,),
        language=np.array([language for language, _ in found], dtype=object),
        item=np.array([item for _, item in found], dtype=object),
        subject=np.array([subject for subject, _ in found.values()], dtype=object),
        gold=np.array([sample.gold for sample in samples]),
        n_options=np.array([len(sample.scores) for sample in samples]),
        logprobs=logprobs,
    )


def _languages(logs: Sequence[Log], told: FileOptions) -> list[str]:
    """The user's language is that of the logs whose names have none, or of all if all have the same."""
    named = {log.task.language for log in logs}
    spelled = [
        (told.language if len(named) == 1 else None)
        or log.task.language
        or told.language
        or languages.UNDETERMINED
        for log in logs
    ]
    codes = languages.kept_apart(spelled)
    return [codes[text] for text in spelled]


def as_run(logs: Sequence[Log], told: FileOptions) -> Predictions:
    """The logs of one `group`."""
    found: dict[tuple[str, str], tuple[str, Sample]] = {}
    notices, first = [], logs[0]
    for log, code in zip(logs, _languages(logs, told), strict=True):
        subject = log.task.subject
        for sample in log.samples:
            item = f"{subject}/{sample.item}" if subject else sample.item
            if found.setdefault((code, item), (subject, sample))[1] is not sample:
                log.problems["repeat an id"].append(sample.row)
        notices += [*log.notices, *name_rows(log.path, log.problems)]
        if code == languages.UNDETERMINED:
            notices.append(
                f"The name of {log.path.name} does not say its language. Give it with {setting('language')}."
            )
    found = dict(sorted(found.items(), key=lambda entry: (entry[0][0] != "en", entry[0])))
    measurements, prompts = _choices(found), [sample.prompt for _, sample in found.values()]
    others = f" (with {len(logs) - 1} more of its family)" if len(logs) > 1 else ""
    understood = ParseReport(
        file=f"{first.path.name}{others}",
        kind=f"log-likelihoods of the task {first.task.family}",
        columns=first.columns,
        unused=first.unused,
        example=item_as_read(measurements),
    )
    return Predictions(
        model=first.model,
        benchmark=first.task.family,
        measurements=measurements,
        texts={
            "question": prompts,
            "prompt": prompts,
            "options": [sample.options for _, sample in found.values()],
        },
        family=first.task.family,
        skipped=sum(len(rows) for log in logs for rows in log.problems.values()),
        understood=[understood],
        notices=notices,
    )
