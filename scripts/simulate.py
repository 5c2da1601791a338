"""How often the verdicts are wrong on simulated runs whose truth is known: python scripts/simulate.py

Each simulation takes a seed, and returns whether that trial went wrong. docs/methods.md gives the rates, and
tests/analysis/test_false_alarms.py runs a few trials of each.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, ndtr, ndtri

from depthcal.analysis import abstention, claims, gaps, scores
from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import cross_fit
from depthcal.analysis.verdict import judge
from depthcal.calibration import lenses, metrics
from depthcal.records.folds import splits
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.settings import Fitting, View
from depthcal.records.trajectories import Trajectories

LANGUAGES = ("en", "de", "es", "fr", "it")
UNEVEN = {"en": 0.99, "de": 0.95, "id": 0.9, "hi": 0.75, "sw": 0.6}  # accuracies
COMPARED = ("base-rate", "final", "temperature-per-language", "debiased", "best-layer", "stack")


def _texts(values: object) -> NDArray:
    return np.array([str(value) for value in np.asarray(values)], dtype=object)


def _layers_help(items: Choices, methods: tuple[str, ...] = COMPARED) -> bool:
    fits = cross_fit(lenses.read(items, View()), Fitting(), methods=methods)
    return judge(Comparison(fits)).layers_help == "yes"


def _noise(rng: np.random.Generator, questions: int = 40, layers: int = 24) -> Choices:
    """Return five near copies of each question under ids of their own. No layer knows anything."""
    logits = np.tile(rng.normal(size=(questions, layers, 4)), (5, 1, 1))
    logits += 0.1 * rng.normal(size=logits.shape)
    return Choices(
        layer_numbers=tuple(range(1, layers + 1)),
        language=_texts(["en"] * len(logits)),
        item=_texts(range(len(logits))),
        subject=_texts([""] * len(logits)),
        gold=np.tile(rng.integers(4, size=questions), 5),
        n_options=np.full(len(logits), 4),
        logprobs=log_softmax(logits, axis=-1).astype(np.float32),
    )


def repeats(seed: int) -> bool:
    """The layers "help" on noise, when each question is asked five times under new ids."""
    return _layers_help(
        replace(_noise(np.random.default_rng(seed)), text_keys=(_texts(np.arange(200) % 40),))
    )


def translations(ids: str, seed: int) -> bool:
    """The layers "help" on noise, in five translations whose ids are "prefixed", "numbered" or "random"."""
    rng = np.random.default_rng(seed)
    language = _texts(np.repeat(LANGUAGES, 40))
    item = {
        "prefixed": [f"{code}-{row % 40}" for row, code in enumerate(language)],
        "numbered": range(200),
        "random": rng.permutation(200),
    }[ids]
    return _layers_help(replace(_noise(rng), language=language, item=_texts(item)))


class _States:
    """Side files that hold only hidden states."""

    def __init__(self, states: NDArray) -> None:
        self._states = states

    def has_states(self, rows: NDArray) -> bool:
        return True

    has_attention = has_states

    def states(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        return self._states[rows][:, list(layers)]

    attention = states


def labels_for_depth(seed: int) -> bool:
    """The layers "help", when every layer's state tells the class, and the model's own head does not."""
    rng = np.random.default_rng(seed)
    items = _noise(rng, questions=40, layers=3)
    gold = rng.integers(4, size=len(items))
    state = 3 * np.eye(4, 16)[gold] + rng.normal(size=(len(items), 16))
    states = state[:, None] + 0.1 * rng.normal(size=(len(items), 3, 16))
    items = replace(items, gold=gold, side_files=_States(states))
    return _layers_help(items, (*COMPARED[:4], "last-layer-head", "head"))


def broken_threshold(seed: int) -> bool:
    """A threshold is certified at 20% error, though the error is 21% at any confidence. Questions repeat."""
    rng = np.random.default_rng(seed)
    confidence, correct = np.tile(rng.random(200), 5), np.tile(rng.random(200) > 0.21, 5)
    items = StatedConfidences(
        layer_numbers=(1,),
        language=_texts(["en"] * 1000),
        item=_texts(range(1000)),
        subject=_texts([""] * 1000),
        text_keys=(_texts(np.arange(1000) % 200),),
        confidence=confidence[:, None],
        correct=correct[:, None],
    )
    data = lenses.read(items, View())
    [held_out] = splits(data, 1, seed)
    fit = abstention.fit_half(data.take(~held_out), data.take(held_out), Fitting(), name="final")
    return abstention.certify(fit.evidence(data), 0.2)[0].threshold is not None


def _calibrated(accuracies: Mapping[str, float], seed: int) -> Trajectories:
    """Return a calibrated model with these accuracies, on 100 questions in each language."""
    rng = np.random.default_rng(seed)
    means = np.repeat(list(accuracies.values()), 100)
    confidence = rng.beta(10 * means, 10 * (1 - means))
    items = StatedConfidences(
        layer_numbers=(1,),
        language=_texts(np.repeat(list(accuracies), 100)),
        item=_texts(np.arange(len(means)) % 100),
        subject=_texts([""] * len(means)),
        confidence=confidence[:, None],
        correct=(rng.random(len(means)) < confidence)[:, None],
    )
    return lenses.read(items, View())


def miscalibrated(seed: int) -> bool:
    """A calibrated model is called over- or underconfident in some language."""
    data = _calibrated(UNEVEN, seed)
    found = gaps.language_gap(data, scores.summary(data))
    return bool(found.overconfident or found.underconfident)


def worse_in_low_resource(seed: int) -> bool:
    """A calibrated model's low-resource languages are "worse calibrated", by their higher noise floor."""
    data = _calibrated(UNEVEN, seed)
    tested = claims.assess(data, Comparison(cross_fit(data, Fitting(), methods=["final"])))
    results = {each.claim: each.result for each in tested}
    return results[claims.Claim.LOW_RESOURCE_IS_WORSE] is claims.Result.HOLDS


