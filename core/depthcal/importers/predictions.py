"""Tables of predictions that were computed elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.errors import InputError, setting
from depthcal.files import cells
from depthcal.files.tables import Layout, Table, name_rows, read_table
from depthcal.importers.imported import Predictions
from depthcal.questions.golds import gold_indices
from depthcal.questions.own_file import ID_NAMES, LANGUAGE_NAMES, NO_IDS, SUBJECT_NAMES
from depthcal.records.files import FileOptions
from depthcal.records.keys import fingerprint
from depthcal.records.measurements import Choices, Stated
from depthcal.records.questions import LETTERS

SMALLEST = 1e-30  # stands for a probability of 0, whose logarithm could not be mixed


def _series(name: str) -> str | None:
    match = re.fullmatch(r"(?:p|prob|probability)_?(?:option_)?([a-z])", name)
    return f"p {match[1].upper()}" if match else None


def _missing(names: set[str]) -> str | None:
    if {"answer", "p A", "p B"} <= names or {"confidence", "correct"} <= names:
        return None
    if {"run", "correct"} <= names:  # graded answers
        return None
    if "p A" in names:
        return "the column 'answer', with the gold letter" if "p B" in names else "the column 'p_B'"
    if lone := {"confidence", "correct"} & names:
        return f"the column {({'confidence', 'correct'} - lone).pop()!r}"
    hint = " (a file of questions is measured with `depthcal run`)" if "question" in names else ""
    return f"the columns 'answer', 'p_A', 'p_B', ..., or else 'confidence' and 'correct'{hint}"


LAYOUT = Layout(
    {
        "answer": "gold correct_answer answer_key target label",
        "confidence": "conf probability",
        "correct": "is_correct",
        "id": ID_NAMES,
        "language": LANGUAGE_NAMES,
        "subject": SUBJECT_NAMES,
        "layer": "",
        "question": "",
        "n_options": "",
        "run": "",
        "model_answer": "",
    },
    _missing,
    _series,
)


def _each(column: pd.Series, parse: Callable[[str], object]) -> pd.Series:
    """Parse each distinct cell once."""
    codes, distinct = pd.factorize(column)
    return pd.Series(pd.Series([parse(cell) for cell in distinct]).to_numpy()[codes], column.index)


class _Reader:
    def __init__(self, table: Table, options: FileOptions) -> None:
        self.table, self.options = table, options
        self.text = table.cells
        self.rows = pd.DataFrame(index=self.text.index)
        self.problems: dict[str, list[int]] = defaultdict(list)
        self.bad = pd.Series(False, self.text.index)
        self.notices = list(table.notices)
        self.reject(self.text.index.isin(table.overlong), "have more cells than the header")

    def reject(self, mask: pd.Series | NDArray, problem: str) -> None:
        new = mask & ~self.bad
        self.problems[problem] += self.text.index[new].tolist()
        self.bad |= new

    def column(self, name: str) -> pd.Series:
        return self.text[name] if name in self.text else pd.Series("", self.text.index)

    @property
    def gold_column(self) -> list[str]:
        return ["gold"] if "gold" in self.rows else []

    def read_options(self) -> list[str]:
        names = sorted(name for name in self.text if name.startswith("p "))
        if gaps := [c for c in LETTERS[: LETTERS.index(names[-1][-1])] if f"p {c}" not in names]:
            raise InputError(f"{self.table.path.name} lacks the column 'p_{gaps[0]}'. Add it.")
        values = np.column_stack([_each(self.text[name], cells.number) for name in names]).astype(float)
        blank = (self.text[names] == "").to_numpy()
        filled = len(names) - blank[:, ::-1].cumprod(axis=1).sum(axis=1)
        # Empty last cells mean fewer options only if the row says so, or is complete without them.
        told = _each(self.column("n_options"), cells.number).to_numpy(float)
        whole = np.isclose(np.nansum(values, axis=1), 1, rtol=0, atol=1e-6)
        count = np.where((filled >= 2) & (whole | (told == filled)), filled, len(names))
        exists = np.arange(len(names)) < count[:, None]
        self.reject((np.isnan(values) & exists).any(axis=1), "lack a probability")
        self.reject((values < 0).any(axis=1), "have a negative probability")
        total = np.nansum(values, axis=1, keepdims=True)
        self.reject(~(np.isfinite(total[:, 0]) & (total[:, 0] > 0)), "give no option any probability")
        with np.errstate(all="ignore"):
            self.rows[names] = np.log(np.maximum(values / total, SMALLEST))
        self.rows["n_options"] = count
        pairs = list(zip(self.text["answer"].where(~self.bad, ""), count.tolist(), strict=True))
        distinct = list(dict.fromkeys(pairs))
        found = gold_indices(
            self.table, [a for a, _ in distinct], [[""] * n for _, n in distinct], self.options.answers
        )
        letter = {pair: "" if at is None else LETTERS[at] for pair, at in zip(distinct, found, strict=True)}
        self.rows["gold"] = [letter[pair] for pair in pairs]
        self.reject(self.rows["gold"] == "", "have an answer that is no option")
        return names

    def read_confidence(self) -> list[str]:
        text = self.text["confidence"]
        confidence = _each(text, cells.number).astype(float)
        bare = ~text.str.contains("%") & confidence.notna()
        if bare.any() and ("%" in self.table.headers["confidence"] or (confidence[bare] > 1).mean() > 0.5):
            self.notices.append("The confidences are read as percentages.")
            confidence[bare] = _each(text[bare] + "%", cells.number)
        self.reject(~confidence.between(0, 1), "have no confidence between 0 and 1")
        correct = _each(self.text["correct"], cells.truth)
        self.reject(correct.isna(), "do not say whether the answer is correct")
        self.rows["confidence"], self.rows["correct"] = confidence, correct.eq(True)
        return ["confidence", "correct"]

    def read_keys(self, values: list[str]) -> None:
        def language(text: str) -> str:
            try:
                return cells.language(text, self.options)
            except InputError:
                return ""

        rows = self.rows
        rows["language"] = _each(self.column("language"), language)
        self.reject(rows["language"] == "", "name an unknown language")
        layer = _each(self.text["layer"], cells.number).astype(float) if "layer" in self.text else 1.0
        rows["layer"] = layer
        self.reject(~rows["layer"].between(0, 9999) | (rows["layer"] % 1 != 0), "have no layer number")
        rows["subject"], rows["question"] = self.column("subject"), self.column("question")
        if "id" in self.text:
            rows["item"] = _each(self.text["id"], cells.identifier)
            self.reject(rows["item"] == "", "have no id")
            return
        self.notices.append(NO_IDS.format(self.table.path.name))
        if rows["layer"].nunique() > 1:
            raise InputError(
                f"{self.table.path.name} has several layers but no 'id' column to say which rows "
                "belong to one question. Add one."
            )
        seen: Counter[str] = Counter()
        items = []
        for content in rows[["language", *values, *self.gold_column]].round(7).values.tolist():
            digest = fingerprint(content)
            seen[digest] += 1
            items.append(f"{digest}-{seen[digest]}")
        rows["item"] = items

    def drop_repeats(self, values: list[str]) -> int:
        """Keep one row of each item and layer. Returns how many items' worth were dropped."""
        good, key = self.rows[~self.bad], ["language", "item", "layer"]
        clash = good.drop_duplicates([*key, *values, *self.gold_column]).duplicated(key)
        if clash.any() and self.options.duplicates == "refuse":
            row = clash.idxmax()
            raise InputError(
                f"Row {row} of {self.table.path.name} gives the id {good['item'][row]!r} a second, "
                f"different prediction. Give it its own id, or choose with {setting('duplicates', 'first')} "
                "or last."
            )
        repeats = good.duplicated(key, keep="last" if self.options.duplicates == "last" else "first")
        self.reject(repeats.reindex(self.rows.index, fill_value=False), "repeat an id")
        return len(good[repeats].drop_duplicates(["language", "item"]))

    def drop_incomplete(self) -> list[int]:
        """Leave out items that lack a layer, and stray layers. Returns the layers."""
        good = self.rows[~self.bad]
        sizes = good["layer"].value_counts()
        layers = sorted(sizes.index[sizes >= sizes.max() / 2]) if len(good) else []
        self.reject(~self.rows["layer"].isin(layers), "are of a layer that most items lack")
        groups = self.rows[~self.bad].groupby(["language", "item"])
        broken = groups["layer"].transform("size") < len(layers)
        if "gold" in self.rows:
            broken |= (groups[["gold", "n_options"]].transform("nunique") > 1).any(axis=1)
        problem = "belong to an item that lacks a layer or changes its answer or options"
        self.reject(broken.reindex(self.rows.index, fill_value=False), problem)
        return [int(layer) for layer in layers]


