"""Calibrate numbers that were computed elsewhere. One item is a batch of one. It needs NumPy alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from depthcal.api.calibrator.answers import Answers, fill, unanswered
from depthcal.api.calibrator.frozen import FittedCalibration
from depthcal.calibration import lenses
from depthcal.records.errors import InputError, setting
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.questions import option_label
from depthcal.records.results import SMALLEST
from depthcal.records.runs import Kind
from depthcal.records.settings import View

Probabilities = ArrayLike | Mapping[str, ArrayLike]
Texts = str | Sequence[str] | NDArray  # one for all items, or one for each


def _numbers(name: str, given: object) -> NDArray:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{setting(name)} must hold numbers alone, and {str(given)[:60]!r} does not."
        ) from error


def _takes_layers(frozen: FittedCalibration) -> bool:
    """Return whether a caller's numbers have an axis for the layers."""
    info = frozen.file.info
    return info.layers > 1 and (info.imported or frozen.needs_layers)


def confidences(frozen: FittedCalibration, given: ArrayLike) -> tuple[NDArray, bool]:
    """Return a caller's confidences as (items, layers), and whether they are of a single item."""
    values = _numbers("confidence", given)
    if values.ndim > 2:
        raise InputError(f"{setting('confidence')} takes at most (items, layers), and has {values.shape}.")
    if values.ndim == 0 or (values.ndim == 1 and _takes_layers(frozen)):
        return np.atleast_2d(values), True
    return (values[:, None] if values.ndim == 1 else values), False


def _in_class_order(classes: Sequence[str], given: Any) -> NDArray:  # noqa: ANN401 (pandas is not imported)
    """Return probabilities with the options last, from a dict, a Series or a DataFrame by class too."""
    if classes and hasattr(given, "items"):
        by_name = {str(name): values for name, values in given.items()}
        if set(by_name) == set(classes):
            return np.moveaxis(_numbers("probabilities", [by_name[name] for name in classes]), 0, -1)
        if isinstance(given, Mapping) or set(by_name) & set(classes):
            raise InputError(
                f"Give {setting('probabilities')} for exactly these classes: {', '.join(classes)}."
            )
    values = np.atleast_1d(_numbers("probabilities", given))
    is_of_second = len(classes) == 2 and values.shape[-1] == 1
    return np.concatenate([1 - values, values], axis=-1) if is_of_second else values


def logprobs(frozen: FittedCalibration, given: Probabilities) -> tuple[NDArray, bool]:
    """Return a caller's probabilities as (items, layers, options) logarithms, and if they are one item's."""
    values = _in_class_order(frozen.file.classes, given)
    are_usable = values.ndim <= 3 and values.shape[-1] > 1 and (np.isfinite(values) & (values >= 0)).all()
    if not are_usable or not values.any(axis=-1).all():
        raise InputError(
            f"{setting('probabilities')} takes one for each of two or more options, none negative and not "
            "all 0. Turn logarithms into probabilities first."
        )
    logarithms = np.log(np.maximum(values / values.sum(axis=-1, keepdims=True), SMALLEST))
    if values.ndim == 1 or (values.ndim == 2 and _takes_layers(frozen)):
        return np.atleast_2d(logarithms)[None], True
    return (logarithms[:, None] if values.ndim == 2 else logarithms), False


def _refusal(frozen: FittedCalibration, of_what: str) -> InputError:
    info = frozen.file.info
    if info.kind is Kind.STATED:
        call = f"Give it the confidences of all {info.layers} layers"
    elif info.imported or not frozen.kind.uses_layers:
        rows = f", with a row for each of the {info.layers} layers" if frozen.kind.uses_layers else ""
        call = f"Give it each option's probability (`calibrate_options`){rows}"
        call += "" if info.imported else ", or the question (`answer`)"
    else:
        call = "Give it the question (`answer`)"
    return InputError(
        f"The method {frozen.file.method} needs more than {of_what}. {call}, or make a calibrator with "
        f"{setting('method', 'platt-per-language')}."
    )


def _own_layers(frozen: FittedCalibration, name: str, values: NDArray) -> NDArray:
    """Return (items, layers, ...) values without the layers above the calibrator's last, or refuse them."""
    file, layers = frozen.file, values.shape[1]
    if file.view.max_layer is not None:
        if layers not in (len(file.layer_numbers), file.info.layers):
            raise InputError(
                f"This calibrator stops at layer {file.view.max_layer}, and {setting(name)} has {layers} "
                f"layer(s). Give the first {len(file.layer_numbers)}, or all {file.info.layers}."
            )
        return values[:, : len(file.layer_numbers)]
    if layers not in (1, frozen.file.info.layers):
        raise InputError(
            f"{setting(name)} has {layers} layers. Give the last alone, or all {frozen.file.info.layers}. "
            "For many items, put an axis for the items before the layers."
        )
    return values


