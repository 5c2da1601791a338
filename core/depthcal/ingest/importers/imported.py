"""What every importer of predictions returns."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np

from depthcal.records import languages
from depthcal.records.file_options import ParseReport
from depthcal.records.hashing import fingerprint
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.questions import option_label
from depthcal.records.runs import Kind, ModelInfo, RunInfo
from depthcal.store.grades import GradeChanges


def item_as_read(
    measurements: Choices | StatedConfidences, index: int = 0, classes: Sequence[str] = ()
) -> dict[str, str]:
    """Return an item's fields at its last layer as text, for a user to check."""
    shown = {
        "language": languages.name(measurements.language[index]),
        "id": measurements.item[index],
        "subject": measurements.subject[index],
    }
    if isinstance(measurements, StatedConfidences):
        return shown | {
            "confidence": f"{measurements.confidence[index, -1]:.1%}",
            "correct": "yes" if measurements.correct[index, -1] else "no",
        }
    probabilities = np.exp(measurements.logprobs[index, -1, : measurements.n_options[index]])
    names = classes or [option_label(option) for option in range(len(probabilities))]
    listed = " · ".join(f"{name} {p:.1%}" for name, p in zip(names, probabilities, strict=False))
    return shown | {"probabilities": listed, "answer": names[measurements.gold[index]]}


@dataclass(slots=True, kw_only=True)
class Predictions:
    """The usable items of a source, with a report of how it was read and what was skipped."""

    model: str
    benchmark: str
    measurements: Choices | StatedConfidences
    texts: Mapping[str, Sequence] = field(default_factory=dict)  # by their columns in the store
    classes: tuple[str, ...] = ()  # the names of the options, if all items share them
    answers_in_words: bool = False  # whether each item's own options name its answers
    family: str = ""  # of an evaluation's tasks, or a table's model; two families never share a run
    skipped: int = 0  # items
    understood: list[ParseReport] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        """The run's id."""
        return fingerprint(self.content, self.family)[:12] if self.family else self.content

    @property
    def content(self) -> str:
        """A hash of the items and their numbers, however the file was saved or ordered."""
        measurements = self.measurements
        names = [measurements.language.tolist(), measurements.item.tolist()]
        if isinstance(measurements, Choices):
            names.append([option_label(gold) for gold in measurements.gold.tolist()])
            arrays = [np.nan_to_num(measurements.logprobs, neginf=1)]
        else:
            arrays = [measurements.confidence, measurements.correct]
        rows = list(zip(*names, strict=True))
        order = sorted(range(len(rows)), key=rows.__getitem__)
        digest = hashlib.sha256(
            fingerprint([rows[index] for index in order], measurements.layer_numbers).encode()
        )
        for array in arrays:
            digest.update(array[order].astype(np.float32).tobytes())
        return digest.hexdigest()[:12]

    @property
    def info(self) -> RunInfo:
        """The description of the run that these predictions are stored as."""
        return RunInfo(
            run=self.key,
            kind=Kind.CHOICE if isinstance(self.measurements, Choices) else Kind.STATED,
            model=self.model,
            benchmark=self.benchmark,
            layer_numbers=self.measurements.layer_numbers,
            classes=self.classes,
            answers_in_words=self.answers_in_words,
            model_info=ModelInfo(versions={"depthcal": version("depthcal")}),
        )


@dataclass(slots=True)
class Imported:
    """The result of importing one source."""

    run: str
    imported: int  # the items that were read from it
    skipped: int
    notices: list[str] = field(default_factory=list)
    added: int | None = None  # the items that the store lacked; None for a table of grades
    grades: GradeChanges = field(default_factory=GradeChanges)
