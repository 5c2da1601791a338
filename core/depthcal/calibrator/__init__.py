"""A fitted method and its abstention thresholds, to take away."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from depthcal import languages, lenses
from depthcal.backends import asking, models
from depthcal.backends.local import LocalBackend
from depthcal.calibrator.file import FORMAT, KIND, CalibratorFile
from depthcal.errors import InputError, setting
from depthcal.files.text import read_bytes
from depthcal.files.writing import replacing
from depthcal.lenses.base import FittedLens, with_scores
from depthcal.methods import METHODS, UnavailableError
from depthcal.methods.base import ANY
from depthcal.records import measurements
from depthcal.records.questions import Question, Task, option_label
from depthcal.records.results import Generated, Item
from depthcal.records.runs import Kind
from depthcal.records.trajectories import Trajectories


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's answer, with its calibrated confidence."""

    answer: str  # the option's letter, or the short answer; "" if the model named no option
    text: str  # the option's text, or the short answer
    confidence: float
    abstain: bool  # true below the certified threshold, and always where none was certified


class Calibrator:
    """Made by `Run.calibrator` or `depthcal export`, and opened by `load_calibrator`.

    Attributes:
        method: The calibration method's id.
        thresholds: Per language, the calibrated confidence from which answers are certified.
    """

    def __init__(self, file: CalibratorFile, model: str | None = None) -> None:
        self._file, self._model = file, model
        self._lens = lenses.lens_of(file.info, file.view)
        self._method = METHODS[file.method](file.fitting)
        self._method.params = {ANY: file.params[ANY]} | file.params
        self._backend: LocalBackend | None = None
        self.method: str = file.method
        self.thresholds: dict[str, float] = dict(file.thresholds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as one JSON file."""
        try:
            with replacing(Path(path)) as draft:
                draft.write_text(json.dumps(self._file.to_json(), indent=1), encoding="utf-8")
        except OSError as error:
            raise InputError(f"Could not write {path}: {error.strerror}. Name another file.") from error

    def _abstains(self, language: str, confidence: float, raw: float) -> bool:
        if language in self._file.raw_thresholds:
            return bool(raw < self._file.raw_thresholds[language])
        return bool(confidence < self.thresholds.get(language, math.inf))

    def calibrate(self, confidence: float, language: str = languages.UNDETERMINED) -> Answer:
        """Calibrate a confidence that you already have. It needs no model, and the answer is ""."""
        if self._file.needs_model:
            raise InputError(
                f"The method {self.method} needs more than a confidence. Use answer(), or make "
                f"a calibrator with {setting('method', 'platt-per-language')}."
            )
        if not 0 <= confidence <= 1:
            raise InputError(f"A confidence lies between 0 and 1, and {confidence!r} does not.")
        code = languages.among(language, self._file.status)
        calibrated = float(
            self._method.apply(Trajectories.of_confidences([confidence], language=code)).confidence[0]
        )
        return Answer("", "", calibrated, self._abstains(code, calibrated, confidence))

    def _loaded(self) -> LocalBackend:
        info = self._file.info
        if info.spec is None:
            raise InputError("This calibrator was fitted on imported predictions, with no model to ask.")
        if self._backend is None:
            asking.check_repeatable(info.spec)
            source = models.relocate(info.model, info.spec.revision, given=self._model)
            self._backend = LocalBackend(source, info.spec)
            self._method.mixer = partial(self._backend.mix, self._lens.tail(info))
        return self._backend

    def _shots(self, question: Question) -> tuple[Question, ...]:
        if not self._file.shots:
            return ()
        by_subject = self._file.shots.get(question.language)
        if by_subject is None:
            raise InputError(
                f"This calibrator's prompt has solved examples, and none in {question.language!r}. "
                f"Ask in one of: {', '.join(self._file.shots)}."
            )
        return by_subject.get(question.subject) or next(iter(by_subject.values()))

    def _read(self, item: Item) -> Trajectories:
        tail = self._lens.tail(self._file.info)
        data = lenses.read(measurements.of_item(item, tail), self._file.view, self._file.info.recording(tail))
        if isinstance(self._lens, FittedLens) and self._file.lens_parameters:
            return with_scores(data, self._lens.apply(data, self._file.lens_parameters))
        return data

    def _answer(self, item: Item) -> Answer:
        said = item.result.answer if isinstance(item.result, Generated) else None
        if (
            said is not None
            and self._file.view.confidence == "verbalized"
            and item.marks
            and item.marks.verbalized is None
        ):
            return Answer(said, said, math.nan, abstain=True)
        data = self._read(item)
        try:
            prediction = self._method.apply(data)
        except UnavailableError as error:
            raise InputError(
                f"The method {self.method} cannot read this question. {error.message}"
            ) from error
        confidence, chosen = float(prediction.confidence[0]), int(prediction.answer[0])
        abstain = self._abstains(item.question.language, confidence, data.confidence[0, -1])
        if said is not None:
            return Answer(said, said, confidence, abstain)
        if chosen < 0:
            return Answer("", "", confidence, abstain=True)
        return Answer(option_label(chosen), item.question.options[chosen], confidence, abstain)

    def answer(
        self,
        question: str,
        options: Sequence[str] = (),
        *,
        language: str = "en",
        context: str = "",
        subject: str = "",
    ) -> Answer:
        """Ask the model, which is loaded on first use, in the way that the run asked it."""
        asked = asking.question(question, options, language, context=context, subject=subject)
        asked = replace(asked, language=languages.among(language, self._file.status))
        if asked.options and self._file.info.kind is Kind.SHORT_ANSWER:
            raise InputError("This calibrator was fitted on short answers. Give no options.")
        if not asked.options and self._file.info.kind is Kind.CHOICE:
            raise InputError("This calibrator was fitted on multiple-choice questions. Give the options.")
        if self._method.needs_subject and not subject:
            raise InputError(
                f"The method {self.method} needs the kind of question. Give {setting('subject')}."
            )
        return self._answer(
            asking.ask(self._loaded(), Task(asked, self._shots(asked)), samples=self._file.samples)
        )


def _read_file(path: Path) -> CalibratorFile:
    content = json.loads(read_bytes(path))
    if content["format"] != KIND:
        raise ValueError("it is another kind of file")
    if content["version"] > FORMAT:
        raise InputError(f"{path.name} was written by a newer depthcal. Upgrade depthcal.")
    if content["method"] not in METHODS:
        raise InputError(
            f"{path.name} uses the method {content['method']!r}, which is not known here. It may have been "
            "written by a newer depthcal."
        )
    return CalibratorFile.from_json(content)


def load_calibrator(
    path: str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    *,
    system: str | None = None,
    template: str | None = None,
) -> Calibrator:
    """Open a calibrator file.

    Args:
        path: The file that `Calibrator.save` or `depthcal export` wrote.
        model: Where the model is, if not on the Hub under its measured name. It must be the very
            model that was measured.
        system: The system prompt that you expect. Another than the run's is refused.
        template: Likewise, the prompt template.
    """
    path, place = Path(path), None if model is None else os.fspath(model)
    try:
        file = _read_file(path)
        calibrator = Calibrator(file, place)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not a depthcal calibrator, or is damaged ({error}). Export it again."
        ) from error
    spec = file.info.spec
    for name, given in (("system", system), ("template", template)):
        if given is not None and given != (own := getattr(spec, name, None)):
            raise InputError(
                f"This calibrator was fitted with another prompt: its {name} is {own or 'the default'!r}. "
                "Measure and calibrate with yours."
            )
    if place is not None and spec is not None:
        models.relocate(file.info.model, spec.revision, given=place)
    return calibrator
