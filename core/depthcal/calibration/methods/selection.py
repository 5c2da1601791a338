"""Selection of the best layer and the good layers, by the paper's rule or the guarded one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.methods.base import ANY, Choice, keeps_answer, kept_confidence
from depthcal.calibration.metrics import Resampler, bin_index, item_losses
from depthcal.calibration.metrics.formulas import auroc_influence
from depthcal.records.settings import Fitting
from depthcal.records.trajectories import Trajectories

N_BINS = 10
ACCURACY_SLACK = 0.02  # how much less accurate than the final layer an admitted one may be
LEVEL = 0.05


@dataclass(frozen=True, slots=True)
class LayerScores:
    """The scores on which layers are selected. Arrays are (resamples, layers) unless noted."""

    ece: NDArray
    loss: NDArray
    accuracy: NDArray  # of the layer's own answers
    chance: float
    n: int  # questions: translations and repeats of one are not independent trials
    discriminates: NDArray  # (layers,) whether confidence is significantly higher for right answers


def beats_chance(accuracy: NDArray, n: int, chance: float, level: float) -> NDArray:
    """Return whether accuracy beats chance, by the exact binomial test. At chance 0, any success passes."""
    from scipy.special import bdtrc  # on use, since a calibrator loads with NumPy alone

    return bdtrc(np.rint(accuracy * n) - 1, n, chance) <= level


def chance_level(data: Trajectories) -> float:
    """Return the accuracy of guessing, or 0 if there are no options."""
    return float((1 / data.n_options).mean()) if data.has_options else 0.0


def ranking_layers(data: Trajectories) -> NDArray:
    """Return a (layers,) mask of those whose confidence in a shared answer separates right from wrong.

    The test is made within languages. Where few answers are right, a layer that is always near 0 has a
    low ECE and a low loss, but is useless. Layers that give their own answers all pass here, and are
    tested by `beats_chance` instead.
    """
    from scipy.special import ndtri

    if not data.same_answer:
        return np.ones(data.layers, dtype=bool)
    lead, variance = np.zeros(data.layers), 0.0
    for _, part in data.take(data.without_repeats).by_language():
        right = part.correct[:, -1]
        if pairs := right.sum() * (~right).sum():  # van Elteren's test: Mann-Whitney's, language by language
            areas = np.array([auroc_influence(layer, right)[0] for layer in part.confidence.T])
            lead += (areas - 0.5) * pairs / (len(part) + 1)
            variance += pairs / (12 * (len(part) + 1))
    return lead > ndtri(1 - LEVEL / data.layers) * np.sqrt(variance)


def layer_scores(data: Trajectories, weights: NDArray, *, keep: bool = False) -> LayerScores:
    """Return one language's scores under (resamples, items) weights."""
    from scipy.sparse import csr_array

    confidence = kept_confidence(data) if keep else data.confidence
    correct = data.correct[:, -1:] if keep else data.correct
    gap = confidence - correct
    cells = bin_index(confidence, N_BINS) + N_BINS * np.arange(data.layers)
    starts = np.arange(0, gap.size + 1, data.layers)
    binned = csr_array((gap.ravel(), cells.ravel(), starts), shape=(len(data), N_BINS * data.layers))
    ece = np.abs(weights @ binned).reshape(len(weights), data.layers, N_BINS).sum(axis=2)
    accuracy = weights @ data.correct.astype(float)
    loss = weights @ item_losses(confidence, correct)
    return LayerScores(ece, loss, accuracy, chance_level(data), data.n_questions, ranking_layers(data))


def _by_scope(
    data: Trajectories, fitting: Fitting, resampler: Resampler | None = None
) -> dict[str, LayerScores]:
    """Return the scores' unweighted mean under ANY, and each language's if the scope is "language"."""
    by_language = {}
    for code, part in data.by_language():
        even = np.full((1, len(part)), 1 / len(part))
        weights = resampler.weights(data.slices[code]) if resampler else even
        by_language[code] = layer_scores(part, weights, keep=keeps_answer(data, fitting))
    all_scores = list(by_language.values())
    overall = LayerScores(
        np.mean([scores.ece for scores in all_scores], axis=0),
        np.mean([scores.loss for scores in all_scores], axis=0),
        np.mean([scores.accuracy for scores in all_scores], axis=0),
        float(np.mean([scores.chance for scores in all_scores])),
        data.n_questions,
        ranking_layers(data),
    )
    return (by_language if fitting.scope == "language" else {}) | {ANY: overall}


def _informative(scores: LayerScores) -> NDArray:
    """Return a (resamples, layers) mask of the layers that beat chance, Bonferroni-corrected."""
    return beats_chance(scores.accuracy, scores.n, scores.chance, LEVEL / scores.ece.shape[1])


def _apply_rule(scores: LayerScores, fitting: Fitting, *, keep: bool) -> tuple[NDArray, NDArray]:
    """Return each resample's best layer, and a (resamples, layers) mask of its good layers."""
    admitted = np.ones(scores.ece.shape, dtype=bool)
    if fitting.rule == "guarded":
        # A layer that only guesses, and says so, has an ECE near 0. These conditions keep it out.
        admitted = scores.loss <= scores.loss[:, -1:] + 1e-12
        admitted[:, :-1] &= scores.discriminates[:-1]
        if not keep:
            admitted &= scores.accuracy >= scores.accuracy[:, -1:] - ACCURACY_SLACK - 1e-12
            admitted &= _informative(scores)
    ece = np.where(admitted, scores.ece, np.inf)
    best = ece.shape[1] - 1 - ece[:, ::-1].argmin(axis=1)  # the deepest of a tie; the last if none
    return best, ece < scores.ece[:, -1:]


def select(data: Trajectories, fitting: Fitting) -> dict[str, Choice]:
    """Return the best and the good layers: under `ANY`, and per language if the scope is "language"."""
    choices = {}
    for code, scores in _by_scope(data, fitting).items():
        [best], [good] = _apply_rule(scores, fitting, keep=keeps_answer(data, fitting))
        skill = scores.accuracy[0] - scores.chance
        guesses = not _informative(scores)[0, best] or skill[best] < skill[-1] / 4
        choices[code] = Choice(
            best=int(best),
            good=tuple(np.flatnonzero(good).tolist()),
            accuracy=float(scores.accuracy[0, best]),
            near_chance=bool(guesses and best < data.layers - 1) and not data.same_answer,
        )
    return choices


def stability(data: Trajectories, fitting: Fitting, n_resamples: int = 200) -> dict[str, NDArray]:
    """Return the (layers,) share of resamples in which each layer is the best, keyed as in `select`."""
    resampler = Resampler(data.question, n_resamples=n_resamples, seed=fitting.seed)
    keep = keeps_answer(data, fitting)
    return {
        code: np.bincount(_apply_rule(scores, fitting, keep=keep)[0], minlength=data.layers) / n_resamples
        for code, scores in _by_scope(data, fitting, resampler).items()
    }
