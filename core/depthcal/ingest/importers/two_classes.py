"""A binary classifier's one number, which may be the probability of one class rather than a confidence."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.files import cells
from depthcal.files.columns import squeezed
from depthcal.files.tables import Table
from depthcal.ingest.importers import classes
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions

_MOST_ROWS = 0.95  # the other rows may hold typos


def _labels(table: Table, values: NDArray) -> tuple[pd.Series, pd.Series]:
    """Return the keys of the gold and the predicted labels, with "" in rows that have no value."""
    gold, predicted = classes.keyed_labels(table)
    return gold.where(~np.isnan(values), ""), predicted.where(~np.isnan(values), "")


def _two_keys(gold: pd.Series, predicted: pd.Series) -> list[str]:
    """Return the one or two labels that nearly all rows use, or none if there are more."""
    counts = Counter(filter(None, [*gold.tolist(), *predicted.tolist()]))
    common = dict(counts.most_common(2))
    is_binary = sum(common.values()) >= _MOST_ROWS * counts.total() and set(predicted) <= {"", *common}
    return list(common) if is_binary else []


def _high_class(predicted: pd.Series, values: NDArray) -> str | None:
    """Return the label that is predicted exactly where the values are above some threshold, if any."""
    given = pd.Series(values, predicted.index)[predicted != ""]
    ranges = given.groupby(predicted).agg(["min", "max"]).sort_values("min")
    return ranges.index[-1] if len(ranges) == 2 and ranges["max"].iloc[0] <= ranges["min"].iloc[1] else None


def _explains_verdicts(table: Table, gold: pd.Series, values: NDArray) -> bool:
    """Return whether the verdicts are those of choosing one class wherever the value is above a half."""
    correct = table.cells["correct"].map(cells.truth).eq(True)
    agrees = ((gold == gold.max()) == (values > 0.5)) == correct
    return agrees[(values != 0.5) & (gold != "")].nunique() == 1


def _unclear_error(table: Table) -> InputError:
    column = table.headers["confidence"]
    lacking = (
        "" if "prediction" in table.mapped else " A confidence needs a column 'correct' or 'prediction'."
    )
    return InputError(
        f"In {table.name}, {column!r} may be the confidence in the prediction, or the probability of one of "
        f"two classes. Say which with {setting('columns', f'confidence={column}')} or "
        f"{setting('columns', f'probabilities={column}')}.{lacking}"
    )


def is_of_one_class(table: Table, values: NDArray, options: FileOptions) -> bool:
    """Return whether the (rows,) values are the probability of one of two classes, and not a confidence.

    The confidence in the likelier of two classes is never below a half. One class's probability often is,
    and it decides the prediction.
    """
    named, column = options.named_columns(), table.mapped["confidence"][0]
    is_called_confidence = "conf" in squeezed(column.name)
    if "answer" not in table.mapped or named.get("confidence"):
        return False
    if named.get("probabilities"):
        return True
    if is_called_confidence and "correct" in table.mapped:
        return False
    gold, predicted = _labels(table, values)
    if not (keys := _two_keys(gold, predicted)):
        return False
    is_ever_low = bool((values < 0.5).any())
    if "prediction" in table.mapped:
        decides = _high_class(predicted, values) is not None or len(set(predicted) - {""}) == 1
        if is_ever_low and decides == is_called_confidence:
            raise _unclear_error(table)
        return is_ever_low and decides
    if "correct" in table.mapped:
        return is_ever_low and _explains_verdicts(table, gold, values)
    names_a_class = classes.label_key(classes.names([column])[0]) in keys or squeezed(column.name)[0] == "y"
    if is_called_confidence or not (is_ever_low or names_a_class):
        raise _unclear_error(table)
    return True


def names(table: Table, values: NDArray, options: FileOptions) -> tuple[str, str]:
    """Return the other class and the class whose probability the values are, as the file spells them."""
    if len(options.labels) == 2:
        return options.labels[0], options.labels[1]
    gold, predicted = _labels(table, values)
    keys, column = _two_keys(gold, predicted), table.headers["confidence"]
    if not keys:
        raise InputError(
            f"{table.name} has more than two classes, and {column!r} is one number. Name a column for each "
            f"class with {setting('columns', 'probabilities=A+B+C')}."
        )
    spelt = {"0": "0", "1": "1"} | dict(zip(predicted, table.cells.get("prediction", predicted), strict=True))
    spelt |= dict(zip(gold, table.cells["answer"], strict=True))
    positive = classes.label_key(classes.names(table.mapped["confidence"])[0])  # as in prob_spam
    if set(keys) <= {"0", "1"}:
        keys = ["0", "1"]
        is_negative = positive == "0" or (len(positive) > 1 and classes.polarity(positive) is False)
        positive = _high_class(predicted, values) or ("0" if is_negative else "1")
    elif positive not in keys:
        positive = _high_class(predicted, values) or ""
    if len(keys) < 2 or positive not in keys:
        raise InputError(
            f"{table.name} does not say which class {column!r} is the probability of. Name both, that "
            f"one last, as in {setting('labels', ','.join(sorted(spelt[key] for key in keys)))}."
        )
    [other] = set(keys) - {positive}
    return cells.identifier(spelt[other]), cells.identifier(spelt[positive])
