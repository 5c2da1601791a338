"""Tables of predictions that were computed elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.files import cells
from depthcal.files.columns import listed, squeezed
from depthcal.files.tables import Table, name_rows
from depthcal.ingest.importers import (
    classes,
    gold_choice,
    option_scores,
    prediction_layout,
    sets,
    two_classes,
)
from depthcal.ingest.importers.imported import Predictions, item_as_read
from depthcal.questions import golds, ids
from depthcal.questions.layouts import NO_IDS
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.hashing import fingerprint
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.questions import option_label
from depthcal.records.results import SMALLEST
from depthcal.records.runs import IMPORTED

_FINAL_LAYER = ("final", "last", "output", "-1")
WAYS_OUT = {
    "lack a probability": f"{setting('missing', 'zero')} keeps them, with 0 for an empty cell. Without them "
    "the figures may be biased: a list of top tokens omits more options when the model is surer.",
    "have a negative probability": f"If the scores are logarithms, say so with {setting('scores')}.",
    "have an answer that is not an option": f"{setting('answers')} says how answers are written, and "
    f"{setting('columns')} where they are.",
    "have no confidence between 0 and 1": f"For another scale, give its top with {setting('scale')}.",
    "name an unknown language": f"{setting('columns', 'language=')} ignores that column.",
    "have no id": f"{setting('columns', 'id=')} ignores that column.",
}


def layer_number(text: str) -> float:
    """Parse a layer's number. The final layer is infinity until the other layers are known."""
    word = squeezed(text).removeprefix("layer").removesuffix("layer")
    if word in _FINAL_LAYER or text in _FINAL_LAYER:
        return np.inf
    return cells.number(re.sub(r"(?i)^(layer|block|l)[ _.-]?", "", text))


def _parse_column(column: pd.Series, parse: Callable[[str], object]) -> pd.Series:
    """Apply `parse` to a column, once for each distinct cell."""
    codes, distinct = pd.factorize(column)
    return pd.Series(pd.Series([parse(cell) for cell in distinct]).to_numpy()[codes], column.index)


class RowChecks:
    """A table's `text`, and which of its rows are `bad` and why."""

    def __init__(self, table: Table) -> None:
        self.table, self.text = table, table.cells
        self.problems: dict[str, list[int]] = defaultdict(list)
        self.bad = pd.Series(False, self.text.index)
        self.reject(self.text.index.isin(table.overlong), "have more cells than the header")

    def reject(self, mask: pd.Series | NDArray, problem: str) -> None:
        """Mark rows as unusable. Each row is reported under its first problem only."""
        new = mask & ~self.bad
        self.problems[problem] += self.text.index[new].tolist()
        self.bad |= new

    def column(self, name: str) -> pd.Series:
        """Return a field's cells, which are empty if the table lacks it."""
        return self.text[name] if name in self.text else pd.Series("", self.text.index)

    def names(self, field: str) -> pd.Series:
        """Return a column of names, each in one spelling."""
        column = self.column(field)
        return column.map(cells.usual_spellings(column.tolist())) if field in self.text else column

    @property
    def subjects(self) -> pd.Series:
        """Each row's subject, or else its data set."""
        subject = self.names("subject")
        return subject.where(subject != "", self.names("dataset"))


