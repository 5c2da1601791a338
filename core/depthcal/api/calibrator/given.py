"""What a caller hands to a calibrator: questions, or numbers that were computed elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from depthcal.api.calibrator.file import CalibratorFile
from depthcal.calibration import lenses
from depthcal.files.columns import squeezed
from depthcal.files.formats import cell_text
from depthcal.questions import prompts
from depthcal.records.errors import InputError, setting
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.results import SMALLEST
from depthcal.records.settings import View
from depthcal.records.trajectories import Trajectories


class Asked(TypedDict, total=False):
    """The arguments of `Calibrator.answer`."""

    question: str
    options: Sequence[str]
    language: str
    context: str
    subject: str
    fields: Mapping[str, object]


Probabilities = ArrayLike | Mapping[str, ArrayLike]
AnyQuestion = str | tuple[str, Sequence[str]] | Mapping[str, object]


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


def arguments(questions: Iterable[AnyQuestion] | pd.DataFrame) -> list[Asked]:
    """Return the arguments of `Calibrator.answer` for each of several questions."""
    if isinstance(questions, pd.DataFrame):
        questions = questions.astype(object).where(questions.notna(), None).to_dict("records")
    if isinstance(questions, str | Mapping) or not isinstance(questions, Iterable):
        raise InputError(
            f"{setting('questions')} takes a list of questions, or a DataFrame. `answer` takes one."
        )
    return [_as_arguments(given) for given in questions]


def template_fields(template: str | None, given: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    """Return the name and text of each further column that a template shows."""
    texts = {squeezed(str(name)): cell_text(text) for name, text in given.items()}
    names = prompts.named_columns(template)
    if lacking := [name for name in names if squeezed(name) not in texts]:
        raise InputError(f"This calibrator's template shows {{{lacking[0]}}}. Give its text in `fields`.")
    return tuple((name, texts[squeezed(name)]) for name in names)


def classes_of(file: CalibratorFile) -> tuple[str, ...]:
    """Return the options that all items of a calibrator's run shared, if they did."""
    return file.info.classes or (file.info.spec and file.info.spec.labels) or ()


def _in_class_order(classes: Sequence[str], given: Probabilities) -> NDArray:
    """Return probabilities by class, or that of the second of two, as (options,) or (layers, options)."""
    if isinstance(given, Mapping | pd.Series | pd.DataFrame) and classes:
        by_name = {str(name): values for name, values in given.items()}
        if set(by_name) == set(classes):
            return _numbers("probabilities", [by_name[name] for name in classes]).T
        if isinstance(given, Mapping) or set(by_name) & set(classes):
            raise InputError(
                f"Give {setting('probabilities')} for exactly these classes: {', '.join(classes)}."
            )
    values = _numbers("probabilities", given)
    return np.array([1 - values, values]) if values.ndim == 0 and len(classes) == 2 else values


def _numbers(name: str, given: object) -> NDArray:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{setting(name)} must hold numbers alone, and {str(given)[:60]!r} does not."
        ) from error


def _keys(file: CalibratorFile, layers: int, language: str, subject: str) -> dict[str, object]:
    """Return the keys of a single item, of which the last layer or all layers are known."""
    texts = {"language": language, "item": "", "subject": subject}
    arrays = {name: np.array([text], dtype=object) for name, text in texts.items()}
    return {"layer_numbers": file.info.layer_numbers[-layers:], **arrays}


def _check_layers(file: CalibratorFile, name: str, layers: int) -> None:
    if layers not in (1, file.info.layers):
        raise InputError(
            f"{setting(name)} has {layers} layers. Give the last alone, or all {file.info.layers}."
        )


def of_confidence(file: CalibratorFile, confidence: ArrayLike, language: str, subject: str) -> Trajectories:
    """Build one item from the last layer's confidence, or from each layer's."""
    values = np.atleast_1d(_numbers("confidence", confidence))
    if values.ndim > 1 or not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"A {setting('confidence')} lies between 0 and 1, and {confidence!r} does not.")
    _check_layers(file, "confidence", len(values))
    keys = _keys(file, len(values), language, subject)
    found = StatedConfidences(confidence=values[None], correct=np.zeros((1, len(values)), dtype=bool), **keys)  # type: ignore[arg-type]
    return replace(lenses.read(found, View()), same_answer=file.same_answer or len(values) == 1)


def of_probabilities(file: CalibratorFile, probabilities: Probabilities, language: str) -> Trajectories:
    """Build one item from the last layer's option probabilities, or from a row of them per layer."""
    values = np.atleast_2d(_in_class_order(classes_of(file), probabilities))
    are_usable = (
        values.ndim == 2 and values.shape[1] > 1 and np.isfinite(values).all() and (values >= 0).all()
    )
    if not are_usable or not values.any(axis=1).all():
        raise InputError(
            f"{setting('probabilities')} takes one for each of two or more options, none negative and not "
            "all 0. Turn logarithms into probabilities first."
        )
    if (classes := file.info.classes) and values.shape[1] != len(classes):
        raise InputError(f"Give {setting('probabilities')} for exactly these classes: {', '.join(classes)}.")
    _check_layers(file, "probabilities", len(values))
    shares = np.maximum(values / values.sum(axis=1, keepdims=True), SMALLEST)
    found = Choices(
        gold=np.array([-1]),
        n_options=np.array([values.shape[1]]),
        logprobs=np.log(shares)[None].astype(np.float32),
        **_keys(file, len(values), language, ""),  # type: ignore[arg-type]
    )
    return lenses.read(found, View(), file.info.recording(file.recorded_lens))
