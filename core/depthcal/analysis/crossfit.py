"""Held-out predictions: nothing is scored on a question that it was fitted or selected on."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial

import numpy as np

from depthcal.analysis.fit_context import FitContext
from depthcal.calibration.fitting.threads import one_blas_thread
from depthcal.calibration.methods import METHODS, CalibrationMethod, Prediction, UnavailableError, selection
from depthcal.calibration.methods.base import ANY, Choice, Selector
from depthcal.calibration.methods.registry import every_method
from depthcal.records.errors import InputError, setting
from depthcal.records.folds import splits
from depthcal.records.listeners import Listener
from depthcal.records.settings import Fitting
from depthcal.records.trajectories import Grouping, Outcomes, Trajectories

CACHE_FROM = 20_000  # items; below this, all but the slow methods are quicker to fit than to read
THREADS_FROM = 20_000  # items; below this, the time goes to Python, which threads do not share
_MOST_THREADS = 4


class Training:
    """The items that methods are fitted on. Layers are selected once, however many methods ask."""

    def __init__(self, data: Trajectories, fitting: Fitting, context: FitContext | None = None) -> None:
        self.fitting, self.context = fitting, context
        self.labelled = data.only(fitting.fit_on)
        if not len(self.labelled):
            raise InputError(
                f"There are too few questions in {', '.join(fitting.fit_on)} to fit on. Measure more, or "
                f"change {setting('fit_on')}."
            )
        others = [code for code in data.languages if code not in self.labelled.slices]
        self._unlabelled = data.only(others).blind() if others else None
        self.select: Selector = cache(partial(selection.select, self.labelled))
        # Languages that may be translations, but cannot be paired, must not teach each other.
        parts = [] if fitting.fit_on else [data.only(codes) for codes in data.grouping.apart]
        self._apart = [
            Training(replace(part, grouping=Grouping()), fitting, context) for part in parts if len(part)
        ]

    def choices(self) -> dict[str, Choice]:
        """Return the layers that the methods use: by language where that has its own, and under ANY."""
        own = {code: part.choices() for part in self._apart for code in part.labelled.languages}
        return self.select(self.fitting) | {code: found.get(code, found[ANY]) for code, found in own.items()}

    def fit(self, name: str, only_for: Trajectories | None = None) -> CalibrationMethod:
        """Fit one method. Raises UnavailableError if it cannot run on these items.

        If it will predict `only_for` some items, it need not learn anything for other languages than theirs.
        """
        method = METHODS[name](self.fitting, self.context.mix if self.context else None)
        if only_for is not None and self._unlabelled is None:
            method.meets_other_languages = not set(only_for.languages) <= set(self.labelled.languages)
        if not (self._apart and method.can_memorise):
            return self._fit_together(method)
        fits = {tuple(part.labelled.languages): part.fit(name) for part in self._apart}
        if method.meets_other_languages:
            self._fit_together(method)
        method.keep_apart(fits)
        return method

    def _fit_together(self, method: CalibrationMethod) -> CalibrationMethod:
        method.check(self.labelled)
        if method.slow and self.context:
            method.require_side_files(self.context.data)
            self.context.allow_slow_work()
        with one_blas_thread("scipy"):  # L-BFGS alternates between SciPy's BLAS and NumPy's
            method.fit(self.labelled, self.select)
        if self._unlabelled is not None:
            method.adapt(self._unlabelled)
        return method

    def _predict(self, name: str, test: Trajectories) -> Prediction | UnavailableError:
        try:
            return self.fit(name, only_for=test).apply(test)
        except UnavailableError as error:
            return error.with_traceback(None)

    def predictions(
        self, names: list[str], test: Trajectories
    ) -> Iterator[tuple[str, Prediction | UnavailableError]]:
        """Return each method's predictions for these items, or why it has none."""
        shares_work = len(self.labelled) >= THREADS_FROM
        with (
            one_blas_thread("numpy", "scipy") if shares_work else nullcontext(),
            ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool,
        ):
            begun = {
                name: pool.submit(self._predict, name, test)
                for name in reversed(names)  # the longest first
                if shares_work and METHODS[name].is_thread_safe(test)
            }
            for name in names:
                yield name, begun[name].result() if name in begun else self._predict(name, test)