class _PredictionReader(RowChecks):
    """The state of parsing one table of labelled predictions, with the parsed `rows`."""

    def __init__(self, table: Table, options: FileOptions) -> None:
        super().__init__(prediction_layout.as_read(table, options))
        prediction_layout.check_not_calibrated(self.table, options)
        self.options, self.notices = options, list(table.notices)
        self.classes: tuple[str, ...] = ()
        self.option_texts = pd.Series()
        self.rows = pd.DataFrame(index=self.text.index)

    @property
    def gold_column(self) -> list[str]:
        return ["gold"] if "gold" in self.rows else []

    def _read_verdicts(self) -> None:
        """Read whether each answer is right: as the table says, or else by its two labels."""
        table = self.table
        if "correct" in table.mapped:
            correct = _parse_column(self.text["correct"], cells.truth)
            self.reject(correct.isna(), "do not say whether the answer is correct")
        elif "prediction" in table.mapped:
            gold_choice.check_no_rival_label(table, self.options)
            correct = classes.verdicts(table)
            self.reject(correct.isna(), "lack the right or the predicted label")
        else:
            raise InputError(
                f"{table.name} lacks the column 'correct' or 'prediction', or a score for each class. Its "
                f"columns are {listed(table.columns)}. Say which is which with {setting('columns')}."
            )
        self.rows["correct"] = correct.eq(True)

    def _keep_options(self, logprobs: NDArray, counts: NDArray, gold: gold_choice.Golds) -> list[str]:
        """Keep (rows, options) log-probabilities with their gold, and return the names of their columns."""
        names = [f"p {option}" for option in range(logprobs.shape[1])]
        indices = [-1 if index is None else index for index in gold.indices]
        self.rows = pd.DataFrame(logprobs, self.text.index, names).assign(n_options=counts, gold=indices)
        self.reject(self.rows["gold"] < 0, "have an answer that is not an option")
        self.classes, self.option_texts = gold.classes, pd.Series(gold.options, self.text.index)
        return names

    def read_options(self) -> list[str]:
        """Read the option scores and gold answers, and return the names of the score columns."""
        scores = option_scores.read_option_scores(self.table, self.options)
        for problem, mask in scores.problems.items():
            self.reject(mask, problem)
        gold = gold_choice.read(
            self.table, self.text["answer"].where(~self.bad, "").tolist(), scores, self.options
        )
        self.notices += gold.notices
        kind = scores.kind.replace("logprobs", "log-probabilities")
        self.kind = f"each {'class' if gold.classes else 'option'}'s {kind}"
        return self._keep_options(scores.logprobs, scores.counts, gold)

    def _read_two_classes(self, probability: NDArray) -> list[str]:
        """Read the (rows,) probability of the second of two classes."""
        names = two_classes.names(self.table, probability, self.options)
        self.kind = f"the probability of the class {names[1]!r}, against {names[0]!r}"
        answers = self.text["answer"].tolist()
        indices = classes.gold_indices(answers, names) or golds.gold_indices(
            self.table.name, answers, [names] * len(answers), self.options.answers
        )
        if "prediction" in self.text:
            chosen = np.array(classes.gold_indices(self.text["prediction"], names) or np.nan, dtype=float)
            if differing := int((np.abs(chosen - probability) > 0.5).sum()):
                self.notices.append(
                    f"In {differing} row(s), {self.table.headers['prediction']!r} is not the likelier class. "
                    "The likelier class is taken as the answer."
                )
        self.table = self.table.moved("confidence", "probabilities").without("prediction", "correct")
        both = np.stack([1 - probability, probability], axis=1).round(15).clip(SMALLEST, 1)
        gold = gold_choice.Golds(indices, [names] * len(answers), names, [])
        return self._keep_options(np.log(both), np.full(len(both), 2), gold)

    def read_number(self) -> list[str]:
        """Read each row's one number and its outcome, and return the names of their columns."""
        values, description = option_scores.read_confidences(self.table, self.options)
        self.reject(np.isnan(values), "state no confidence")
        self.reject(~((values >= 0) & (values <= 1)), "have no confidence between 0 and 1")
        values = np.where(self.bad, np.nan, values)
        if not self.bad.all() and two_classes.is_of_one_class(self.table, values, self.options):
            return self._read_two_classes(values)
        self.kind = f"confidences, given as {description}"
        self.rows["confidence"] = values
        self._read_verdicts()
        return ["confidence", "correct"]

    def _read_languages(self) -> None:
        fallback, known = self.options.language or languages.UNDETERMINED, []
        languages.normalise(fallback)
        spellings = self.column("language").replace("", fallback)
        for text in spellings.unique():
            with suppress(InputError):
                languages.normalise(text)
                known.append(text)
        codes = languages.kept_apart(known)
        self.rows["language"] = _parse_column(spellings, lambda text: codes.get(text, ""))
        self.reject(self.rows["language"] == "", "name an unknown language")

    def _read_layers(self) -> None:
        layer = _parse_column(self.text["layer"], layer_number).astype(float) if "layer" in self.text else 1.0
        self.rows["layer"] = layer
        if (is_final := self.rows["layer"] == np.inf).any():
            number = np.nan_to_num(self.rows["layer"][~is_final].max()) + 1
            self.rows.loc[is_final, "layer"] = number
            self.notices.append(f"The final layer of {self.table.name} is given the number {number:.0f}.")
        self.reject(
            ~self.rows["layer"].between(0, 9999) | (self.rows["layer"] % 1 != 0), "have no layer number"
        )

    def _tell_ids_apart(self, values: list[str]) -> None:
        """Lengthen ids that restart in each data set, subject or file, or that several questions share."""
        good, key = self.rows[~self.bad], ["language", "item", "layer"]
        if not good.duplicated(key).any():
            return
        # The parts of a run may overlap, as when a distributed evaluation pads its last batch.
        clash = good.drop_duplicates([*key, *values, *self.gold_column]).duplicated(key).any()
        scoped = good.assign(dataset=self.names("dataset"), part=self.column("part") if clash else "")
        distinct = ids.told_apart(scoped, ["language", "layer"], ["dataset", "subject", "part"], "question")
        self.rows.loc[good.index, "item"] = distinct

    def read_keys(self, values: list[str]) -> None:
        """Read each row's language, layer and id. Without an id column, ids are hashes of the rows."""
        self._read_languages()
        self._read_layers()
        rows = self.rows
        rows["subject"], question = self.subjects, self.column("question")
        rows["question"] = question.where(question != "", self.column("prompt"))
        if "id" in self.text:
            rows["item"] = _parse_column(self.text["id"], cells.identifier)
            self.reject(rows["item"] == "", "have no id")
            self._tell_ids_apart(values)
            return
        self.notices.append(NO_IDS.format(self.table.name))
        if rows["layer"].nunique() > 1:
            raise InputError(
                f"{self.table.name} has several layers but no 'id' column to say which rows "
                f"belong to one question. Add one, or name it with {setting('columns')}."
            )
        seen: Counter[str] = Counter()
        items = []
        lettered = rows.assign(gold=rows["gold"].map(option_label)) if "gold" in rows else rows
        for content in lettered[["language", *values, *self.gold_column]].round(7).values.tolist():
            digest = fingerprint(content)
            seen[digest] += 1
            items.append(f"{digest}-{seen[digest]}")
        rows["item"] = items

    def drop_repeats(self, values: list[str]) -> int:
        """Keep one row per item and layer, and return the number of items that had repeats."""
        good, key = self.rows[~self.bad], ["language", "item", "layer"]
        clash = good.drop_duplicates([*key, *values, *self.gold_column]).duplicated(key)
        if clash.any() and self.options.duplicates == "refuse":
            row = clash.idxmax()
            raise InputError(
                f"Row {self.table.row_name(row)} of {self.table.name} gives the id {good['item'][row]!r} a "
                f"second, different prediction. If a column tells such rows apart, name it with "
                f"{setting('columns', 'model=COLUMN')} or {setting('columns', 'subject=COLUMN')}. The unused "
                f"columns are: {listed(self.table.unused) or 'none'}. If they are one question, choose with "
                f"{setting('duplicates', 'first')} or last."
            )
        repeats = good.duplicated(key, keep="last" if self.options.duplicates == "last" else "first")
        self.reject(repeats.reindex(self.rows.index, fill_value=False), "repeat an id")
        return len(good[repeats].drop_duplicates(["language", "item"]))

    def drop_incomplete(self) -> list[int]:
        """Leave out stray layers and items that lack a layer, and return the remaining layers."""
        good = self.rows[~self.bad]
        sizes = good["layer"].value_counts()
        layers = sorted(sizes.index[sizes >= sizes.max() / 2]) if len(good) else []
        self.reject(~self.rows["layer"].isin(layers), "are for a layer that most items lack")
        groups = self.rows[~self.bad].groupby(["language", "item"])
        broken = groups["layer"].transform("size") < len(layers)
        if "gold" in self.rows:
            broken |= (groups[["gold", "n_options"]].transform("nunique") > 1).any(axis=1)
        problem = "belong to an item that lacks a layer or changes its answer or options"
        self.reject(broken.reindex(self.rows.index, fill_value=False), problem)
        return [int(layer) for layer in layers]

    @property
    def answers_in_words(self) -> bool:
        """Whether this is the export of a run whose answers are named by each item's own options."""
        is_exported = prediction_layout.is_export(self.table) and not self.classes
        return is_exported and len(self.option_texts) > 0 and all(self.option_texts.iloc[0])

    def texts(self, rows: pd.Index, layers: int) -> dict[str, Sequence]:
        """Return the words of the items in these rows, of which each item has one for each layer."""
        first = rows[::layers]
        found: dict[str, Sequence] = {
            "question": [text or None for text in self.rows["question"][first].tolist()],
            "prompt": [text or None for text in self.column("prompt")[first].tolist()],
        }
        if self.answers_in_words:
            found["options"] = self.option_texts[first].tolist()
        elif "gold" not in self.rows and {"answer", "prediction"} <= set(self.text):
            found["accepted"] = [[gold] if gold else None for gold in self.text["answer"][first].tolist()]
            found["options"] = self.text["prediction"][rows].to_numpy(object).reshape(-1, layers).tolist()
        return found


