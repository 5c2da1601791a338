"""Calibrate the answers that a calibrator's model gives to new questions."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypedDict, cast

import pandas as pd

from depthcal.api.calibrator.answers import NO_ANSWER, Answer
from depthcal.api.calibrator.frozen import FittedCalibration
from depthcal.api.calibrator.model import Model, ModelAccess
from depthcal.calibration import lenses
from depthcal.files.columns import squeezed
from depthcal.files.formats import cell_text
from depthcal.models import asking
from depthcal.models.base import DeviceOptions
from depthcal.models.sources import ModelRef
from depthcal.questions import prompts, yes_no
from depthcal.records import measurements
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import Question, option_label
from depthcal.records.results import Generated, Item, Skipped
from depthcal.records.runs import Kind
from depthcal.records.settings import take_fields


class Asked(TypedDict, total=False):
    """The arguments of `Calibrator.answer`."""

    question: str
    options: Sequence[str]
    language: str
    context: str
    subject: str
    fields: Mapping[str, object]


def _as_arguments(given: object) -> Asked:
    if isinstance(given, str):
        return {"question": given}
    if isinstance(given, tuple | list) and len(given) == 2:
        return {"question": given[0], "options": given[1]}
    if isinstance(given, Mapping) and "question" in given:
        named = {key: given[key] for key in Asked.__annotations__ if given.get(key) is not None}
        return cast(Asked, {"fields": given} | named)
    raise InputError(
        f"Each of the {setting('questions')} is a dict with the key 'question', a text, or a pair of a text "
        f"and its options, and {str(given)[:60]!r} is none of these."
    )


def arguments(questions: Iterable[object] | pd.DataFrame) -> list[Asked]:
    """Return the arguments of `Calibrator.answer` for each of several questions."""
    if isinstance(questions, pd.DataFrame):
        questions = questions.astype(object).where(questions.notna(), None).to_dict("records")
    if isinstance(questions, str | Mapping) or not isinstance(questions, Iterable):
        raise InputError(
            f"{setting('questions')} takes a list of questions, or a DataFrame. `answer` takes one."
        )
    return [_as_arguments(given) for given in questions]


def _template_fields(template: str | None, given: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    """Return the name and text of each further column that a template shows."""
    texts = {squeezed(str(name)): cell_text(text) for name, text in given.items()}
    names = prompts.named_columns(template)
    if lacking := [name for name in names if squeezed(name) not in texts]:
        raise InputError(f"This calibrator's template shows {{{lacking[0]}}}. Give its text in `fields`.")
    return tuple((name, texts[squeezed(name)]) for name in names)


def _digest(options: Sequence[str]) -> str:
    """Return the hash of options that `Texts.options` holds."""
    return hashlib.md5("\x1f".join(options).encode(errors="replace"), usedforsecurity=False).hexdigest()


class Asker:
    """A calibrator with its model, which is loaded on first use. Threads take turns with it."""

    def __init__(self, frozen: FittedCalibration, where: JsonObject) -> None:
        info = frozen.file.info
        if info.spec is None:
            call = "calibrate_options" if info.kind is Kind.CHOICE else "calibrate"
            raise InputError(
                f"This calibrator was fitted on imported predictions, with no model to ask. Use `{call}`."
            )
        self._frozen, self._spec = frozen, info.spec
        access = ModelAccess(
            take_fields(ModelRef, where), take_fields(DeviceOptions, where), where.get("metadata", {})
        )
        self.model = Model(frozen.file, access)

    def _usual_options(self, code: str) -> tuple[str, ...]:
        """Return the options of a question that names none: the run's labels, or its yes and no."""
        shared = self._frozen.file.shared_options
        is_yes_or_no = bool(shared) and all(shared[own] == _digest(yes_no.options(own)) for own in shared)
        return self._spec.labels or (yes_no.options(code) if is_yes_or_no else ())

    def _check_options(self, asked: Question) -> None:
        """Refuse options that the calibrator was not fitted for, where they matter."""
        frozen, kind = self._frozen, self._frozen.file.info.kind
        if asked.options and kind is Kind.SHORT_ANSWER:
            raise InputError(f"This calibrator was fitted on short answers. Give no {setting('options')}.")
        if not asked.options and kind is Kind.CHOICE:
            raise InputError(
                f"This calibrator was fitted on multiple-choice questions. Give the {setting('options')}."
            )
        frozen.check_classes(asked.options)
        frozen.check_option_count(len(asked.options))
        shared = frozen.file.shared_options.get(asked.language)
        if shared and frozen.learns_options and shared != _digest(asked.options):
            raise InputError(
                f"All questions that {frozen.file.method} was fitted on had the same options, and it has "
                "learnt what each place means. Give those options in their order, or fit it on these."
            )

    def question(
        self,
        question: str,
        options: Sequence[str] = (),
        language: str = "en",
        context: str = "",
        subject: str = "",
        fields: Mapping[str, object] | None = None,
    ) -> Question:
        """Check the arguments of `Calibrator.answer`, and return them as a question."""
        code = self._frozen.code_for(language)
        asked = asking.question(
            question, options, code, context=context, subject=subject, by_text=self._spec.by_text
        )
        asked = replace(
            asked,
            language=code,
            options=asked.options or self._usual_options(code),
            fields=_template_fields(self._spec.template, fields or {}),
        )
        self._check_options(asked)
        self._frozen.check_subjects([subject])
        return asked

    def _calibrated(self, item: Item) -> Answer:
        file, said = self._frozen.file, item.result.answer if isinstance(item.result, Generated) else None
        found = measurements.of_item(item, file.recorded_lens)
        try:
            data = lenses.read(found, file.view, file.info.recording(file.recorded_lens))
        except InputError:  # its reply held no number
            return Answer(said or "", said or "", math.nan, abstain=True)
        mixer = None if data.activations is None else partial(self.model.mix, file.recorded_lens)
        prediction, abstains = self._frozen.apply(data, mixer)
        chosen, confidence, abstain = (
            int(prediction.answer[0]),
            float(prediction.confidence[0]),
            bool(abstains[0]),
        )
        if said is not None:
            return Answer(said, said, confidence, abstain)
        return Answer(
            option_label(chosen), item.question.options[chosen] if chosen >= 0 else "", confidence, abstain
        )

    def answer(self, asked: Question) -> Answer:
        """Return the answer to one question, or refuse it if the model gives none."""
        with self.model.turn:
            [(_, result)] = self.model.results([asked], keep_states=self._frozen.kind.reads_inside())
            return self._calibrated(asking.as_item(asked, result))

    def answers(self, asked: Sequence[Question]) -> Iterator[tuple[int, Answer]]:
        """Yield each question's position and answer, in any order. The model reads them in batches."""
        if not asked:
            return
        with self.model.turn:
            for at, result in self.model.results(asked, keep_states=self._frozen.kind.reads_inside()):
                is_skipped = isinstance(result, Skipped)
                yield at, NO_ANSWER if is_skipped else self._calibrated(asking.as_item(asked[at], result))
