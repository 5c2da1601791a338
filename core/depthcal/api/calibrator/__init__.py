"""A fitted method and its abstention thresholds, to take away.

Loading one and calibrating numbers imports NumPy alone. What asks a model, or reads or writes a table, is
imported on use.
"""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from depthcal.api.calibrator import given
from depthcal.api.calibrator.answers import Answer, Answers
from depthcal.api.calibrator.file import FORMAT, KIND, CalibratorFile
from depthcal.api.calibrator.frozen import FittedCalibration
from depthcal.calibration.methods import own
from depthcal.calibration.methods.registry import every_method
from depthcal.files.text import read_bytes
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.file_options import Columns, DecimalMark, Missing, ScoreKind, columns_text
from depthcal.records.hashing import JsonObject

if TYPE_CHECKING:
    import pandas as pd

    from depthcal.api.calibrator.asking import Asker

AnyQuestion = str | tuple[str, Sequence[str]] | Mapping[str, object]


class Calibrator:
    """Made by `Run.calibrator` or `depthcal export`, and opened by `load_calibrator`.

    Several threads may call it at once. Those that ask the model take turns. One that was fitted on a run
    without languages serves any language. For any other, a call that names no language means English.

    Attributes:
        method: The calibration method's id.
        thresholds: Per language, the calibrated confidence from which answers are certified.
        coverage: Per language, the share of the certifying questions that reached the threshold.
        classes: The names of the classes, in the order of their probabilities, if its run had any.
        max_layer: The layer at which it stops the model early, or None if it runs the whole model.
    """

    def __init__(self, file: CalibratorFile, where: JsonObject | None = None) -> None:
        self.method: str = file.method
        self.thresholds: dict[str, float] = dict(file.thresholds)
        self.coverage: dict[str, float] = {code: found.share for code, found in file.coverage.items()}
        self.classes: tuple[str, ...] = file.classes
        self.max_layer: int | None = file.view.max_layer
        self._file = replace(file, thresholds=self.thresholds)
        self.frozen = FittedCalibration(self._file)
        self._where = where or {}  # where the model is, and how it is to run
        self._asker: Asker | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[Calibrator], tuple[CalibratorFile, JsonObject]]:
        """Pickle the calibrator so that a copy in another process loads its own model."""
        return Calibrator, (self._file, self._where)

    def __repr__(self) -> str:
        return (
            f"<Calibrator {self.method} for {self._file.info.title}, at {self._file.target_error:.0%} error>"
        )

    def asker(self) -> Asker:
        """For depthcal's own front ends: what asks its model."""
        from depthcal.api.calibrator.asking import Asker

        with self._lock:
            self._asker = self._asker or Asker(self.frozen, self._where)
        return self._asker

    def to_bytes(self) -> bytes:
        """For depthcal's own front ends: the content of its file."""
        return json.dumps(self._file.to_json(), indent=1).encode()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write it as one JSON file. Only an unedited export is replaced, unless `force` is on."""
        from depthcal.files import destinations

        with destinations.exporting(Path(path), force=force) as draft:
            draft.write_bytes(self.to_bytes())

    def calibrate(
        self,
        confidence: ArrayLike,
        language: given.Texts = languages.UNDETERMINED,
        *,
        subject: given.Texts = "",
    ) -> Answer | Answers:
        """Calibrate a confidence that you already have. It needs no model, and the answer is "".

        Args:
            confidence: A number, or an (items,) array, which gives `Answers`. If several layers were
                imported, it is a list with one for each, or (items, layers). Where the method then
                prefers another layer's answer to the last one's, `text` names that layer.
            language: One for all items, or one for each.
            subject: Likewise, for a method that needs it.
        """
        values, is_single = given.confidences(self.frozen, confidence)
        answers = given.of_confidences(self.frozen, values, language, subject)
        return answers[0] if is_single else answers

    def calibrate_options(
        self, probabilities: given.Probabilities, language: given.Texts = languages.UNDETERMINED
    ) -> Answer | Answers:
        """Calibrate the final layer's option probabilities, which you already have. It needs no model.

        Args:
            probabilities: One for each option, in their order, or (items, options), which gives `Answers`.
                They are renormalised. If the method reads the layers or several were imported, it is
                (layers, options), or (items, layers, options). With `classes`, it may be a dict by class, or
                for two classes the probability of the second, as a number or as (items, 1).
            language: One for all items, or one for each.
        """
        values, is_single = given.logprobs(self.frozen, probabilities)
        answers = given.of_logprobs(self.frozen, values, language)
        return answers[0] if is_single else answers

    def answer(
        self,
        question: str,
        options: Sequence[str] = (),
        *,
        language: str = "en",
        context: str = "",
        subject: str = "",
        fields: Mapping[str, object] | None = None,
    ) -> Answer:
        """Ask the model, which is loaded on first use, in the way that the run asked it.

        A calibrator of a run with `labels` takes those as the options, and refuses others. `fields` holds
        the text of each further column that the run's template names.
        """
        asker = self.asker()
        return asker.answer(asker.question(question, options, language, context, subject, fields))

    def answer_many(self, questions: Iterable[AnyQuestion] | pd.DataFrame) -> list[Answer]:
        """`answer` for many questions, in batches. One that is too long gets an empty answer that abstains.

        Args:
            questions: Dicts of `answer`'s arguments, or a DataFrame with those columns. A text alone, or a
                pair of a text and its options, is a question in English.
        """
        from depthcal.api.calibrator.asking import arguments

        asker = self.asker()
        answers = dict(asker.answers([asker.question(**each) for each in arguments(questions)]))
        return [answers[at] for at in range(len(answers))]

    def apply(
        self,
        frame: pd.DataFrame,
        *,
        columns: Columns | None = None,
        language: str | None = None,
        scores: ScoreKind | None = None,
        missing: Missing | None = None,
        scale: float | None = None,
        decimal: DecimalMark | None = None,
    ) -> pd.DataFrame:
        """Return a table without labels, with the columns `answer`, `confidence` and `abstain` added.

        It holds questions or predictions, in the columns that fitting took. Its own columns of those three
        names are kept, with `original_` before them. Each language's coverage is printed beside the
        certified one, and `attrs["coverage"]` holds the rows that `depthcal apply` prints.

        Each other argument is the flag of `depthcal apply` with that name. By default, it is the run's.
        """
        from depthcal.api.calibrator import traffic

        told = {"columns": columns_text(columns), "language": language, "scores": scores}
        told_too = {"missing": missing, "scale": scale, "decimal": decimal}
        return traffic.apply_to_frame(self, frame, told | told_too)


def _read_file(path: Path) -> CalibratorFile:
    content = json.loads(read_bytes(path), object_hook=own.from_json)
    if content["format"] != KIND:
        raise ValueError("it is another kind of file")
    if content["version"] > FORMAT:
        raise InputError(f"{path.name} was written by a newer depthcal. Upgrade depthcal.")
    if content["method"] not in every_method():
        raise InputError(
            f"{path.name} uses the method {content['method']!r}, which is not known here. If it is your own, "
            "register or install it first. Otherwise the file was written by a newer depthcal."
        )
    return CalibratorFile.from_json(content)


def load_calibrator(
    path: str | os.PathLike[str],
    model: object = None,
    *,
    system: str | None = None,
    template: str | None = None,
    tokenizer: object = None,
    endpoint: str | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
) -> Calibrator:
    """Open a calibrator file.

    Args:
        path: The file that `Calibrator.save` or `depthcal export` wrote.
        model: Where the model is, if not on the Hub under its measured name. It must be the very
            model that was measured. One that was measured in memory may be given loaded.
        system: The system prompt that you expect. Another than the run's is refused.
        template: Likewise, the prompt template.
        tokenizer: Like `model`, for a run that was given a tokenizer.
        endpoint: The server to ask, for a served model. The file never decides where your key is sent.
        device: Where the model runs. By default, on the best device present.
        trust_remote_code: Let the model run its own code.
    """
    path = Path(path)
    where = {"model": model, "tokenizer": tokenizer, "endpoint": endpoint}
    where |= {"device": device and str(device), "trust_remote_code": trust_remote_code}
    try:
        file = _read_file(path)
        calibrator = Calibrator(file, where)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not a depthcal calibrator, or is damaged ({error}). Export it again."
        ) from error
    spec = file.info.spec
    for name, expected in (("system", system), ("template", template)):
        if expected is not None and expected != (its_own := getattr(spec, name, None)):
            raise InputError(
                f"This calibrator was fitted with another prompt: its {name} is "
                f"{its_own or 'the default'!r}. Measure and calibrate with yours."
            )
    if model is not None and spec is not None:
        calibrator.asker().model.find()
    return calibrator
