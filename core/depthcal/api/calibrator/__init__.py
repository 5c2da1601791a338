"""A fitted method and its abstention thresholds, to take away."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from depthcal.api.calibrator import given
from depthcal.api.calibrator.file import FORMAT, KIND, CalibratorFile
from depthcal.api.calibrator.frozen import FittedCalibration
from depthcal.api.calibrator.model import Model, ModelAccess
from depthcal.calibration import lenses
from depthcal.calibration.methods import own
from depthcal.calibration.methods.registry import every_method
from depthcal.files import destinations
from depthcal.files.text import read_bytes
from depthcal.models import asking
from depthcal.models.base import DeviceOptions
from depthcal.models.sources import ModelRef
from depthcal.records import languages, measurements
from depthcal.records.errors import InputError, setting
from depthcal.records.questions import Question, option_label
from depthcal.records.results import Generated, Item, Skipped
from depthcal.records.runs import Kind
from depthcal.records.trajectories import Trajectories


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's answer, with its calibrated confidence.

    Attributes:
        answer: The option's letter, the class, or the short answer; "" if the model named no option.
        text: The option's text, or the short answer.
        confidence: The probability that the answer is right. It is NaN where the model gave none.
        abstain: True below the certified threshold, and always where none was certified.
    """

    answer: str
    text: str
    confidence: float
    abstain: bool


_NO_ANSWER = Answer("", "", math.nan, abstain=True)


