"""A classifier's classes: the columns that are named after them, and the labels that name them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.files import cells, letters
from depthcal.files.columns import FileColumn, SampleCells, squeezed
from depthcal.files.tables import Table
from depthcal.questions import golds
from depthcal.records.errors import InputError, setting

SCORE_WORDS = "p|probs?|probas?|probability|logprobs?|logp|lp|loglikelihood|ll|logits?|score"
_AFFIX_WORD = rf"(?:{SCORE_WORDS}|log|pred|predicted|conf|confidence|softmax|y|of|class|label|option|choice)"
_AFFIXES = re.compile(
    rf"((?:{_AFFIX_WORD}(?:[_ .:=(\[]+|-|(?=\d|(?-i:[A-Z][a-z]))))*)(.+?)((?:[_ .-]+{_AFFIX_WORD})*[)\]]?)",
    re.IGNORECASE,
)
_SAYS_SCORE = re.compile("^p$|^l[lp]$|prob|log|score|conf|softmax")
_POLARITY = {"positive": True, "pos": True, "+1": True, "negative": False, "neg": False, "-1": False}
_STRAY = 0.05  # the share of rows that may be typos


def label_key(label: str) -> str:
    """Return what the spellings of one label share: "3", "3.0" and "LABEL_3", or "(B)" and "b"."""
    text = cells.folded(label.replace("_", " "))
    text = re.sub(r"^(?:label|class) ?(?=\d+$)|(?<=\d)[.,]0$", "", text)
    return letter[1] if (letter := re.fullmatch(r"\(?(\w)\)", text)) else text


def _split_name(column: str) -> tuple[tuple[str, str], str]:
    """Return the words around a class in a column's name, and the class: (("prob", ""), "cat")."""
    if not (match := _AFFIXES.fullmatch(column)):
        return ("", ""), column
    name = match[2] + (match[3] if not match[1] and match[3] in ")]" else "")
    return (squeezed(match[1]), squeezed(match[3])), name


def names(columns: Sequence[FileColumn]) -> list[str]:
    """Return the classes that these columns of scores are named after."""
    whole = [column.keys[-1] if column.keys else column.name for column in columns]
    marked = [re.fullmatch(r"(.*?)(\d+|[A-Za-z])", name) for name in whole]  # scoreA, or x_1
    if len(whole) > 1 and all(marked) and len({match[1] for match in marked if match}) == 1:
        marks = [match[2] for match in marked if match]
        if letters.are_in_order(sorted(marks, key=lambda mark: (len(mark), mark))):
            return marks
    affixes, inner = zip(*map(_split_name, whole), strict=True)
    if len(set(affixes)) == 1:
        return list(inner)
    # Some class holds a word such as "label" or "score", so only what all names share is taken off.
    words = [re.split(r"(?<=[_ .(])", name) for name in whole]
    shared = next((n for n, same in enumerate(zip(*words, strict=False)) if len(set(same)) > 1), 0)
    return ["".join(parts[shared:]) for parts in words]


def _sum_to_one(columns: Sequence[NDArray]) -> bool:
    """Return whether most rows of these columns sum to about 1, or to about 100."""
    totals = np.nansum(columns, axis=0)
    return max(np.isclose(totals, whole, rtol=0.03).mean() for whole in (1, 100)) > 0.5


def _class_scores(family: dict[FileColumn, NDArray], affixes: str, labels: set[str]) -> list[FileColumn]:
    """Return those of some columns of numbers that hold the classes' scores. They share their `affixes`."""
    columns = list(family)
    named = [c for c, name in zip(columns, names(columns), strict=True) if label_key(name) in labels]
    are_indices = all(golds.is_label(label, len(columns)) or polarity(label) is not None for label in labels)
    is_positive = len(columns) == 1 and "prob" in affixes  # a sorted file may start with the other class
    if not (named or are_indices or is_positive) or np.isnan([*family.values()]).all():
        return []
    if affixes:
        are_scores = _SAYS_SCORE.search(affixes) and (named or "log" in affixes or len(columns) == 1)
        return columns if are_scores or (len(columns) > 1 and _sum_to_one([*family.values()])) else []
    # Bare names stand among ids and features.
    shares = [c for c in columns if c in named or (np.nanmax(family[c]) <= 1 and (family[c] % 1 > 0).any())]
    for chosen in (shares, named):
        if len(chosen) > 1 and (named == columns or _sum_to_one([family[c] for c in chosen])):
            return chosen
    return []


