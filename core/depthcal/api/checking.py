"""A frozen calibrator, tried on a run of new questions."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from depthcal.analysis import checking
from depthcal.api import lensing
from depthcal.api.calibrator.file import CalibratorFile
from depthcal.api.calibrator.frozen import FittedCalibration
from depthcal.api.viewed import ViewedRun
from depthcal.display.sentences import calibrators
from depthcal.display.sentences.words import named
from depthcal.ingest.importers.classes import label_key
from depthcal.records.errors import InputError
from depthcal.records.listeners import Listener
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import View
from depthcal.records.trajectories import Trajectories


def _view(frozen: FittedCalibration, info: RunInfo) -> View:
    """Return the view that the calibrator reads, before any fitted lens. No lens changes the last layer."""
    file = frozen.file
    if file.needs_model and (info.kind is Kind.CHOICE) != (file.info.kind is Kind.CHOICE):
        raise InputError(
            f"The calibrator was fitted on a {file.info.kind} run, and {info.run} is a {info.kind} run. "
            "Name a run of the same kind."
        )
    has_its_layers = info.layers in (file.info.layers, len(file.layer_numbers))
    is_its_build = has_its_layers and info.model_info.width == file.info.model_info.width
    if (frozen.needs_layers or frozen.kind.slow) and not is_its_build:
        raise InputError(
            f"The method {file.method} reads the {file.info.layers} layers of {file.info.model}, and the run "
            f"{info.run} is of another build. Name a run of that model."
        )
    if frozen.kind.slow and file.info.state_form != info.state_form:
        raise InputError(
            f"The run {info.run} keeps other hidden states than {file.method} was fitted on. Fit it again."
        )
    view = replace(file.view, lens=file.recorded_lens if frozen.kind.uses_layers else None)
    if file.info.match == "unicode":  # its promise was made before the default rule became `lenient`
        view = replace(view, match=view.match or "unicode")
    return (
        view
        if info.kind is Kind.SHORT_ANSWER
        else View(lens=view.lens, readout=view.readout, max_layer=view.max_layer)
    )


def _say_what_differs(file: CalibratorFile, info: RunInfo, listener: Listener) -> None:
    own, other = file.info.spec, info.spec
    if own and other and own.revision != other.revision:
        listener.notice(
            f"The calibrator was fitted on other weights ({file.info.model}) than this run measured."
        )
    elif own and other and own.think != other.think:
        listener.notice("The calibrator was fitted under another budget of thought than this run has.")
    elif own and other and not own.measures_like(other):
        listener.notice(
            "The calibrator was fitted under other settings than this run has, such as another prompt."
        )


def _new_rows(file: CalibratorFile, run: ViewedRun, listener: Listener) -> np.ndarray:
    """Return the rows of the items that the calibrator was not fitted on."""
    known, each = set(file.fitted_on), checking.digests(run.data, run.texts)
    seen = np.array([bool(own & known) for own in each]) | (
        run.whole.fingerprint == file.data_fingerprint and bool(file.fitted_on)
    )
    groups = run.data.question * len(run.data.codes) + run.data.language
    seen = np.isin(groups, groups[seen])  # with their repeats
    if seen.all():
        raise InputError(
            f"The calibrator was fitted on every question of the run {run.info.run}, so there is nothing "
            "new to check it on. Measure or import other questions."
        )
    if seen.any():
        listener.notice(
            f"{seen.sum():,} of {len(seen):,} question(s) are left out: the calibrator was fitted on them."
        )
    if not known or not all(each):
        listener.notice(
            "Whether the calibrator was fitted on some of these questions cannot be told: it is of format 1, "
            "or nothing identifies the questions. An overlap would flatter it."
        )
    return run.data.row[~seen]


def _without_repeats(data: Trajectories, listener: Listener) -> Trajectories:
    """Return the first item of each question in each language, since a repeat is no new trial."""
    first = data.take(data.without_repeats)
    if repeats := len(data) - len(first):
        listener.notice(f"{repeats:,} of {len(data):,} question(s) are left out: they repeat another.")
    return first


def _in_class_order(frozen: FittedCalibration, info: RunInfo, data: Trajectories) -> Trajectories:
    """Return the items with an import's classes in the calibrator's order. Refuse other classes."""
    own = [label_key(name) for name in frozen.file.classes]
    theirs = [label_key(name) for name in info.classes]
    if not own or sorted(own) != sorted(theirs):
        if names := info.classes or (info.spec and info.spec.labels):
            frozen.check_classes(names)
        return data
    order = [theirs.index(key) for key in own]
    place = np.argsort(order)
    return replace(
        data, logprobs=data.option_logprobs[..., order], gold=place[data.gold], answer=place[data.answer]
    )


def check(frozen: FittedCalibration, run: ViewedRun, listener: Listener) -> pd.DataFrame:
    """Return per language what the calibrator answers, and whether its promise holds."""
    filters = {"languages": run.current_view.languages, "subjects": run.current_view.subjects}
    run = run.with_settings(**asdict(_view(frozen, run.info)) | filters)
    _say_what_differs(frozen.file, run.info, listener)
    data = run.data.take(np.isin(run.data.row, _new_rows(frozen.file, run, listener)))
    data = _in_class_order(frozen, run.info, _without_repeats(data, listener))
    data = replace(data, same_answer=frozen.file.same_answer) if run.info.kind is Kind.STATED else data
    applied = {}
    for code, part in data.by_language():
        prediction, abstains = frozen.apply(part, lensing.fit_context(run.snapshot, run.current_view).mix)
        own = frozen.code_for(code)
        applied[code] = checking.Applied(
            prediction.confidence,
            prediction.correct(part),
            ~abstains,
            frozen.covers(own),
            frozen.file.coverage.get(own),
        )
    if unchecked := [code for code in frozen.file.thresholds if code not in map(frozen.code_for, applied)]:
        listener.notice(f"The run has no new questions in {named(unchecked)}, so nothing is checked there.")
    if frozen.file.thresholds and not frozen.file.coverage:
        listener.notice(calibrators.UNKNOWN_COVERAGE)
    return checking.table(applied, frozen.file.target_error)
