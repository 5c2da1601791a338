"""Conversion of an evaluation's logged samples to a run. Each tool has a module that reads its files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from depthcal.files.tables import name_rows
from depthcal.ingest.importers.harness_tasks import TaskName
from depthcal.ingest.importers.imported import Predictions, item_as_read
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ParseReport
from depthcal.records.measurements import Choices, StatedConfidences

SEVERAL_RIGHT = "have several right options"
_LOWEST = -1e4  # stands for minus infinity, which marks an option that does not exist


class UnusableLogError(InputError):
    """A log whose task has no confidences or no single right answer. In a folder, it is skipped."""


class UnusableSampleError(Exception):
    """A sample that cannot be used. The message completes the sentence "N rows ..."."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """One question of a log. It has `scores` with a `gold`, or a `confidence` with a verdict, or both."""

    row: int
    item: str
    prompt: str
    options: list[str]
    scores: list[float] = field(default_factory=list)
    gold: int = -1
    confidence: float | None = None
    correct: bool | None = None
    subject: str = ""
    language: str | None = None  # where a task has several


@dataclass(slots=True, kw_only=True)
class Log:
    """One file's usable samples, and the problems with its other rows."""

    path: Path
    model: str
    task: TaskName
    columns: dict[str, str]  # which of the log's entries gave which field
    kind: str = "log-likelihoods"
    unused: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    problems: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    notices: list[str] = field(default_factory=list)

    def _tell_ids_apart(self) -> None:
        """Number the questions that share an id, as those about one story do. Languages number them alike."""
        numbers: dict[tuple[object, ...], dict[tuple[str, ...], int]] = defaultdict(dict)
        for at, sample in enumerate(self.samples):
            seen = numbers[sample.language, sample.item]
            if (number := seen.setdefault((sample.prompt, *sample.options), len(seen) + 1)) > 1:
                self.samples[at] = replace(sample, item=f"{sample.item}#{number}")

    def checked(self) -> "Log":
        """Return this log with an id for each question, or raise UnusableLogError if too little is usable."""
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
        self._tell_ids_apart()
        return self


def group(logs: Sequence[Log]) -> list[list[Log]]:
    """Group logs into runs by folder, model and task family. A task that was run twice makes two runs."""
    groups: dict[tuple[object, ...], list[Log]] = defaultdict(list)
    seen: Counter[tuple[object, ...]] = Counter()
    for log in sorted(logs, key=lambda log: log.path):
        origin = log.path.parent, log.model, log.kind
        groups[origin, log.task.family, seen[origin, log.task]].append(log)
        seen[origin, log.task] += 1
    return list(groups.values())


def _measurements(by_key: dict[tuple[str, str], Sample]) -> Choices | StatedConfidences:
    """Build measurements from the sample of each (language, item id)."""
    samples = list(by_key.values())
    language, item = (np.array(keys, dtype=object) for keys in zip(*by_key, strict=True))
    subject = np.array([sample.subject for sample in samples], dtype=object)
    if not all(sample.scores for sample in samples):
        return StatedConfidences(
            layer_numbers=(1,),
            language=language,
            item=item,
            subject=subject,
            confidence=np.array([[sample.confidence] for sample in samples]),
            correct=np.array([[sample.correct] for sample in samples]),
        )
    logprobs = np.full((len(samples), 1, max(len(sample.scores) for sample in samples)), -np.inf)
    for row, sample in enumerate(samples):
        scores = np.maximum(np.array(sample.scores) - max(sample.scores), _LOWEST)
        logprobs[row, 0, : len(scores)] = scores - np.logaddexp.reduce(scores)
    return Choices(
        layer_numbers=(1,),
        language=language,
        item=item,
        subject=subject,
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
    by_key: dict[tuple[str, str], Sample] = {}
    notices, first = [], logs[0]
    for log, code in zip(logs, _languages(logs, options), strict=True):
        subject = log.task.subject
        for sample in log.samples:
            item = f"{subject}/{sample.item}" if subject else sample.item
            placed = replace(sample, subject=subject or sample.subject)
            own = languages.normalise(sample.language) if sample.language else code
            if by_key.setdefault((own, item), placed) is not placed:
                log.problems["repeat an id"].append(sample.row)
        notices += [*log.notices, *name_rows(log.path.name, log.problems)]
        if code == languages.UNDETERMINED and not log.samples[0].language:
            notices.append(
                f"The name of {log.path.name} does not say its language. Give it with {setting('language')}."
            )
    by_key = dict(sorted(by_key.items(), key=lambda entry: (entry[0][0] != "en", entry[0])))
    measurements, prompts = _measurements(by_key), [sample.prompt for sample in by_key.values()]
    texts: dict[str, Sequence] = {"question": prompts, "prompt": prompts}
    if isinstance(measurements, Choices):
        texts["options"] = [sample.options for sample in by_key.values()]
    others = f" (with {len(logs) - 1} more of its family)" if len(logs) > 1 else ""
    report = ParseReport(
        file=f"{first.path.name}{others}",
        kind=f"{first.kind} of the task {first.task.family}",
        columns=first.columns,
        unused=first.unused,
        example=item_as_read(measurements),
    )
    return Predictions(
        model=first.model,
        benchmark=first.task.family,
        measurements=measurements,
        texts=texts,
        family=first.task.family,
        skipped=sum(len(rows) for log in logs for rows in log.problems.values()),
        understood=[report],
        notices=notices,
    )
