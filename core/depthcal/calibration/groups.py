"""Find the items that are one question: its translations and its repeats.

Folds, resamples and binomial counts go by these groups. Joining two different questions only costs a little
precision, while parting one question lets a method be tested on what it was taught. So every sign counts.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from depthcal.records.hashing import fingerprint
from depthcal.records.measurements import Choices, Measurements, ShortAnswers
from depthcal.records.trajectories import Grouping

_COINCIDENCE = 1e-6  # two languages' gold answers are the same by design if chance would do it this rarely
_MOST_REPEATS = (
    20  # more items than this, if they are also a fifth of the run, share a phrase and no question
)
_COMPARED_NUMBERS, _TELLING_NUMBERS = 16, 8  # equal rows show a repeat if so many of their numbers differ
_WORD = re.compile(r"[^\W\d_]+|\d+")


Rows = Mapping[str, NDArray]  # each language's rows


def _chance_agreement(gold: NDArray) -> float:
    """Return how often two gold answers that are drawn at random from these are the same."""
    return float(((np.unique(gold, return_counts=True)[1] / len(gold)) ** 2).sum())


def is_no_coincidence(gold: NDArray) -> bool:
    """Return whether another list of questions would hardly have these gold answers, in order, by chance."""
    return bool(gold.min() >= 0) and _chance_agreement(gold) ** len(gold) < _COINCIDENCE


def _ids_without_language(items: Measurements, by_language: Rows) -> NDArray:
    """Return each id without the words that all ids of its language have, such as the `de` of `de-17`."""
    stems = np.empty(len(items), dtype=object)
    for rows in by_language.values():
        words = [_WORD.findall(item) for item in items.item[rows]]
        common = {word for word in words[0] if not word.isdecimal() and all(word in each for each in words)}
        stems[rows] = [" ".join(word for word in each if word not in common) or None for each in words]
    return stems


def _natural_order(ids: NDArray) -> NDArray:
    """Return the order in which 9 comes before 10."""
    return np.argsort(
        [re.sub(r"\d+", lambda digits: digits[0].zfill(20), item) for item in ids], kind="stable"
    )


def _places_in_equal_golds(items: Choices, by_language: Rows) -> NDArray:
    """Return a key that is equal for items at one place in languages with the same gold answers in order."""
    keys = np.full(len(items), None, dtype=object)
    sequences: dict[bytes, int] = {}
    for rows in by_language.values():
        ordered = rows[_natural_order(items.item[rows])]
        gold = items.gold[ordered]
        if is_no_coincidence(gold):
            number = sequences.setdefault(gold.tobytes(), len(sequences))
            keys[ordered] = [f"{number} {place}" for place in range(len(gold))]
    return keys


def _equal_numbers(items: Measurements) -> NDArray:
    """Return a key that is equal where the model gave the very same numbers, as it does for a repeat."""
    if isinstance(items, Choices):
        numbers = items.logprobs
    else:
        numbers = items.logprob if isinstance(items, ShortAnswers) else items.confidence
    last = numbers.reshape(len(items), -1)[:, -_COMPARED_NUMBERS:]
    in_order = np.sort(last, axis=1)
    telling = (in_order[:, 1:] != in_order[:, :-1]).sum(axis=1) + 1 >= _TELLING_NUMBERS
    keys = pd.util.hash_pandas_object(pd.DataFrame(last), index=False).to_numpy(dtype=object)
    keys[~telling] = None
    return keys


def _signs(items: Measurements, by_language: Rows) -> Iterator[NDArray]:
    """Yield arrays of keys. Items with an equal key are one question, and None says nothing."""
    yield from items.text_keys
    if not items.text_keys:
        yield _equal_numbers(items)
    ids_pair_the_languages = len(set(items.item)) <= max(map(len, by_language.values()))
    if not ids_pair_the_languages:
        yield _ids_without_language(items, by_language)
        if isinstance(items, Choices):
            yield _places_in_equal_golds(items, by_language)


def _components(count: int, first: NDArray, second: NDArray) -> NDArray:
    """Number the sets that links between `first` and `second` make of `count` things, in their order."""
    return connected_components(
        coo_array((np.ones(len(first)), (first, second)), shape=(count, count)), directed=False
    )[1]


def _paired_languages(items: Measurements, by_language: Rows, group: NDArray) -> tuple[tuple[str, ...], ...]:
    """Return the sets of languages in which it is known which questions are translations of each other."""
    gold = items.gold if isinstance(items, Choices) else np.zeros(len(items))
    golds = np.full((len(by_language), group.max() + 1), np.nan)
    for own, rows in zip(golds, by_language.values(), strict=True):
        own[group[rows]] = gold[rows]
    has = ~np.isnan(golds)
    by_chance = _chance_agreement(gold)

    def are_paired(first: int, second: int) -> bool:
        """Return whether they share most questions, with gold answers that agree far more than by chance."""
        shared = (has[first] & has[second]).sum()
        covers = shared >= min(has[first].sum(), has[second].sum()) / 2
        return covers and (golds[first] == golds[second]).sum() >= shared * (1 + by_chance) / 2

    links = np.array([pair for pair in combinations(range(len(golds)), 2) if are_paired(*pair)], int).reshape(
        -1, 2
    )
    sets, codes = _components(len(golds), *links.T), np.array(list(by_language), dtype=object)
    return tuple(tuple(codes[sets == number]) for number in range(sets.max() + 1))


def find(items: Measurements) -> tuple[NDArray, Grouping]:
    """Return each item's group number, and how the groups differ from those that the ids alone make."""
    ids = pd.factorize(items.item, sort=True)[0]
    by_language = pd.Series(items.language).groupby(items.language, sort=False).indices
    first, second = [], []
    for keys in _signs(items, by_language):
        numbers = pd.factorize(keys)[0]
        rows = np.flatnonzero(numbers >= 0)
        _, example, number, count = np.unique(
            numbers[rows], return_index=True, return_inverse=True, return_counts=True
        )
        is_a_question = count[number] <= max(_MOST_REPEATS, len(items) / 5)
        first.append(ids[rows][is_a_question])
        second.append(ids[rows][example[number]][is_a_question])
    group = _components(ids.max() + 1, np.concatenate(first), np.concatenate(second))[ids]
    joined = "" if np.array_equal(group, ids) else fingerprint(group.tolist())
    paired = () if items.ids_are_published else _paired_languages(items, by_language, group)
    return group, Grouping(joined, paired if len(paired) > 1 else ())
