"""A table of predictions without their outcomes, which a calibrator is to calibrate."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.files import cells
from depthcal.files.columns import ColumnsByField, FileColumn, Layout, SampleCells, squeezed
from depthcal.files.tables import Table
from depthcal.ingest.importers import classes, option_scores, prediction_layout
from depthcal.ingest.importers.prediction_layout import LAYOUT
from depthcal.ingest.importers.predictions import RowChecks, layer_number
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import option_label
from depthcal.records.results import SMALLEST
from depthcal.records.runs import Kind, RunInfo


def _missing(names: Collection[str]) -> str | None:
    has_numbers = {"probabilities", "confidence", "score", "prediction"} & set(names)
    return None if has_numbers else "the column 'confidence', or a score for each option or class"


def layout(known_classes: Sequence[str]) -> Layout:
    """Return the columns of predictions. The classes stand in for the gold column that would name them."""

    def by_content(
        columns: Sequence[FileColumn], named: ColumnsByField, sample: SampleCells
    ) -> ColumnsByField:
        free = [c for c in columns if not any(c in matched for matched in named.values())]
        return prediction_layout.class_columns(free, named, known_classes or ["A"], sample)

    aliases = {name: spellings for name, spellings in LAYOUT.aliases.items() if name != "answer"}
    return replace(
        LAYOUT,
        aliases=aliases | {"prediction": f"{aliases['prediction']} label answer"},
        missing=_missing,
        by_content=by_content,
        by_position=lambda width: f"probabilities={'+'.join(map(str, range(1, width + 1)))}",
    )


class UnlabelledPredictions(RowChecks):
    """The numbers of a table's items. An item is a row, or with several layers the rows of one id.

    Attributes:
        item: (rows,) the number of each row's item.
        values: (items, layers) confidences, or (items, layers, options) log-probabilities.
        predicted: (items, layers) the model's own answers, or "".
        bad: (rows,) whether the row's item cannot be used.
    """

    def __init__(
        self,
        table: Table,
        options: FileOptions,
        info: RunInfo,
        names: Sequence[str],
        *,
        layers: Sequence[int],
    ) -> None:
        """Read a table for a calibrator of this run, whose classes have these `names`, if any."""
        super().__init__(table)
        self._options, self._info, self._classes = options, info, names
        if info.kind is Kind.CHOICE and prediction_layout.holds_option_scores(table):
            self.table = table.without("confidence", "score", "prediction", "correct")
            numbers = self._option_logprobs()
        else:
            self.table = prediction_layout.with_one_number(table, options).without("correct")
            prediction_layout.check_not_calibrated(self.table, options)
            numbers = self._one_number()
        self._gather(numbers, layers)

    def as_read(self, item: int) -> dict[str, str]:
        """Return an item's numbers at its last layer as text, for a user to check."""
        last = self.values[item, -1]
        if last.ndim == 0:
            return {"confidence": f"{last:.1%}", "prediction": self.predicted[item, -1]}
        names = self._classes or [option_label(option) for option in range(np.isfinite(last).sum())]
        return {
            "probabilities": " · ".join(
                f"{name} {p:.1%}" for name, p in zip(names, np.exp(last), strict=False)
            )
        }

    def _other_classes_error(self, names: Sequence[str]) -> InputError:
        return InputError(
            f"{self.table.name} has scores for {', '.join(names[:20])}, and the calibrator was fitted on the "
            f"classes {', '.join(self._classes)}. Give a score for exactly those."
        )

    def _option_logprobs(self) -> NDArray:
        """Return (rows, options) log-probabilities, in the order of the calibrator's classes."""
        scores = option_scores.read_option_scores(self.table, self._options)
        for problem, mask in scores.problems.items():
            self.reject(mask, problem)
        if self._classes:
            self.reject(scores.counts < scores.logprobs.shape[1], "lack a probability")
        self.kind = f"each option's {scores.kind.replace('logprobs', 'log-probabilities')}"
        logprobs = np.nan_to_num(scores.logprobs, nan=-np.inf)
        own, found = ([classes.label_key(name) for name in names] for names in (self._classes, scores.names))
        if own and sorted(own) == sorted(found):
            return logprobs[:, [found.index(key) for key in own]]
        is_by_position = self._options.labels or not self._info.classes or "".join(found).isdecimal()
        if own and found and (set(own) & set(found) or not is_by_position):
            raise self._other_classes_error(scores.names)
        return logprobs

    def _one_number(self) -> NDArray:
        """Return (rows,) confidences, or (rows, 2) log-probabilities if the number is one class's."""
        values, description = option_scores.read_confidences(self.table, self._options)
        self.reject(np.isnan(values), "state no confidence")
        self.reject(~((values >= 0) & (values <= 1)), "have no confidence between 0 and 1")
        self.kind = f"confidences, given as {description}"
        keys, column = [classes.label_key(name) for name in self._classes], self.table.mapped["confidence"]
        its_class = classes.label_key(classes.names(column)[0])
        if its_class not in keys and len(self._info.classes) != 2:
            return values
        if len(keys) > 2:
            raise self._other_classes_error(classes.names(column))
        is_of_first = its_class == keys[0]
        of_second = np.where(self.bad, np.nan, 1 - values if is_of_first else values)
        self._check_is_of_one_class(of_second)
        self.kind = f"the probability of the class {self._classes[0 if is_of_first else 1]!r}"
        self.table = self.table.moved("confidence", "probabilities").without("prediction")
        return np.log(np.stack([1 - of_second, of_second], axis=1).round(15).clip(SMALLEST, 1))

    def _check_is_of_one_class(self, of_second: NDArray) -> None:
        """Refuse a number that may be the confidence in the prediction, where a class's is needed."""
        column = self.table.headers["confidence"]
        predicted = self.table.cells.get("prediction", pd.Series("", self.text.index))
        chosen = np.array(classes.gold_indices(predicted, self._classes) or np.nan, dtype=float)
        contradicts = (np.abs(chosen - of_second) > 0.5).any() and not (of_second < 0.5).any()
        is_named = self._options.named_columns().get("probabilities")
        if not is_named and (contradicts or "conf" in squeezed(column)):
            raise InputError(
                f"The calibrator needs the probability of {self._classes[1]!r}, and {column!r} of "
                f"{self.table.name} looks like the confidence in the prediction. Name the column that holds "
                f"that probability with {setting('columns', 'probabilities=COLUMN')}."
            )

    def _items(self, layer: pd.Series) -> NDArray:
        if layer.nunique() <= 1:
            return np.arange(len(layer))
        if "id" not in self.text:
            raise InputError(
                f"{self.table.name} has several layers but no 'id' column to say which rows belong to one "
                f"question. Add one, or name it with {setting('columns')}."
            )
        self.reject(self.text["id"] == "", "have no id")
        keys = [name for name in ("id", "language", "subject", "dataset", "model") if name in self.text]
        return self.text.groupby(keys, sort=False).ngroup().to_numpy()

    def _gather(self, numbers: NDArray, wanted: Sequence[int]) -> None:
        """Set `item`, `values` and `predicted` from each row's numbers. Rows of other layers are not read."""
        has_layers = "layer" in self.text
        layer = self.text["layer"].map(layer_number) if has_layers else pd.Series(np.inf, self.text.index)
        layer, wanted = (
            layer.replace(np.inf, self._info.layer_numbers[-1]),
            wanted if has_layers else wanted[-1:],
        )
        self.item, place = self._items(layer), pd.Index(wanted).get_indexer(layer)
        read, shape = (place >= 0) & ~self.bad.to_numpy(), (self.item.max() + 1, len(wanted))
        at = self.item[read], place[read]
        self.values, self.predicted = np.full(shape + numbers.shape[1:], np.nan), np.full(shape, "", object)
        self.values[at] = numbers[read]
        if "prediction" in self.table.cells:
            self.predicted[at] = self.table.cells["prediction"].map(cells.identifier).to_numpy(object)[read]
        differs = (self.values[at] != numbers[read]).any(axis=tuple(range(1, numbers.ndim)))
        clashes = np.isin(self.item, at[0][differs])
        lacks = np.isin(self.item, np.nonzero(np.isnan(self.values))[0])
        self.reject(clashes, "belong to an item with two predictions for a layer")
        self.reject(lacks, "belong to an item that lacks a layer of the calibrator")
        self.bad = pd.Series(clashes | lacks, self.text.index)
