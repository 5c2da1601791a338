"""A snapshot's measurements as `Trajectories`, through a lens. All views of one snapshot share these.

Nothing here looks at a view's languages or subjects: a lens is fitted on the whole run.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from depthcal.analysis.fit_context import Arrays, FitContext, NeedsJobError
from depthcal.calibration import lenses
from depthcal.calibration.lenses.attention import Attention
from depthcal.calibration.lenses.base import FittedLens, Parameters, with_scores
from depthcal.models import sources
from depthcal.models.local import LocalBackend
from depthcal.records.caching import cached, cached_large
from depthcal.records.errors import InputError, setting
from depthcal.records.folds import splits
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.measurements import ShortAnswers
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import Confidence, Fitting, RecordedLens, View
from depthcal.records.trajectories import Mix, Trajectories
from depthcal.store import reading
from depthcal.store.snapshot import Snapshot

item_counts = cached(reading.item_counts)


def subjects(snapshot: Snapshot) -> list[str]:
    """Return the subjects of a run's measured items."""
    return sorted({counts.subject for counts in item_counts(snapshot) if counts.measured})


def recorded_lens(snapshot: Snapshot, view: View) -> RecordedLens:
    """Return the recorded lens that a view's lens starts from."""
    return lenses.lens_of(snapshot.info, view).recorded_lens(snapshot.info)


@cached
def short_answers(snapshot: Snapshot) -> ShortAnswers:
    """Return the measurements of a short-answer run."""
    found = reading.measurements(snapshot, snapshot.info.lens)
    assert isinstance(found, ShortAnswers)
    return found


@cached
def default_confidence(snapshot: Snapshot) -> Confidence:
    """Return the geometric mean, unless a server gave no log-probabilities for it."""
    if snapshot.info.kind is not Kind.SHORT_ANSWER or not np.isnan(short_answers(snapshot).logprob).all():
        return View().confidence
    return "verbalized" if np.isnan(short_answers(snapshot).consistency).all() else "self-consistency"


@cached
def confidence_kinds(snapshot: Snapshot) -> list[Confidence]:
    """Return the confidences that a short-answer run has. It may lack samples, or any stated number."""
    kinds = []
    for kind in get_args(Confidence):
        with suppress(InputError):
            recorded(snapshot, View(confidence=kind))
            kinds.append(kind)
    return kinds


@cached_large
def _read(snapshot: Snapshot, lens: RecordedLens, view: View) -> Trajectories:
    is_short = snapshot.info.kind is Kind.SHORT_ANSWER
    found = short_answers(snapshot) if is_short else reading.measurements(snapshot, lens)
    return lenses.read(found, view, snapshot.info.recording(lens))


def why_it_cannot_stop(info: RunInfo) -> str | None:
    """Return why a run does not show what its model would say if it ended early, or None if it does."""
    if info.kind is Kind.SHORT_ANSWER:
        return (
            "A short answer is written by the whole model, so this run cannot show what a cut model would "
            "say. To stop early, measure multiple-choice questions."
        )
    if info.think:
        return (
            "A thought is written by the whole model, so this run cannot show what a cut model would say. To "
            "stop early, measure without thinking."
        )
    if not info.imported and "normed" not in info.recorded_lenses:
        return (
            "A cut model ends in its final norm, and this run was recorded under the raw lens alone. Measure "
            f"it again with {setting('lens', 'normed')}."
        )
    return None


def check_can_stop(info: RunInfo) -> None:
    """Refuse a run that cannot be read as if its model ended early."""
    if reason := why_it_cannot_stop(info):
        raise InputError(reason)


@cached_large
def _cut(snapshot: Snapshot, view: View, layer: int) -> Trajectories:
    is_raw = view.lens == "raw" and not snapshot.info.imported
    normed = recorded(snapshot, replace(view, lens="normed")) if is_raw else None
    return recorded(snapshot, view).up_to(layer, normed)


def recorded(snapshot: Snapshot, view: View) -> Trajectories:
    """Return every item as it was recorded, up to the view's last layer and before any fitted lens."""
    lens = recorded_lens(snapshot, view)
    uncut = replace(view, lens=lens, languages=(), subjects=(), max_layer=None)
    return _read(snapshot, lens, uncut) if view.max_layer is None else _cut(snapshot, uncut, view.max_layer)


def _fitted_lens(snapshot: Snapshot, view: View) -> FittedLens | None:
    """Return the view's lens if it is a fitted one, and has a layer before the last to read."""
    lens = lenses.lens_of(snapshot.info, view)
    return lens if isinstance(lens, FittedLens) and view.max_layer != snapshot.info.layer_numbers[0] else None


def content_hash(snapshot: Snapshot, view: View) -> str:
    """Return a hash of all that `recorded` holds. It is the same in every store that holds these items."""
    data = recorded(snapshot, view)
    digest = hashlib.sha256(
        fingerprint(data.fingerprint, data.subject.tolist(), data.grouping.apart).encode()
    )
    for array in (data.question, data.gold, data.answer, data.confidence.round(4)):
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:16]