def read_rows(path: Path, options: FileOptions | None = None) -> Table:
    """The columns of a prediction table, or of graded answers."""
    return read_table(path, LAYOUT, options)


def _measurements(items: pd.DataFrame, values: NDArray, layers: list[int]) -> Choices | Stated:
    """`values` is (items, layers, columns): each option's log-probability, or a confidence and a verdict."""
    keys = {name: items[name].to_numpy(object) for name in ("language", "item", "subject")}
    if "gold" not in items:
        return Stated(
            layer_numbers=tuple(layers), confidence=values[..., 0], correct=values[..., 1] == 1, **keys
        )
    return Choices(
        layer_numbers=tuple(layers),
        gold=items["gold"].map(LETTERS.index).to_numpy(int),
        n_options=(~np.isnan(values[:, -1])).sum(axis=1),
        logprobs=np.nan_to_num(values, nan=-np.inf),
        **keys,
    )


def parse(table: Table, options: FileOptions | None = None) -> Predictions:
    """The usable items of a table."""
    reader = _Reader(table, options or FileOptions())
    has_options = {"answer", "p A", "p B"} <= set(table.headers)
    values = reader.read_options() if has_options else reader.read_confidence()
    reader.read_keys(values)
    repeated = reader.drop_repeats(values)
    layers = reader.drop_incomplete()
    account = name_rows(table.path, reader.problems)
    good = reader.rows[~reader.bad].assign(foreign=lambda rows: rows["language"] != "en")
    if good.empty:
        raise InputError(f"No row of {table.path.name} can be used. {' '.join(account)} Mend them.")
    good = good.sort_values(["foreign", "language", "item", "layer"])
    items = good.iloc[:: len(layers)]
    nameless = int((reader.rows["item"] == "").sum())
    named = len(reader.rows[reader.rows["item"] != ""].drop_duplicates(["language", "item"]))
    array = good[values].to_numpy(float).reshape(len(items), len(layers), -1)
    return Predictions(
        model="imported",
        benchmark=table.path.name,
        measurements=_measurements(items, array, layers),
        texts={"question": [text or None for text in items["question"]]},
        files=[] if "run" in table.headers else [table.path],  # an export of ours may be written again
        skipped=named + nameless + repeated - len(items),
        notices=reader.notices + account,
    )
