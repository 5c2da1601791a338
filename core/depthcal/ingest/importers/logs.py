"""Conversion of an evaluation's logged samples to a run. `harness` and `lighteval` read the files."""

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
    """A log whose task has no confidences or no single right answer. In a folder, it is skipped."""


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
    """One file's usable samples, and the problems with its other rows."""

    path: Path
    model: str
    task: TaskName
    columns: dict[str, str]  # which of the log's entries gave which field
    unused: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    problems: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    notices: list[str] = field(default_factory=list)

    def checked(self) -> "Log":
        """Return this log, or raise UnusableLogError if too little of it can be used."""
        if len(self.problems.get(SEVERAL_RIGHT, ())) > len(self.samples) / 10:
            raise UnusableLogError(
                f"{self.path.name} is from a task that has no single right answer, so a confidence cannot be "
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
    """Group logs into runs by folder and task family. A task that was run twice makes two runs."""
    groups: dict[tuple[Path, str, int], list[Log]] = defaultdict(list)
    seen: Counter[tuple[Path, TaskName]] = Counter()
    for log in sorted(logs, key=lambda log: log.path):
        groups[log.path.parent, log.task.family, seen[log.path.parent, log.task]].append(log)
        seen[log.path.parent, log.task] += 1
    return list(groups.values())


def _choices(by_key: dict[tuple[str, str], tuple[str, Sample]]) -> Choices:
    """Build measurements from the (subject, sample) of each (language, item id)."""
    samples = [sample for _, sample in by_key.values()]
    logprobs = np.full((len(samples), 1, max(len(sample.scores) for sample in samples)), -np.inf)
    for row, sample in enumerate(samples):
        scores = np.maximum(np.array(sample.scores) - max(sample.scores), _LOWEST)
        logprobs[row, 0, : len(scores)] = scores - np.logaddexp.reduce(scores)
    return Choices(
        layer_numbers=(1,),
        language=np.array([language for language, _ in by_key], dtype=object),
        item=np.array([item for _, item in by_key], dtype=object),
        subject=np.array([subject for subject, _ in by_key.values()], dtype=object),
        gold=np.array([sample.gold for sample in samples]),
        n_options=np.array([len(sample.scores) for sample in samples]),
        logprobs=logprobs,
    )


def _languages(logs: Sequence[Log], options: FileOptions) -> list[str]:
    """Return each log's language. The user's choice fills gaps, or applies to all if the logs agree."""
    named = {log.task.language for log in logs}
    spellings = [
        (options.language if len(named) == 1 else None)
        or log.task.language
        or options.language
        or languages.UNDETERMINED
        for log in logs
    ]
    codes = languages.kept_apart(spellings)
    return [codes[text] for text in spellings]


def to_predictions(logs: Sequence[Log], options: FileOptions) -> Predictions:
    """Combine one group of logs from `group` into the predictions of one run."""
    by_key: dict[tuple[str, str], tuple[str, Sample]] = {}
    notices, first = [], logs[0]
    for log, code in zip(logs, _languages(logs, options), strict=True):
        subject = log.task.subject
        for sample in log.samples:
            item = f"{subject}/{sample.item}" if subject else sample.item
            if by_key.setdefault((code, item), (subject, sample))[1] is not sample:
                log.problems["repeat an id"].append(sample.row)
        notices += [*log.notices, *name_rows(log.path, log.problems)]
        if code == languages.UNDETERMINED:
            notices.append(
                f"The name of {log.path.name} does not say its language. Give it with {setting('language')}."
            )
    by_key = dict(sorted(by_key.items(), key=lambda entry: (entry[0][0] != "en", entry[0])))
    measurements, prompts = _choices(by_key), [sample.prompt for _, sample in by_key.values()]
    others = f" (with {len(logs) - 1} more of its family)" if len(logs) > 1 else ""
    report = ParseReport(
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
            "options": [sample.options for _, sample in by_key.values()],
        },
        family=first.task.family,
        skipped=sum(len(rows) for log in logs for rows in log.problems.values()),
        understood=[report],
        notices=notices,
    )
