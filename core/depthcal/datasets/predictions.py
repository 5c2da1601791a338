"""Tables of predictions that were computed elsewhere."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.datasets.question_file import ID_NAMES, LANGUAGE_NAMES, NO_IDS, SUBJECT_NAMES
from depthcal.datasets.tables import Layout, Table, cells, read_table
from depthcal.errors import InputError
from depthcal.records import LETTERS, FileOptions, fingerprint

SMALLEST = 1e-30  # stands for a probability of 0, whose logarithm could not be mixed


@dataclass(slots=True, kw_only=True)
class Predictions:
    """Usable items, sorted by language and id, and an account of the rest."""

    model: str
    benchmark: str
    items: pd.DataFrame  # language, item, subject; perhaps gold, question, options, prompt
    layer_numbers: list[int]
    logprobs: NDArray | None = None  # (items, layers, options), NaN where an item has fewer
    confidence: NDArray | None = None  # (items, layers)
    correct: NDArray | None = None
    skipped: int = 0  # items
    notices: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """The same for the same content, however the file was saved or ordered."""
        names = [name for name in ("language", "item", "gold") if name in self.items]
        digest = hashlib.sha256(fingerprint(self.items[names].values.tolist(), self.layer_numbers).encode())
        for array in (self.logprobs, self.confidence, self.correct):
            if array is not None:
                digest.update(np.nan_to_num(array.astype(np.float32), nan=1).tobytes())
        return digest.hexdigest()[:12]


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
    hint = " (to measure a file of questions, use `depthcal run --benchmark FILE`)" * ("question" in names)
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


def name_rows(path: Path, problems: dict[str, list[int]]) -> list[str]:
    """A sentence per kind of unusable row, with the rows' numbers."""
    return [
        f"{len(rows)} row(s) of {path.name} {problem} and were left out: "
        f"{', '.join(map(str, rows[:20]))}{', ...' if len(rows) > 20 else ''}."
        for problem, rows in problems.items()
        if rows
    ]


def _each(column: pd.Series, parse: Any) -> pd.Series:
    """Parse each distinct cell once."""
    codes, distinct = pd.factorize(column)
    return pd.Series(pd.Series([parse(cell) for cell in distinct]).to_numpy()[codes], column.index)


class _Reader:
    def __init__(self, table: Table, options: FileOptions) -> None:
        self.table, self.options = table, options
        self.text = table.cells.to_pandas().set_index("row")
        self.rows = pd.DataFrame(index=self.text.index)
        self.problems: dict[str, list[int]] = defaultdict(list)
        self.bad = pd.Series(False, self.text.index)
        self.notices = list(table.notices)
        self.reject(self.text.index.isin(table.overlong), "have more cells than the header")

    def reject(self, mask: Any, problem: str) -> None:
        new = mask & ~self.bad
        self.problems[problem] += self.text.index[new].tolist()
        self.bad |= new

    def column(self, name: str) -> pd.Series:
        return self.text[name] if name in self.text else pd.Series("", self.text.index)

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
        pairs = list(zip(self.text["answer"].where(~self.bad, ""), count.tolist(), strict=True))
        distinct = list(dict.fromkeys(pairs))
        found = cells.gold_indices(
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
        for content in rows[["language", *values, *(["gold"] * ("gold" in rows))]].round(7).values.tolist():
            digest = fingerprint(content)
            seen[digest] += 1
            items.append(f"{digest}-{seen[digest]}")
        rows["item"] = items

    def drop_repeats(self, values: list[str]) -> int:
        """Keep one row of each item and layer. Returns how many items' worth were dropped."""
        good, key = self.rows[~self.bad], ["language", "item", "layer"]
        clash = good.drop_duplicates([*key, *values, *(["gold"] * ("gold" in good))]).duplicated(key)
        if clash.any() and self.options.duplicates == "refuse":
            row = clash.idxmax()
            raise InputError(
                f"Row {row} of {self.table.path.name} gives the id {good['item'][row]!r} a second, "
                "different prediction. Give it its own id, or choose with --duplicates first or last."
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
            broken |= groups["gold"].transform("nunique") > 1
        problem = "belong to an item that lacks a layer or changes its answer"
        self.reject(broken.reindex(self.rows.index, fill_value=False), problem)
        return [int(layer) for layer in layers]


def read_rows(path: Path, options: FileOptions | None = None) -> Table:
    return read_table(path, LAYOUT, options)


def parse(table: Table, options: FileOptions | None = None) -> Predictions:
    reader = _Reader(table, options or FileOptions())
    has_options = {"answer", "p A", "p B"} <= set(table.headers)
    values = reader.read_options() if has_options else reader.read_confidence()
    reader.read_keys(values)
    repeated = reader.drop_repeats(values)
    layers = reader.drop_incomplete()
    account = name_rows(table.path, reader.problems)
    good = reader.rows[~reader.bad].sort_values(["language", "item", "layer"])
    if good.empty:
        raise InputError(f"No row of {table.path.name} can be used. {' '.join(account)} Mend them.")
    items = good.iloc[:: len(layers)].drop(columns=[*values, "layer"]).reset_index(drop=True)
    items["question"] = items["question"].where(items["question"] != "")
    nameless = int((reader.rows["item"] == "").sum())
    named = len(reader.rows[reader.rows["item"] != ""].drop_duplicates(["language", "item"]))
    array = good[values].to_numpy(float).reshape(len(items), len(layers), -1)
    return Predictions(
        model="imported",
        benchmark=table.path.name,
        items=items,
        layer_numbers=layers,
        logprobs=array if has_options else None,
        confidence=None if has_options else array[..., 0],
        correct=None if has_options else array[..., 1] == 1,
        skipped=named + nameless + repeated - len(items),
        notices=reader.notices + account,
        headers=table.headers,
    )
