"""Which option is right in each row of a table of option scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from depthcal.files import cells, letters
from depthcal.files.tables import Table
from depthcal.ingest.importers import classes, prediction_layout
from depthcal.ingest.importers.option_scores import OptionScores
from depthcal.questions import golds
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions

_MIN_ROWS_TO_DOUBT = 20  # from this many rows on, 100% accuracy gets a notice
_STRAY = 0.05  # the share of gold labels that may be typos


class Golds(NamedTuple):
    """Each row's right option, and what the options are called."""

    indices: list[int | None]  # None where the gold names no option
    options: list[tuple[str, ...]]  # each row's texts, with "" where they are unknown
    classes: tuple[str, ...]  # the options' names, if all rows share them and the gold is no letter
    notices: list[str]


def _option_texts(table: Table, scores: OptionScores, names: Sequence[str]) -> list[tuple[str, ...]]:
    counts, parts = scores.counts.tolist(), table.parts("options")
    if not parts:
        named = {count: tuple(names or [""] * count)[:count] for count in set(counts)}
        return [named[count] for count in counts]
    rows = table.cells[parts].to_numpy().tolist()
    listed = (row if len(parts) > 1 else cells.as_list(row[0]) or [] for row in rows)
    return [(*texts, *[""] * count)[:count] for texts, count in zip(listed, counts, strict=True)]


def _check_is_gold(
    table: Table, indices: list[int | None], chosen: list[int], options: list[tuple[str, ...]]
) -> list[str]:
    """Refuse a gold that another column contradicts or that looks like the model's own. Return notices."""
    for rival in golds.rivals(table):
        if golds.disagrees(table.first_cells(rival), indices, options):
            raise golds.ambiguous_gold_error(table, rival)
    has_errors = any(gold not in (None, answer) for gold, answer in zip(indices, chosen, strict=True))
    if has_errors or prediction_layout.has_sure_gold(table):
        return []
    because = (
        f"{table.headers['answer']!r} is always the likeliest option, as the model's own answer would be"
    )
    verdicts = prediction_layout.LAYOUT.first_column("correct", table.unused)
    for other in table.unused:
        texts = table.first_cells(other)
        is_verdict = other == verdicts and None not in map(cells.truth, texts)
        if is_verdict and not all(map(cells.truth, texts)):
            raise InputError(
                f"In {table.name}, {because}, and {other.name!r} says that some are wrong. Name the column "
                f"of the right answers with {setting('columns')}."
            )
        if not is_verdict and len(set(texts)) > 1 and golds.disagrees(texts, indices, options):
            raise golds.ambiguous_gold_error(table, other, because)
    if len(indices) < _MIN_ROWS_TO_DOUBT:
        return []
    return [f"Every answer is right: {because}. If so, name the gold with {setting('columns')}."]


def check_no_rival_label(table: Table, options: FileOptions) -> None:
    """Refuse gold and predicted labels if another column could be the gold, and disagrees."""
    ours = list(map(classes.label_key, table.first_cells(table.mapped["answer"][0])))
    for rival in () if "answer" in options.named_columns() else golds.rivals(table):
        theirs = list(map(classes.label_key, table.first_cells(rival)))
        if theirs != ours and set(theirs) & set(ours):
            raise golds.ambiguous_gold_error(table, rival)


def _class_names(table: Table, scores: OptionScores, options: FileOptions) -> Sequence[str]:
    """Return the names that the user or the file gives the options of all rows, if any."""
    if not options.labels:
        return scores.names
    if len(options.labels) != scores.logprobs.shape[1]:
        raise InputError(
            f"{table.name} has {scores.logprobs.shape[1]} scores in a row, and {setting('labels')} names "
            f"{len(options.labels)} classes. Name one for each score, in their order."
        )
    own, given = ([classes.label_key(name) for name in names] for names in (scores.names, options.labels))
    return scores.names if set(own) == set(given) else options.labels