def score_columns(
    columns: Sequence[FileColumn], labels: Sequence[str], sample: SampleCells
) -> list[FileColumn]:
    """Return the columns of numbers that are named after the classes, such as prob_cat and prob_dog.

    `labels` are the sample's gold labels. They need not show every class, so columns that are named alike
    are taken together. Classes that are numbers or letters are put in order.
    """
    families: dict[tuple[str, str], dict[FileColumn, NDArray]] = defaultdict(dict)
    for column in columns:
        prefix, suffix = _split_name(column.name)[0]
        values = np.array([cells.score(text) for text in sample(column)])
        # A class whose scores cannot be read stays, since the others must not share its probability.
        is_scores = _SAYS_SCORE.search(prefix or suffix) or not np.isnan(values).all()
        if column.name and column.shape == "plain" and not column.keys and is_scores:
            families[prefix, "" if prefix else suffix][column] = values
    keys = set(map(label_key, labels)) - {""}
    found = (_class_scores(family, "".join(affixes), keys) for affixes, family in families.items())
    best = max(found, key=len, default=[])
    name_of = dict(zip(best, names(best), strict=True)) if best else {}
    if all(re.fullmatch(r"-?\d+", name) for name in name_of.values()):
        return sorted(best, key=lambda column: int(name_of[column]))
    are_letters = all(len(name) == 1 for name in name_of.values())
    return sorted(best, key=lambda column: name_of[column].casefold()) if are_letters else best


def gold_indices(labels: Iterable[str], classes: Sequence[str]) -> list[int | None] | None:
    """Return each label's class, or None if the labels do not name the classes but number or letter them."""
    labels = list(labels)
    keys = _common_keys(labels, classes)
    index_of = {keys[name]: index for index, name in enumerate(classes)}
    indices = [index_of.get(keys[label]) for label in labels]
    unknown = [label for label, index in zip(labels, indices, strict=True) if label and index is None]
    if len(index_of) < len(classes) or any(golds.is_label(label, len(classes)) for label in set(unknown)):
        return None
    return indices


def _common_keys(first: Iterable[str], second: Iterable[str]) -> dict[str, str]:
    """Return a key for each label of two columns. True, yes and 1 share one if all labels are like that."""
    keys = {label: label_key(label) for label in {*first, *second}}
    truths = {label: polarity(key) for label, key in keys.items() if label}
    if None in truths.values() or {"0", "-1"} <= set(keys.values()):
        return keys
    return keys | {label: str(int(bool(truth))) for label, truth in truths.items()}


def polarity(key: str) -> bool | None:
    """Return whether a label stands for the positive class or the negative one, or None for neither."""
    return _POLARITY.get(key, cells.truth(key))


def keyed_labels(table: Table) -> tuple[pd.Series, pd.Series]:
    """Return the keys of each row's gold and predicted label. A label that is missing has the key ""."""
    gold = table.cells["answer"]
    predicted = table.cells.get("prediction", pd.Series("", gold.index))
    keys = _common_keys(gold.unique(), predicted.unique())
    return gold.map(keys), predicted.map(keys)


def _style(keys: pd.Series) -> str:
    """Return how most labels are written: as numbers, letters or words."""
    styles = {"numbers": r"-?\d+", "letters": "[a-z]"}
    return next(
        (name for name, pattern in styles.items() if keys.str.fullmatch(pattern).mean() > 0.5), "words"
    )


def _overlap(first: str, second: str) -> bool:
    """Return whether the words of one text stand in the other."""
    shorter, longer = sorted(
        (" ".join(["", *re.findall(r"\w+", text), ""]) for text in (first, second)), key=len
    )
    return shorter in longer


def verdicts(table: Table) -> pd.Series:
    """Return whether each prediction is the gold label, or None where either is missing."""
    gold, predicted = keyed_labels(table)
    are_given = (gold != "") & (predicted != "")
    both = f"{table.headers['answer']!r} and {table.headers['prediction']!r} of {table.name}"
    way_out = f"Add a column 'correct', or name other columns with {setting('columns')}."
    unknown = are_given & ~predicted.isin(gold)  # predictions that are never right
    if _style(gold[are_given]) != _style(predicted[are_given]) or unknown.sum() >= max(are_given.sum(), 10):
        raise InputError(f"{both} do not use the same labels. {way_out}")
    if sum(map(_overlap, gold[unknown], predicted[unknown])) > _STRAY * len(gold):
        raise InputError(f"{both} hold free text, in which a right answer need not equal the gold. {way_out}")
    return (gold == predicted).where(are_given, None)