@dataclass(slots=True)
class CrossFit:
    """Each method's predictions for the items that were held out: all, except under a single split."""

    fitting: Fitting
    data: Trajectories
    predictions: dict[str, Prediction] = field(default_factory=dict)
    unavailable: dict[str, UnavailableError] = field(default_factory=dict)
    choices: list[dict[str, Choice]] = field(default_factory=list)  # per fold

    def outcomes(self, method: str) -> Outcomes:
        """Return a method's confidences, and whether its answers are right."""
        prediction = self.predictions[method]
        return prediction.confidence, prediction.correct(self.data)

    def only(self, part: Trajectories) -> "CrossFit":
        """Return the same fits, scored on those of their items that are in `part`."""
        keep = np.isin(self.data.row, part.row)
        if keep.all():
            return self
        kept = {name: prediction.take(keep) for name, prediction in self.predictions.items()}
        return replace(self, data=self.data.take(keep), predictions=kept)


def applicable(data: Trajectories) -> list[str]:
    """Return the methods that belong in this run's comparison, from simple to complex."""
    return [name for name, method in every_method().items() if method.applies_to(data)]


def _key(name: str, data: Trajectories, fitting: Fitting, context: FitContext) -> str:
    """Return the key under which a method's held-out predictions are stored."""
    subjects = [data.subject.tolist()] if METHODS[name].needs_subject else []
    return context.key("method", data, fitting, name, METHODS[name].version, *subjects)


def cross_fit(
    data: Trajectories,
    fitting: Fitting,
    context: FitContext | None = None,
    methods: Iterable[str] | None = None,
    listener: Listener | None = None,
) -> CrossFit:
    """Predict each held-out fold of questions from the other folds, in all languages at once."""
    names, listener = applicable(data) if methods is None else list(methods), listener or Listener()
    masks = list(splits(data, fitting.folds, fitting.seed))
    scored = np.any(masks, axis=0)
    result = CrossFit(fitting, data if scored.all() else data.take(scored))
    keys = {name: _key(name, data, fitting, context) for name in names if context and METHODS[name].cacheable}
    cached = context.results.get(list(keys.values())) if context else {}
    done = {name: Prediction(**cached[key]) for name, key in keys.items() if key in cached}
    fresh = {
        n: Prediction(np.zeros(len(data)), np.zeros(len(data), np.int16)) for n in names if n not in done
    }
    for fold, held_out in enumerate(masks):
        training, test = Training(data.take(~held_out), fitting, context), data.take(held_out)
        if data.layers > 1:
            result.choices.append(training.choices())
        for step, (name, found) in enumerate(training.predictions(list(fresh), test), 1):
            if isinstance(found, UnavailableError):
                result.unavailable[name] = found
                del fresh[name]
            else:
                fresh[name].confidence[held_out], fresh[name].answer[held_out] = (
                    found.confidence,
                    found.answer,
                )
            listener.progress(fold * len(names) + step, len(masks) * len(names))
    listener.progress(len(masks) * len(names), len(masks) * len(names))
    fresh = {name: prediction.take(scored) for name, prediction in fresh.items()}
    worth_keeping = [
        name for name in keys if name in fresh and (METHODS[name].slow or len(data) >= CACHE_FROM)
    ]
    if context and worth_keeping:
        context.results.put({keys[name]: asdict(fresh[name]) for name in worth_keeping})
    result.predictions = {name: (done | fresh)[name] for name in names if name not in result.unavailable}
    return result


def fit_elsewhere(
    there: FitContext,
    here: FitContext,
    scored: Trajectories,
    fitting: Fitting,
    listener: Listener | None = None,
) -> CrossFit:
    """Fit every method on all of one run, and predict the `scored` items of another."""
    listener, result = listener or Listener(), CrossFit(fitting, scored)
    training, names = Training(there.data, fitting, there), applicable(there.data)
    new_languages = [code for code in scored.languages if code not in there.data.languages]

    def predict(name: str) -> Prediction:
        key = here.key("elsewhere", scored, fitting, there.data.fingerprint, name, METHODS[name].version)
        if stored := here.results.get([key]).get(key):
            return Prediction(**stored)
        if METHODS[name].slow:
            METHODS[name](fitting).require_side_files(scored)
        method = training.fit(name)
        method.mixer = here.mix
        method.check(scored)
        if new_languages:
            method.adapt(scored.only(new_languages).blind())
        prediction = method.apply(scored)
        if method.slow:
            here.results.put({key: asdict(prediction)})
        return prediction

    for done, name in enumerate(names, 1):
        try:
            result.predictions[name] = predict(name)
        except UnavailableError as error:
            result.unavailable[name] = error.with_traceback(None)
        listener.progress(done, len(names))
    return result