def _check_classes_are_known(table: Table, answers: list[str], indices: list[int | None]) -> None:
    """Refuse gold labels of which many have no score, since the remaining rows would be a biased sample."""
    unknown = [a for a, index in zip(answers, indices, strict=True) if index is None and len(a) > 1]
    if len(unknown) > max(_STRAY * len(answers), 1):
        raise InputError(
            f"{len(unknown)} rows of {table.name} have a right answer, such as {unknown[0][:40]!r}, that has "
            f"no score in {table.headers['probabilities']}. Name the classes in the order of their scores "
            f"with {setting('labels')}, or name other columns with {setting('columns')}."
        )


def _check_order(table: Table, names: Sequence[str], indices: list[int | None], chosen: list[int]) -> None:
    """Refuse numbered gold labels if another numbering than the columns' order fits the scores far better."""
    confusion = np.zeros((len(names), len(names)))
    for gold, answer in zip(indices, chosen, strict=True):
        if gold is not None:
            confusion[gold, answer] += 1
    gain = confusion[linear_sum_assignment(confusion, maximize=True)].sum() - confusion.trace()
    if gain > max(confusion.sum() / 5, _MIN_ROWS_TO_DOUBT / 2, len(names)):
        raise InputError(
            f"The numbers in {table.headers['answer']!r} of {table.name} do not seem to count the classes in "
            f"the order {', '.join(names[:10])}. Give their order with {setting('labels')}, or confirm this "
            f"one with {setting('answers')}."
        )


def read(table: Table, answers: list[str], scores: OptionScores, options: FileOptions) -> Golds:
    """Match each row's gold answer to its options. `answers` has "" for a row that is already left out."""
    names = _class_names(table, scores, options)
    texts = _option_texts(table, scores, names)
    chosen = np.nan_to_num(scores.logprobs, nan=-np.inf).argmax(axis=1).tolist()
    is_export = prediction_layout.is_export(table) and "options" in table.mapped
    if is_export and len(set(texts)) == 1 and all(texts[0]):
        names = texts[0]
    numbering = options.answers or ("text" if is_export and any(map(any, texts)) else None)
    indices = classes.gold_indices(answers, names) if names and not numbering else None
    if (
        indices is None and options.labels and names != options.labels
    ):  # they say how the classes are numbered
        numbered = golds.gold_indices(table.name, answers, [options.labels] * len(answers), numbering)
        answers = ["" if index is None else options.labels[index] for index in numbered]
        indices = classes.gold_indices(answers, names)
    if indices is not None:  # a header may be in capitals
        spelt = {
            classes.label_key(answer): cells.identifier(answer)
            for answer in cells.usual_spellings(answers).values()
        }
        names = [spelt.get(classes.label_key(name), name) if not name.isdecimal() else name for name in names]
        texts = _option_texts(table, scores, names)
    else:
        pairs = list(zip(answers, texts, strict=True))
        distinct, their_texts = zip(*dict.fromkeys(pairs), strict=True)
        found = golds.gold_indices(table.name, distinct, their_texts, numbering)
        index_of = dict(zip(zip(distinct, their_texts, strict=True), found, strict=True))
        indices = [index_of[pair] for pair in pairs]
        are_lettered = all(letters.index(classes.label_key(a)) is not None for a in distinct if a)
        if numbering != "text" and (are_lettered or "".join(names).isdecimal()):
            names = ()  # the file's own gold does not use them
        elif names and not numbering and not options.labels:
            _check_order(table, names, indices, chosen)
    if names or not any(index is not None for index in indices):
        _check_classes_are_known(table, answers, indices)
    notices = []
    if "answer" not in options.named_columns():
        notices = _check_is_gold(table, indices, chosen, texts)
    if not names and "options" not in table.mapped:
        texts = _option_texts(table, scores, ())
    return Golds(indices, texts, tuple(names), notices)
