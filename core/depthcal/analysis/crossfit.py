"""Held-out predictions: nothing is scored on a question that it was fitted or selected on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, field
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from depthcal.errors import DepthcalError, InputError
from depthcal.methods import METHODS, Method, Prediction, UnavailableError, selection
from depthcal.methods.base import NEEDS_STATES, Choice, Mixer, Selector
from depthcal.records import Mix, Settings, fingerprint
from depthcal.store import Store
from depthcal.trajectories import Trajectories

CACHE_FROM = 20_000  # items; below this, all but the slow methods are quicker to fit than to read
NEEDS_JOB = "It runs as a job on the saved hidden states. Run `depthcal compare` with these settings."
Progress = Callable[[int, int], None]


class Lab:
    """What methods can draw on beyond the run's arrays: cached results, and the model's head.

    Without a `head`, slow work is only read from the cache and never done.
    """

    def __init__(self, store: Store, data: Trajectories, head: Mixer | None = None) -> None:
        self.store, self.data, self.head = store, data, head
        self._held: dict[str, dict[str, NDArray]] = {}
        self._languages = {code: part for code, part in data.by_language()}  # noqa: C416

    def recall(self, keys: Sequence[str]) -> list[dict[str, NDArray] | None]:
        if new := [key for key in keys if key not in self._held]:
            for key, payload in self.store.results(self.data.info.run, new).items():
                with suppress(SafetensorError):
                    self._held[key] = load(payload)
        return [self._held.get(key) for key in keys]

    def remember(self, results: dict[str, dict[str, NDArray]]) -> None:
        self._held |= results
        payloads = {key: save(arrays) for key, arrays in results.items()}
        with suppress(DepthcalError):  # a read-only store only means computing it again
            self.store.save_results(self.data.info.run, payloads)

    def require_states(self) -> Mixer:
        if self.data.states is None or not self.data.states.complete(self.data.row):
            raise UnavailableError(NEEDS_STATES)
        if self.head is None:
            raise UnavailableError(NEEDS_JOB)
        return self.head

    def mix(self, data: Trajectories, mixes: Sequence[Mix]) -> list[dict[str, NDArray]]:
        """A mix needs no labels, so it is computed once for a whole language and serves any fold."""
        whole = self._languages[data.languages[0]]
        keys = {mix: f"mix/{fingerprint(whole.fingerprint, astuple(mix))}" for mix in mixes}
        held = self.recall(list(keys.values()))
        if missing := [mix for mix, result in zip(keys, held, strict=True) if result is None]:
            try:
                results = self.require_states()(whole, missing)
            except InputError as error:
                raise UnavailableError(f"It needs the model's head. {error}") from error
            self.remember({keys[mix]: result for mix, result in zip(missing, results, strict=True)})
        rows = np.searchsorted(whole.row, data.row)
        return [{name: array[rows] for name, array in self._held[keys[mix]].items()} for mix in mixes]


def question_ranks(data: Trajectories, seed: int) -> NDArray:
    """Each item's place in a seeded order of the questions. Translations share theirs."""
    ids, index = np.unique(data.question, return_index=True)
    order = np.argsort([fingerprint("split", seed, item) for item in data.item[index]])
    return np.argsort(order)[np.searchsorted(ids, data.question)]


def splits(data: Trajectories, settings: Settings) -> Iterator[NDArray]:
    """A mask of the held-out items for each fold. A single split holds out half."""
    ranks = question_ranks(data, settings.seed)
    if ranks.max() < 1:
        raise InputError("Comparing methods needs two or more questions. Measure or import more.")
    folds = min(max(settings.folds, 2), ranks.max() + 1)
    return (ranks % folds == fold for fold in range(1 if settings.folds == 1 else folds))


def selector(train: Trajectories) -> Selector:
    """Layer selection on the fitting data, done once however many methods ask."""
    return cache(partial(selection.select, train))


def fit(
    name: str, train: Trajectories, settings: Settings, lab: Lab | None, select: Selector | None = None
) -> Method:
    method = METHODS[name](settings, lab.mix if lab else None)
    method.check(train)
    if method.slow and lab:
        lab.require_states()
    method.fit(train, select or selector(train))
    return method


@dataclass(slots=True)
class CrossFit:
    settings: Settings
    data: Trajectories  # the items that were held out: all, except under a single split
    predictions: dict[str, Prediction] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    choices: list[dict[str, Choice]] = field(default_factory=list)  # per fold

    def outcomes(self, method: str) -> tuple[NDArray, NDArray]:
        prediction = self.predictions[method]
        return prediction.confidence, prediction.correct(self.data)

    def only(self, part: Trajectories) -> "CrossFit":
        """The same fits, scored on those of their items that are in `part`."""
        keep = np.isin(self.data.row, part.row)
        kept = {name: Prediction(p.confidence[keep], p.answer[keep]) for name, p in self.predictions.items()}
        return CrossFit(self.settings, self.data.take(keep), kept, self.unavailable, self.choices)


def cross_fit(
    data: Trajectories,
    settings: Settings,
    lab: Lab | None = None,
    methods: Iterable[str] = METHODS,
    progress: Progress = lambda done, total: None,
) -> CrossFit:
    """Predict each held-out fold of questions from the other folds, in all languages at once."""
    masks = list(splits(data, settings))
    scored = np.any(masks, axis=0)
    result = CrossFit(settings, data if scored.all() else data.take(scored))
    identity = (data.fingerprint, asdict(data.view), asdict(settings))
    keys = {name: f"method/{fingerprint(identity, name, METHODS[name].version)}" for name in methods}
    cached = lab.recall(list(keys.values())) if lab else [None] * len(keys)
    done = {name: Prediction(**arrays) for name, arrays in zip(keys, cached, strict=True) if arrays}
    fresh = {n: Prediction(np.zeros(len(data)), np.zeros(len(data), np.int16)) for n in keys if n not in done}
    for fold, held_out in enumerate(masks):
        train, test = data.take(~held_out), data.take(held_out)
        select = selector(train)
        if data.layers > 1:
            result.choices.append(select(settings))
        for step, name in enumerate(keys, 1):
            if name in fresh:
                try:
                    prediction = fit(name, train, settings, lab, select).apply(test)
                    fresh[name].confidence[held_out] = prediction.confidence
                    fresh[name].answer[held_out] = prediction.answer
                except UnavailableError as error:
                    result.unavailable[name] = str(error)
                    del fresh[name]
            progress(fold * len(keys) + step, len(masks) * len(keys))
    fresh = {name: Prediction(p.confidence[scored], p.answer[scored]) for name, p in fresh.items()}
    worth_keeping = [name for name in fresh if METHODS[name].slow or len(data) >= CACHE_FROM]
    if lab and worth_keeping:
        lab.remember({keys[name]: asdict(fresh[name]) for name in worth_keeping})
    result.predictions = {name: (done | fresh)[name] for name in keys if name not in result.unavailable}
    return result