def _from_side_files(
    snapshot: Snapshot, lens: FittedLens, data: Trajectories, name: object, compute: Callable[[], Arrays]
) -> Arrays:
    """Return what a lens computes. If it reads the side files, it is stored, to travel without them."""
    if not lens.slow:
        return compute()
    key = f"lens/{fingerprint(data.fingerprint, lens.id, lens.version, name)}"
    if stored := snapshot.results.get([key]).get(key):
        return stored
    lens.check(data)
    if snapshot.defers_slow_work:
        raise NeedsJobError(f"The {lens.id} lens is computed from the saved side files, as a job.")
    computed = compute()
    snapshot.results.put({key: computed})
    return computed


def lens_scores(snapshot: Snapshot, view: View, fit_on: tuple[str, ...] = ()) -> NDArray:
    """Return the cross-fitted scores of a view's fitted lens, which may use the labels of `fit_on` alone."""
    lens, data = lenses.lens_of(snapshot.info, view), recorded(snapshot, view)
    assert isinstance(lens, FittedLens)

    def compute() -> Arrays:
        scores = lens.cross_fitted(data, fit_on or data.codes)
        return {"scores": scores.astype(np.float16) if lens.slow else scores}

    found = _from_side_files(snapshot, lens, data, ("scores", fit_on), compute)
    return found["scores"].astype(np.float32, copy=False)


@cached_large
def _through_fitted_lens(snapshot: Snapshot, view: View, fit_on: tuple[str, ...]) -> Trajectories:
    return with_scores(recorded(snapshot, view), lens_scores(snapshot, view, fit_on))


def whole(snapshot: Snapshot, view: View, fit_on: tuple[str, ...] = ()) -> Trajectories:
    """Return every item through a view's lens."""
    if _fitted_lens(snapshot, view):
        return _through_fitted_lens(snapshot, View(lens=view.lens, max_layer=view.max_layer), fit_on)
    return recorded(snapshot, view)


@cached_large
def without_letter_bias(snapshot: Snapshot) -> Trajectories:
    """Return every item through the centred lens, with the last layer's letter bias taken off too."""
    view = View(lens="centred")
    return with_scores(recorded(snapshot, view), lens_scores(snapshot, view), final_too=True)


@cached
def lens_fitted_on_all(snapshot: Snapshot, view: View) -> Parameters:
    """Return the parameters of a view's fitted lens, for questions that are not in the run."""
    lens, data = lenses.lens_of(snapshot.info, view), recorded(snapshot, view)
    assert isinstance(lens, FittedLens)
    return lens.fit(data, data.codes)


def halves(snapshot: Snapshot, view: View, fitting: Fitting) -> tuple[Trajectories, Trajectories, Parameters]:
    """Return the half that fits a calibrator, the half that certifies it, and the calibrator's lens.

    That lens is fitted on the first half, and reads the second.
    """
    lens, data = _fitted_lens(snapshot, view), whole(snapshot, view, fitting.fit_on)
    [held_out] = splits(data, 1, fitting.seed)
    if lens is None:
        return data.take(~held_out), data.take(held_out), {}
    as_recorded = recorded(snapshot, view)
    test = as_recorded.take(held_out)

    def compute() -> Arrays:
        parameters = lens.fit(as_recorded.take(~held_out), fitting.fit_on or data.codes)
        return parameters | {"test scores": lens.apply(test, parameters)}

    name = ("half", fitting.seed, fitting.fit_on)
    parameters = dict(_from_side_files(snapshot, lens, as_recorded, name, compute))
    return data.take(~held_out), with_scores(test, parameters.pop("test scores")), parameters


def head_answers(snapshot: Snapshot) -> NDArray:
    """Return (items, layers, heads): the option that each attention head looks at most."""
    lens, view = Attention(), View(lens="attention")
    lenses.check(snapshot.info, view)
    data = recorded(snapshot, view)
    return _from_side_files(snapshot, lens, data, "heads", lambda: {"answers": lens.head_answers(data)})[
        "answers"
    ]


@cached
def _model(snapshot: Snapshot) -> LocalBackend:
    assert snapshot.info.spec is not None
    return LocalBackend(
        sources.find_again(snapshot.info, lookup=snapshot.store.get_metadata), snapshot.info.spec
    )


def _mix(snapshot: Snapshot, lens: RecordedLens, data: Trajectories, mixes: Sequence[Mix]) -> list[Arrays]:
    return _model(snapshot).mix(lens, data, mixes)


def fit_context(snapshot: Snapshot, view: View, fit_on: tuple[str, ...] = ()) -> FitContext:
    """Return what the methods draw on under a view. The model is loaded only if a mix needs its head."""
    read_as: JsonObject = {"readout": view.readout, "confidence": view.confidence, "rule": view.match}
    if snapshot.info.recorded_lenses != (view.lens,):  # results of format 1 have no lens in their keys
        read_as["lens"] = view.lens
    head = None if snapshot.defers_slow_work else partial(_mix, snapshot, recorded_lens(snapshot, view))
    return FitContext(whole(snapshot, view, fit_on), snapshot.results, read_as, head)