def accuracies_differ(seed: int) -> bool:
    """The best and the worst of twelve languages differ, though the model is right 70% of the time in all."""
    data = _calibrated(dict.fromkeys((*LANGUAGES, "ar", "hi", "id", "ja", "ko", "sw", "zh"), 0.7), seed)
    return gaps.language_gap(data, scores.summary(data)).accuracies_differ


def auroc_missed(n: int, accuracy: float, area: float, seed: int) -> bool:
    """The 95% interval misses the true AUROC. A sample without both outcomes is drawn again."""
    rng = np.random.default_rng(seed)
    while not 0 < (correct := rng.random(n) < accuracy).sum() < n:
        pass
    confidence = ndtr(rng.normal(size=n) + correct * np.sqrt(2) * ndtri(area))
    low, high = metrics.Resampler(np.arange(n)).scores(slice(None), confidence, correct)["auroc"].interval()
    return not low <= area <= high


SIMULATIONS: dict[str, Callable[[int], bool]] = {
    "repeats": repeats,
    **{
        f"translations with {ids} ids": partial(translations, ids)
        for ids in ("prefixed", "numbered", "random")
    },
    "labels for depth": labels_for_depth,
    "broken threshold": broken_threshold,
    "calibrated in five languages": miscalibrated,
    "calibrated in low-resource languages": worse_in_low_resource,
    "equal accuracies": accuracies_differ,
    "AUROC 0.85 at n = 100 and 95% accuracy": partial(auroc_missed, 100, 0.95, 0.85),
    "AUROC 0.95 at n = 100 and 95% accuracy": partial(auroc_missed, 100, 0.95, 0.95),
    "AUROC 0.75 at n = 400 and 60% accuracy": partial(auroc_missed, 400, 0.6, 0.75),
}


def main() -> None:
    """Print how many trials of each simulation go wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    for name, goes_wrong in SIMULATIONS.items():
        print(f"{name}: {sum(map(goes_wrong, range(trials)))} of {trials}", flush=True)


if __name__ == "__main__":
    main()