def _for_each(name: str, given: Texts, count: int) -> NDArray:
    texts = np.asarray(given, dtype=object)
    if texts.shape not in ((), (count,)) or not all(isinstance(text, str) for text in texts.flat):
        raise InputError(f"{setting(name)} takes a text, or one for each of the {count} items.")
    return np.broadcast_to(texts, count)


def _by_language(
    frozen: FittedCalibration, values: NDArray, language: Texts, subject: Texts
) -> Iterator[tuple[NDArray, dict[str, Any]]]:
    """Yield the rows of each language, and the fields that all kinds of measurements have."""
    spellings, subjects = (
        _for_each("language", language, len(values)),
        _for_each("subject", subject, len(values)),
    )
    frozen.check_subjects(subjects)
    for spelling in set(spellings):
        rows = np.flatnonzero(spellings == spelling)
        fields = {
            "layer_numbers": frozen.file.layer_numbers[-values.shape[1] :],
            "language": np.full(len(rows), frozen.code_for(spelling), object),
            "item": np.full(len(rows), "", object),
            "subject": subjects[rows],
        }
        yield rows, fields


def of_confidences(
    frozen: FittedCalibration,
    values: NDArray,
    language: Texts,
    subject: Texts,
    predicted: NDArray | None = None,
) -> Answers:
    """Calibrate (items, layers) confidences of the last layer or of all. `predicted` names the answers."""
    values = _own_layers(frozen, "confidence", values)
    file, layers = frozen.file, values.shape[1]
    if len(stray := values[~((values >= 0) & (values <= 1))]):
        raise InputError(f"A {setting('confidence')} lies between 0 and 1, and {stray[0]:g} does not.")
    if len(file.info.classes) == 2 and (values[:, -1] < 0.5).any():
        raise InputError(
            f"The likelier of two classes has a {setting('confidence')} of at least 0.5. For the "
            f"probability of {file.classes[1]!r}, use `calibrate_options`."
        )
    has_all = file.info.kind is not Kind.CHOICE and (layers > 1 or not frozen.kind.uses_layers)
    if file.needs_model and not has_all:
        raise _refusal(frozen, "a confidence")
    answers = unanswered(len(values))
    texts = np.array([*(f"layer {number}" for number in file.layer_numbers[-layers:-1]), ""], object)
    for rows, fields in _by_language(frozen, values, language, subject):
        found = StatedConfidences(
            confidence=values[rows], correct=np.zeros((len(rows), layers), bool), **fields
        )
        data = replace(lenses.read(found, View()), same_answer=file.same_answer or layers == 1)
        prediction, abstains = frozen.apply(data)
        said = answers.answer[rows] if predicted is None else predicted[rows, prediction.answer]
        fill(answers, rows, Answers(said, texts[prediction.answer], prediction.confidence, abstains))
    return answers


def of_logprobs(frozen: FittedCalibration, values: NDArray, language: Texts) -> Answers:
    """Calibrate (items, layers, options) log-probabilities, with -inf past an item's last option."""
    file, width = frozen.file, values.shape[2]
    if file.info.kind is not Kind.CHOICE or file.view.readout == "vocabulary":
        raise InputError(
            "This calibrator was not fitted on options' probabilities. Give it a confidence (`calibrate`)."
        )
    frozen.check_option_count(width)
    values = _own_layers(frozen, "probabilities", values)
    if frozen.kind.uses_layers and values.shape[1] == 1:
        raise _refusal(frozen, "the final layer's probabilities")
    answers = unanswered(len(values))
    texts = np.array(file.classes or [""] * width, object)
    labels = np.array(file.info.classes or [option_label(option) for option in range(width)], object)
    for rows, fields in _by_language(frozen, values, language, ""):
        found = Choices(
            gold=np.full(len(rows), -1),
            n_options=np.isfinite(values[rows, -1]).sum(axis=1),
            logprobs=values[rows].astype(np.float32),
            **fields,
        )
        prediction, abstains = frozen.apply(
            lenses.read(found, View(), file.info.recording(file.recorded_lens))
        )
        chosen = prediction.answer
        fill(answers, rows, Answers(labels[chosen], texts[chosen], prediction.confidence, abstains))
    return answers
