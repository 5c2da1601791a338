"""How questions are split into folds. A question's translations and repeats always share one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from depthcal.records.errors import InputError
from depthcal.records.hashing import fingerprint
from depthcal.records.trajectories import Trajectories


def question_ranks(data: Trajectories, seed: int) -> NDArray:
    """Return each item's place in a seeded order of the questions. Translations share theirs."""
    ids, index = np.unique(data.question, return_index=True)
    order = np.argsort([fingerprint("split", seed, item) for item in data.item[index]])
    return np.argsort(order)[np.searchsorted(ids, data.question)]


def splits(data: Trajectories, folds: int, seed: int) -> Iterator[NDArray]:
    """Yield a mask of the held-out items for each fold. A single split holds out half."""
    ranks = question_ranks(data, seed)
    if ranks.max() < 1:
        raise InputError("Comparing methods needs two or more questions. Measure or import more.")
    parts = min(max(folds, 2), ranks.max() + 1)
    return (ranks % parts == fold for fold in range(1 if folds == 1 else parts))


def sample(data: Trajectories, seed: int, most: int = 2000) -> Trajectories:
    """Return up to so many questions in all their languages, for a study that refits many times."""
    return data if data.n_questions <= most else data.take(question_ranks(data, seed) < most)