def _measurements(items: pd.DataFrame, values: NDArray, layers: list[int]) -> Choices | StatedConfidences:
    """Build measurements from (items, layers, columns) values.

    The columns are each option's log-probability, or else a confidence and a verdict.
    """
    keys = {name: items[name].to_numpy(object) for name in ("language", "item", "subject")}
    if "gold" not in items:
        return StatedConfidences(
            layer_numbers=tuple(layers), confidence=values[..., 0], correct=values[..., 1] == 1, **keys
        )
    return Choices(
        layer_numbers=tuple(layers),
        gold=items["gold"].to_numpy(int),
        n_options=(~np.isnan(values[:, -1])).sum(axis=1),
        logprobs=np.nan_to_num(values, nan=-np.inf),
        **keys,
    )


def _parse(source: sets.RunRows, options: FileOptions) -> Predictions:
    """Return the usable items among the rows of one run."""
    reader = _PredictionReader(source.table, options)
    values = reader.read_options() if "probabilities" in reader.table.mapped else reader.read_number()
    reader.read_keys(values)
    repeated = reader.drop_repeats(values)
    layers = reader.drop_incomplete()
    table = reader.table
    left_out = name_rows(table.name, reader.problems, WAYS_OUT, table.row_name)
    good = reader.rows[~reader.bad].assign(foreign=lambda rows: rows["language"] != "en")
    if good.empty:
        raise InputError(f"No row of {table.name} can be used. {' '.join(left_out)} Correct these rows.")
    good = good.sort_values(["foreign", "language", "item", "layer"])
    items = good.iloc[:: len(layers)]
    without_id = int((reader.rows["item"] == "").sum())
    with_id = len(reader.rows[reader.rows["item"] != ""].drop_duplicates(["language", "item"]))
    array = good[values].to_numpy(float).reshape(len(items), len(layers), -1)
    measurements = _measurements(items, array, layers)
    if isinstance(measurements, Choices) and "entropy" in reader.text:
        entropy = _parse_column(reader.text["entropy"][good.index], cells.number).to_numpy(float)
        if not np.isnan(entropy).any():
            measurements = replace(measurements, entropy=entropy.reshape(len(items), -1))
    example = {"model": source.family} | item_as_read(measurements, 0, reader.classes)
    return Predictions(
        model=source.model or IMPORTED,
        benchmark=source.benchmark or table.name,
        measurements=measurements,
        texts=reader.texts(good.index, len(layers)),
        classes=reader.classes,
        answers_in_words=reader.answers_in_words,
        family=source.family,
        skipped=with_id + without_id + repeated - len(items),
        understood=[table.understood(reader.kind, example)],
        notices=reader.notices + left_out,
    )


def parse_all(tables: Sequence[Table], options: FileOptions) -> list[Predictions]:
    """Return the predictions of each run that these tables hold."""
    return [_parse(rows, options) for rows in sets.runs(tables, options)]
