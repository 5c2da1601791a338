"""A run in its store, read through a lens. All views of one run share this."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from depthcal.analysis.fit_context import Arrays, FitContext, NeedsJobError
from depthcal.calibration import lenses
from depthcal.calibration.lenses.attention import Attention
from depthcal.calibration.lenses.base import FittedLens, Parameters, with_scores
from depthcal.models import sources
from depthcal.models.local import LocalBackend
from depthcal.records.caching import Memo
from depthcal.records.errors import InputError
from depthcal.records.folds import splits
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.measurements import ShortAnswers
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import Confidence, Fitting, RecordedLens, View
from depthcal.records.texts import ItemCounts
from depthcal.records.trajectories import Mix, Trajectories
from depthcal.store import Store, reading
from depthcal.store.results import StoredResults

_LARGE = 500_000  # items times layers, from which few readings of a run are held in memory at once


class StoredRun:
    """With `computes` off, what is slow is only read from the cache, and otherwise left to a job."""

    def __init__(self, store: Store, info: RunInfo, *, computes: bool = True) -> None:
        if not info.items:
            raise InputError(
                f"The run {info.run} has no results: all of its prompts were skipped. Measure shorter "
                "questions."
            )
        self.store, self.info, self.computes = store, info, computes
        self.results = StoredResults(store, info.run)
        self.results_seen = 0  # how many were cached when the store was last looked at
        self.small = Memo(400)
        self.large = Memo(8 if info.items * info.layers > _LARGE else 100)

    def recorded_lens(self, view: View) -> RecordedLens:
        """The recorded tail that a view's lens starts from."""
        return lenses.lens_of(self.info, view).recorded_lens(self.info)

    @cached_property
    def short_answers(self) -> ShortAnswers:
        """The measurements of a short-answer run."""
        found = reading.measurements(self.store, self.info, self.info.lens)
        assert isinstance(found, ShortAnswers)
        return found

    @cached_property
    def default_view(self) -> View:
        """The default view, unless a server gave no log-probabilities for that."""
        if self.info.kind is Kind.SHORT_ANSWER and np.isnan(self.short_answers.logprob).all():
            sampled = not np.isnan(self.short_answers.consistency).all()
            return View(confidence="self-consistency" if sampled else "verbalized")
        return View()

    @cached_property
    def confidence_kinds(self) -> list[Confidence]:
        """Those that a short-answer run has. It may lack samples, or a stated number in any reply."""
        kinds = []
        for kind in get_args(Confidence):
            with suppress(InputError):
                self.whole(View(confidence=kind))
                kinds.append(kind)
        return kinds

    @cached_property
    def item_counts(self) -> list[ItemCounts]:
        """Its counts, per language and subject."""
        return reading.item_counts(self.store, self.info.run)

    @property
    def subjects(self) -> list[str]:
        """All that its items have."""
        return sorted({tally.subject for tally in self.item_counts if tally.measured})

    def recorded(self, view: View) -> Trajectories:
        """Every item as it was recorded, before any fitted lens."""
        recorded_lens = self.recorded_lens(view)

        def read() -> Trajectories:
            is_short = self.info.kind is Kind.SHORT_ANSWER
            found = (
                self.short_answers if is_short else reading.measurements(self.store, self.info, recorded_lens)
            )
            return lenses.read(found, view, self.info.recording(recorded_lens))

        return self.large(("recorded", recorded_lens, view.readout, view.confidence, view.match), read)

    def _slow(
        self, lens: FittedLens, data: Trajectories, name: object, compute: Callable[[], Arrays]
    ) -> Arrays:
        """What a lens computes from the side files. It is cached, so that it travels without them."""
        if not lens.slow:
            return compute()
        key = f"lens/{fingerprint(data.fingerprint, lens.id, lens.version, name)}"
        if held := self.results.get([key]).get(key):
            return held
        lens.check(data)
        if not self.computes:
            raise NeedsJobError(f"The {lens.id} lens is computed from the saved side files, as a job.")
        computed = compute()
        self.results.put({key: computed})
        return computed

    def lens_scores(self, view: View, fit_on: tuple[str, ...] = ()) -> NDArray:
        """The cross-fitted scores of a view's fitted lens, which may look at the labels of `fit_on` alone."""
        lens, data = lenses.lens_of(self.info, view), self.recorded(view)
        assert isinstance(lens, FittedLens)

        def compute() -> Arrays:
            scores = lens.cross_fitted(data, fit_on or data.codes)
            return {"scores": scores.astype(np.float16) if lens.slow else scores}

        return self._slow(lens, data, ("scores", fit_on), compute)["scores"].astype(np.float32, copy=False)

    def whole(self, view: View, fit_on: tuple[str, ...] = ()) -> Trajectories:
        """Every item under a view's lens, whatever its languages and subjects."""
        lenses.check(self.info, view)
        if not isinstance(lenses.lens_of(self.info, view), FittedLens):
            return self.recorded(view)
        key = ("whole", view.lens, fit_on)
        return self.large(key, lambda: with_scores(self.recorded(view), self.lens_scores(view, fit_on)))

    def halves(self, view: View, fitting: Fitting) -> tuple[Trajectories, Trajectories, Parameters]:
        """The half that fits a calibrator, the half that certifies it, and the lens that it takes along.

        That very lens, fitted on the first half, reads the second.
        """
        lens, data = lenses.lens_of(self.info, view), self.whole(view, fitting.fit_on)
        [held_out] = splits(data, 1, fitting.seed)
        if not isinstance(lens, FittedLens):
            return data.take(~held_out), data.take(held_out), {}
        recorded = self.recorded(view)
        test = recorded.take(held_out)

        def compute() -> Arrays:
            parameters = lens.fit(recorded.take(~held_out), fitting.fit_on or data.codes)
            return parameters | {"test scores": lens.apply(test, parameters)}

        parameters = dict(self._slow(lens, recorded, ("half", fitting.seed, fitting.fit_on), compute))
        return data.take(~held_out), with_scores(test, parameters.pop("test scores")), parameters

    def head_answers(self) -> NDArray:
        """(items, layers, heads): the option that each attention head looks at most."""
        lens, view = Attention(), View(lens="attention")
        lenses.check(self.info, view)
        data = self.recorded(view)
        return self._slow(lens, data, "heads", lambda: {"answers": lens.head_answers(data)})["answers"]

    @cached_property
    def _model(self) -> LocalBackend:
        assert self.info.spec is not None
        source = sources.find_again(self.info, lookup=self.store.get_metadata)
        return LocalBackend(source, self.info.spec)

    def _mix(self, recorded_lens: RecordedLens, data: Trajectories, mixes: Sequence[Mix]) -> list[Arrays]:
        return self._model.mix(recorded_lens, data, mixes)

    def workbench(self, view: View, fit_on: tuple[str, ...] = ()) -> FitContext:
        """What the methods draw on under a view. The model is loaded only if a mix needs its head."""
        read_as: JsonObject = {"readout": view.readout, "confidence": view.confidence, "rule": view.match}
        if self.info.recorded_lenses != (view.lens,):  # a run of one tail had no lens in its keys
            read_as["lens"] = view.lens
        head = partial(self._mix, self.recorded_lens(view)) if self.computes else None
        return FitContext(self.whole(view, fit_on), self.results, read_as, head)

    def explicit(self, view: View) -> View:
        """The view in the one form under which its results are cached."""
        lenses.check(self.info, view)
        match = None if view.match == self.info.match else view.match
        return replace(view, lens=view.lens or self.info.lens, match=match)
