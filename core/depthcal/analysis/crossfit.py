"""Held-out predictions: nothing is scored on a question that it was fitted or selected on."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial

import numpy as np

from depthcal.analysis.workbench import Workbench
from depthcal.errors import InputError, setting
from depthcal.methods import METHODS, Method, Prediction, UnavailableError, selection
from depthcal.methods.base import Choice, Selector
from depthcal.methods.registry import every_method
from depthcal.records.folds import splits
from depthcal.records.listeners import Listener
from depthcal.records.trajectories import Outcomes, Trajectories
from depthcal.records.views import Fitting

CACHE_FROM = 20_000  # items; below this, all but the slow methods are quicker to fit than to read


class Training:
    """The items that methods are fitted on. Layers are selected once, however many methods ask."""

    def __init__(self, data: Trajectories, fitting: Fitting, bench: Workbench | None = None) -> None:
        self.fitting, self.bench = fitting, bench
        self.labelled = data.only(fitting.fit_on)
        if not len(self.labelled):
            raise InputError(
                f"There are too few questions in {', '.join(fitting.fit_on)} to fit on. Measure more, or "
                f"change {setting('fit_on')}."
            )
        others = [code for code in data.languages if code not in self.labelled.slices]
        self._unlabelled = data.only(others).blind() if others else None
        self.select: Selector = cache(partial(selection.select, self.labelled))

    def fit(self, name: str) -> Method:
        """One method, fitted. Raises UnavailableError if it cannot run on these items."""
        method = METHODS[name](self.fitting, self.bench.mix if self.bench else None)
        method.check(self.labelled)
        if method.slow and self.bench:
            method.require_side_files(self.bench.data)
            self.bench.allow_slow_work()
        method.fit(self.labelled, self.select)
        if self._unlabelled is not None:
            method.adapt(self._unlabelled)
        return method


@dataclass(slots=True)
class CrossFit:
    """Each method's predictions for the items that were held out: all, except under a single split."""

    fitting: Fitting
    data: Trajectories
    predictions: dict[str, Prediction] = field(default_factory=dict)
    unavailable: dict[str, UnavailableError] = field(default_factory=dict)
    choices: list[dict[str, Choice]] = field(default_factory=list)  # per fold

    def outcomes(self, method: str) -> Outcomes:
        """A method's confidences, and whether its answers are right."""
        prediction = self.predictions[method]
        return prediction.confidence, prediction.correct(self.data)

    def only(self, part: Trajectories) -> "CrossFit":
        """The same fits, scored on those of their items that are in `part`."""
        keep = np.isin(self.data.row, part.row)
        if keep.all():
            return self
        kept = {name: prediction.take(keep) for name, prediction in self.predictions.items()}
        return replace(self, data=self.data.take(keep), predictions=kept)


def applicable(data: Trajectories) -> list[str]:
    """The methods that belong in this run's comparison, from simple to complex."""
    return [name for name, method in every_method().items() if method.applies_to(data)]


def cross_fit(
    data: Trajectories,
    fitting: Fitting,
    bench: Workbench | None = None,
    methods: Iterable[str] | None = None,
    listener: Listener | None = None,
) -> CrossFit:
    """Predict each held-out fold of questions from the other folds, in all languages at once."""
    names, listener = applicable(data) if methods is None else list(methods), listener or Listener()
    masks = list(splits(data, fitting.folds, fitting.seed))
    scored = np.any(masks, axis=0)
    result = CrossFit(fitting, data if scored.all() else data.take(scored))
    keys = (
        {
            name: bench.key("method", data, fitting, name, METHODS[name].version)
            for name in names
            if METHODS[name].cacheable
        }
        if bench
        else {}
    )
    cached = bench.results.recall(list(keys.values())) if bench else {}
    done = {name: Prediction(**cached[key]) for name, key in keys.items() if key in cached}
    fresh = {
        n: Prediction(np.zeros(len(data)), np.zeros(len(data), np.int16)) for n in names if n not in done
    }
    for fold, held_out in enumerate(masks):
        training, test = Training(data.take(~held_out), fitting, bench), data.take(held_out)
        if data.layers > 1:
            result.choices.append(training.select(fitting))
        for step, name in enumerate(names, 1):
            if name in fresh:
                try:
                    prediction = training.fit(name).apply(test)
                    fresh[name].confidence[held_out] = prediction.confidence
                    fresh[name].answer[held_out] = prediction.answer
                except UnavailableError as error:
                    result.unavailable[name] = error.with_traceback(None)
                    del fresh[name]
            listener.progress(fold * len(names) + step, len(masks) * len(names))
    fresh = {name: prediction.take(scored) for name, prediction in fresh.items()}
    worth_keeping = [
        name for name in keys if name in fresh and (METHODS[name].slow or len(data) >= CACHE_FROM)
    ]
    if bench and worth_keeping:
        bench.results.remember({keys[name]: asdict(fresh[name]) for name in worth_keeping})
    result.predictions = {name: (done | fresh)[name] for name in names if name not in result.unavailable}
    return result