class Calibrator:
    """Made by `Run.calibrator` or `depthcal export`, and opened by `load_calibrator`.

    Several threads may call it at once. Those that ask the model take turns. One that was fitted on a run
    without languages serves any language.

    Attributes:
        method: The calibration method's id.
        thresholds: Per language, the calibrated confidence from which answers are certified.
        classes: The names of the classes, in the order of their probabilities, if its run had any.
    """

    def __init__(self, file: CalibratorFile, access: ModelAccess | None = None) -> None:
        self._access = access or ModelAccess()
        self.method: str = file.method
        self.thresholds: dict[str, float] = dict(file.thresholds)
        self.classes: tuple[str, ...] = given.classes_of(file)
        self._file = replace(file, thresholds=self.thresholds)
        self.frozen, self._model = FittedCalibration(self._file), Model(self._file, self._access)

    def __reduce__(self) -> tuple[type[Calibrator], tuple[CalibratorFile, ModelAccess]]:
        """Pickle the calibrator so that a copy in another process loads its own model."""
        return Calibrator, (self._file, self._access)

    def __repr__(self) -> str:
        return (
            f"<Calibrator {self.method} for {self._file.info.title}, at {self._file.target_error:.0%} error>"
        )

    def to_bytes(self) -> bytes:
        """For depthcal's own front ends: the content of its file."""
        return json.dumps(self._file.to_json(), indent=1).encode()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write it as one JSON file. Only an unedited export is replaced, unless `force` is on."""
        with destinations.exporting(Path(path), force=force) as draft:
            draft.write_bytes(self.to_bytes())

    def _refusal(self, of_what: str) -> InputError:
        info = self._file.info
        if info.kind is Kind.STATED:
            call = f"Give `calibrate` the confidences of all {info.layers} layers"
        elif info.imported or not self.frozen.kind.uses_layers:
            rows = (
                f", with a row for each of the {info.layers} layers" if self.frozen.kind.uses_layers else ""
            )
            call = f"Use `calibrate_options`{rows}" + ("" if info.imported else " or `answer`")
        else:
            call = "Use `answer`"
        return InputError(
            f"The method {self.method} needs more than {of_what}. {call}, or make a calibrator with "
            f"{setting('method', 'platt-per-language')}."
        )

    def _check_subject(self, subject: str) -> None:
        if self.frozen.kind.needs_subject and not subject:
            raise InputError(
                f"The method {self.method} needs the kind of question. Give {setting('subject')}."
            )

    def _applied(self, data: Trajectories) -> tuple[int, float, bool]:
        """Return a lone item's answer and confidence, and whether to abstain."""
        mixer = None if data.activations is None else partial(self._model.mix, self._file.recorded_lens)
        prediction, abstains = self.frozen.apply(data, mixer)
        return int(prediction.answer[0]), float(prediction.confidence[0]), bool(abstains[0])

    def calibrate(
        self,
        confidence: float | Sequence[float],
        language: str = languages.UNDETERMINED,
        *,
        subject: str = "",
    ) -> Answer:
        """Calibrate a confidence that you already have. It needs no model, and the answer is "".

        If the confidences were imported for several layers, give a list with one for each. Where the method
        then prefers another layer's answer to the last one's, `text` names that layer.
        """
        file = self._file
        data = given.of_confidence(file, confidence, self.frozen.code_for(language), subject)
        if len(file.info.classes) == 2 and data.confidence[0, -1] < 0.5:
            raise InputError(
                f"The likelier of two classes has a {setting('confidence')} of at least 0.5. For the "
                f"probability of {self.classes[1]!r}, use `calibrate_options`."
            )
        has_all = file.info.kind is not Kind.CHOICE and (data.layers > 1 or not self.frozen.kind.uses_layers)
        if file.needs_model and not has_all:
            raise self._refusal("a confidence")
        self._check_subject(subject)
        layer, calibrated, abstain = self._applied(data)
        return Answer(
            "", "" if layer == data.layers - 1 else f"layer {data.layer_numbers[layer]}", calibrated, abstain
        )

    def calibrate_options(
        self, probabilities: given.Probabilities, language: str = languages.UNDETERMINED
    ) -> Answer:
        """Calibrate the final layer's option probabilities, which you already have. It needs no model.

        Args:
            probabilities: One for each option, in their order. They are renormalised. For a method that reads
                the layers, give a row of them for each layer. With `classes`, it may be a dict by class, or
                for two classes the probability of the second.
            language: The question's.
        """
        file = self._file
        if file.info.kind is not Kind.CHOICE or file.view.readout == "vocabulary":
            raise InputError(
                "This calibrator was not fitted on probabilities among options. Use `calibrate`."
            )
        data = given.of_probabilities(file, probabilities, self.frozen.code_for(language))
        if self.frozen.kind.uses_layers and data.layers == 1:
            raise self._refusal("the final layer's probabilities")
        chosen, confidence, abstain = self._applied(data)
        text = self.classes[chosen] if len(self.classes) == data.n_options[0] else ""
        return Answer(text if file.info.classes else option_label(chosen), text, confidence, abstain)

    def _question(
        self,
        question: str,
        options: Sequence[str] = (),
        language: str = "en",
        context: str = "",
        subject: str = "",
        fields: Mapping[str, object] | None = None,
    ) -> Question:
        info = self._file.info
        if info.spec is None:
            call = "calibrate_options" if info.kind is Kind.CHOICE else "calibrate"
            raise InputError(
                f"This calibrator was fitted on imported predictions, with no model to ask. Use `{call}`."
            )
        code = self.frozen.code_for(language)
        asked = asking.question(
            question, options, code, context=context, subject=subject, by_text=info.by_text
        )
        asked = replace(asked, language=code, options=asked.options or info.spec.labels or ())
        asked = replace(asked, fields=given.template_fields(info.spec.template, fields or {}))
        if asked.options and info.kind is Kind.SHORT_ANSWER:
            raise InputError(f"This calibrator was fitted on short answers. Give no {setting('options')}.")
        if not asked.options and info.kind is Kind.CHOICE:
            raise InputError(
                f"This calibrator was fitted on multiple-choice questions. Give the {setting('options')}."
            )
        self._check_subject(subject)
        return asked

    def _answer(self, item: Item) -> Answer:
        file, said = self._file, item.result.answer if isinstance(item.result, Generated) else None
        found = measurements.of_item(item, file.recorded_lens)
        try:
            data = lenses.read(found, file.view, file.info.recording(file.recorded_lens))
        except InputError:  # its reply held no number
            return Answer(said or "", said or "", math.nan, abstain=True)
        chosen, confidence, abstain = self._applied(data)
        if said is not None:
            return Answer(said, said, confidence, abstain)
        return Answer(
            option_label(chosen), item.question.options[chosen] if chosen >= 0 else "", confidence, abstain
        )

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

        A calibrator of a run with `labels` takes those as the options, unless you give others. `fields`
        holds the text of each further column that the run's template names.
        """
        asked = self._question(question, options, language, context, subject, fields)
        with self._model.turn:
            [(_, result)] = self._model.results([asked], keep_states=self.frozen.kind.reads_inside())
            return self._answer(asking.as_item(asked, result))

    def answer_many(self, questions: Iterable[given.AnyQuestion] | pd.DataFrame) -> list[Answer]:
        """`answer` for many questions, in batches. One that is too long gets an empty answer that abstains.

        Args:
            questions: Dicts of `answer`'s arguments, or a DataFrame with those columns. A text alone, or a
                pair of a text and its options, is a question in English.
        """
        asked = [self._question(**arguments) for arguments in given.arguments(questions)]
        answers = [_NO_ANSWER] * len(asked)
        with self._model.turn:
            for at, result in (
                self._model.results(asked, keep_states=self.frozen.kind.reads_inside()) if asked else ()
            ):
                if not isinstance(result, Skipped):
                    answers[at] = self._answer(asking.as_item(asked[at], result))
        return answers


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
    access = ModelAccess(
        ModelRef(model=model, tokenizer=tokenizer, endpoint=endpoint),
        DeviceOptions(device=device and str(device), trust_remote_code=trust_remote_code),
    )
    try:
        file = _read_file(path)
        calibrator = Calibrator(file, access)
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
        calibrator._model.find()
    return calibrator
