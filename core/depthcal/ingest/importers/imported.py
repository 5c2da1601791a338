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


def item_as_read(found: Choices | StatedConfidences, at: int = 0) -> dict[str, str]:
    """An item at its last layer, by field, for a user to check."""
    shown = {
        "language": languages.name(found.language[at]),
        "id": found.item[at],
        "subject": found.subject[at],
    }
    if isinstance(found, StatedConfidences):
        return shown | {
            "confidence": f"{found.confidence[at, -1]:.1%}",
            "correct": "yes" if found.correct[at, -1] else "no",
        }
    probabilities = np.exp(found.logprobs[at, -1, : found.n_options[at]])
    listed = " · ".join(f"{option_label(option)} {p:.1%}" for option, p in enumerate(probabilities))
    return shown | {"probabilities": listed, "answer": option_label(found.gold[at])}


@dataclass(slots=True, kw_only=True)
class Predictions:
    """The usable items of a source, and an account of the rest."""

    model: str
    benchmark: str
    measurements: Choices | StatedConfidences
    texts: Mapping[str, Sequence] = field(default_factory=dict)  # perhaps question, options and prompt
    family: str = ""  # of an evaluation's tasks; two families never share a run
    skipped: int = 0  # items
    understood: list[ParseReport] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        """The run's id."""
        return fingerprint(self.content, self.family)[:12] if self.family else self.content

    @property
    def content(self) -> str:
        """The same for the same numbers, however the file was saved or ordered."""
        found = self.measurements
        names = [found.language.tolist(), found.item.tolist()]
        if isinstance(found, Choices):
            names.append([option_label(gold) for gold in found.gold.tolist()])
            arrays = [np.nan_to_num(found.logprobs, neginf=1)]
        else:
            arrays = [found.confidence, found.correct]
        rows = list(zip(*names, strict=True))
        order = sorted(range(len(rows)), key=rows.__getitem__)
        digest = hashlib.sha256(fingerprint([rows[at] for at in order], found.layer_numbers).encode())
        for array in arrays:
            digest.update(array[order].astype(np.float32).tobytes())
        return digest.hexdigest()[:12]

    @property
    def info(self) -> RunInfo:
        """The run that they make."""
        return RunInfo(
            run=self.key,
            kind=Kind.CHOICE if isinstance(self.measurements, Choices) else Kind.STATED,
            model=self.model,
            benchmark=self.benchmark,
            layer_numbers=self.measurements.layer_numbers,
            model_info=ModelInfo(versions={"depthcal": version("depthcal")}),
        )


@dataclass(slots=True)
class Imported:
    """What became of one source."""

    run: str
    imported: int  # the items that were read from it
    skipped: int
    notices: list[str] = field(default_factory=list)
    added: int | None = None  # the items that the store lacked; None for a table of grades
    grades: GradeChanges = field(default_factory=GradeChanges)
