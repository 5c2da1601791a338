"""Tables of predictions that were computed elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.files import cells
from depthcal.files.columns import Layout, squeezed
from depthcal.files.memory import InMemory
from depthcal.files.tables import Table, name_rows, read_table
from depthcal.ingest.importers import option_scores
from depthcal.ingest.importers.imported import Predictions, item_as_read
from depthcal.questions import golds
from depthcal.questions.layouts import ID_NAMES, LANGUAGE_NAMES, NO_IDS, SUBJECT_NAMES
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.hashing import fingerprint
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.questions import option_label
from depthcal.records.runs import IMPORTED

_SCORE_STEMS = "p|probs?|probability|logprobs?|logp|lp|loglikelihood|ll|logits?|score"
_SCORE_COLUMNS = rf"(?:{_SCORE_STEMS})(?:option|choice|class)?([a-z]|\d\d?)|([a-z])(?:prob|logprob|logit)"
_GRADE_COLUMNS = ("run", "model_answer", "graded", "correct_as_exported")  # columns of exported short answers
_FINAL_LAYER = ("final", "last", "output", "-1")
_MIN_ROWS_TO_DOUBT = 20  # from this many rows on, 100% accuracy gets a notice
_WAYS_OUT = {
    "lack a probability": f"{setting('missing', 'zero')} keeps them, with 0 for an empty cell. Without them "
    "the figures may be biased: a list of top tokens omits more options when the model is surer.",
    "have a negative probability": f"If the scores are logarithms, say so with {setting('scores')}.",
    "have an answer that is not an option": f"{setting('answers')} says how answers are written, and "
    f"{setting('columns')} where they are.",
    "have no confidence between 0 and 1": f"For another scale, give its top with {setting('scale')}.",
    "name an unknown language": f"{setting('columns', 'language=')} ignores that column.",
    "have no id": f"{setting('columns', 'id=')} ignores that column.",
}


def _missing(names: Collection[str]) -> str | None:
    has = set(names).issuperset
    if has({"answer", "probabilities"}) or has({"confidence", "correct"}) or has({"run", "correct"}):
        return None
    if "probabilities" in names:
        return "the column 'answer', with the gold letter"
    if lone := {"confidence", "correct"} & set(names):
        return f"the column {({'confidence', 'correct'} - lone).pop()!r}"
    hint = " (a file of questions is measured with `depthcal run`)" if "question" in names else ""
    return f"the columns 'answer', 'p_A', 'p_B', ..., or else 'confidence' and 'correct'{hint}"


LAYOUT = Layout(
    aliases={
        "answer": f"{golds.SURE_NAMES} {golds.LIKELY_NAMES}",
        "probabilities": "probs option_probs logprobs log_likelihoods logits scores",
        "confidence": "conf confidence_percent confidence_pct probability prob logprob",
        "correct": "is_correct correctness acc",
        "id": ID_NAMES,
        "language": LANGUAGE_NAMES,
        "subject": SUBJECT_NAMES,
        "layer": "",
        "question": "",
        "options": "choices",
        "n_options": "",
        **dict.fromkeys(_GRADE_COLUMNS, ""),
    },
    missing=_missing,
    series={"probabilities": _SCORE_COLUMNS},
    objects=("probabilities", "options"),
)


def _layer_number(text: str) -> float:
    """Parse a layer's number. The final layer is infinity until the other layers are known."""
    word = squeezed(text).removeprefix("layer").removesuffix("layer")
    if word in _FINAL_LAYER or text in _FINAL_LAYER:
        return np.inf
    return cells.number(re.sub(r"(?i)^(layer|block|l)[ _.-]?", "", text))


def _reads_options(table: Table, options: FileOptions) -> bool:
    """Return whether to read option scores, not a confidence. With both, columns such as p_A win."""
    named, has = options.named_columns(), set(table.mapped).issuperset
    if not has({"answer", "probabilities"}) or not has({"confidence", "correct"}):
        return has({"answer", "probabilities"})
    return "probabilities" in named or (len(table.mapped["probabilities"]) > 1 and "confidence" not in named)


def _parse_column(column: pd.Series, parse: Callable[[str], object]) -> pd.Series:
    """Apply `parse` to a column, once for each distinct cell."""
    codes, distinct = pd.factorize(column)
    return pd.Series(pd.Series([parse(cell) for cell in distinct]).to_numpy()[codes], column.index)


class _PredictionReader:
    """The state of parsing one table: the parsed `rows`, and which of them are `bad` and why."""

    def __init__(self, table: Table, options: FileOptions, code: str | None) -> None:
        self.table, self.options = table, replace(options, language=options.language or code)
        self.path_code = {code: code} if code else {}  # keeps a region that sets this file apart
        self.text = table.cells
        self.rows = pd.DataFrame(index=self.text.index)
        self.problems: dict[str, list[int]] = defaultdict(list)
        self.bad = pd.Series(False, self.text.index)
        self.notices = list(table.notices)
        self.reject(self.text.index.isin(table.overlong), "have more cells than the header")

    def reject(self, mask: pd.Series | NDArray, problem: str) -> None:
        """Mark rows as unusable. Each row is reported under its first problem only."""
        new = mask & ~self.bad
        self.problems[problem] += self.text.index[new].tolist()
        self.bad |= new

    def column(self, name: str) -> pd.Series:
        return self.text[name] if name in self.text else pd.Series("", self.text.index)

    @property
    def gold_column(self) -> list[str]:
        return ["gold"] if "gold" in self.rows else []

    def _option_texts(self, scores: option_scores.OptionScores) -> list[tuple[str, ...]]:
        """Return each row's option texts, or "" where unknown, so that answers can be matched by text."""
        parts = self.table.parts("options")
        if not parts:
            named = {
                count: tuple(scores.names or [""] * count)[:count] for count in set(scores.counts.tolist())
            }
            return [named[count] for count in scores.counts.tolist()]
        rows = self.text[parts].to_numpy().tolist()
        listed = (row if len(parts) > 1 else cells.as_list(row[0]) or [] for row in rows)
        return [
            (*texts, *[""] * count)[:count]
            for texts, count in zip(listed, scores.counts.tolist(), strict=True)
        ]

    def _check_gold(
        self, gold_indices: list[int | None], chosen: list[int], options: list[tuple[str, ...]]
    ) -> None:
        """Refuse a gold column that another column contradicts, or that looks like the model's answer."""
        table = self.table
        for rival in golds.rivals(table):
            if golds.disagrees(table.first_cells(rival), gold_indices, options):
                raise golds.ambiguous_gold_error(table, rival)
        is_sure = squeezed(table.headers["answer"]) in map(squeezed, golds.SURE_NAMES.split())
        if is_sure or any(
            gold not in (None, answer) for gold, answer in zip(gold_indices, chosen, strict=True)
        ):
            return
        because = (
            f"{table.headers['answer']!r} is always the likeliest option, as the model's own answer would be"
        )
        for other in [*table.mapped.get("correct", []), *table.unused]:
            texts = table.first_cells(other)
            is_verdict = other in table.mapped.get("correct", []) and all(
                cells.truth(t) is not None for t in texts
            )
            if is_verdict and not all(map(cells.truth, texts)):
                raise InputError(
                    f"In {table.path.name}, {because}, and {other.name!r} says that some are wrong. Name "
                    f"the column of the right answers with {setting('columns')}."
                )
            if not is_verdict and len(set(texts)) > 1 and golds.disagrees(texts, gold_indices, options):
                raise golds.ambiguous_gold_error(table, other, because)
        if len(gold_indices) >= _MIN_ROWS_TO_DOUBT:
            self.notices.append(
                f"Every answer is right: {because}. If so, name the gold with {setting('columns')}."
            )

    def read_options(self) -> list[str]:
        """Read the option scores and gold answers, and return the names of the score columns."""
        scores = option_scores.read_option_scores(self.table, self.options)
        self.kind = f"each option's {scores.kind}".replace("logprobs", "log-probabilities")
        for problem, mask in scores.problems.items():
            self.reject(mask, problem)
        names = [f"p {option}" for option in range(scores.logprobs.shape[1])]
        self.rows = pd.DataFrame(scores.logprobs, self.text.index, names).assign(n_options=scores.counts)

        options = self._option_texts(scores)
        pairs = list(zip(self.text["answer"].where(~self.bad, ""), options, strict=True))
        distinct = list(dict.fromkeys(pairs))
        indices = golds.gold_indices(self.table.path, *zip(*distinct, strict=True), self.options.answers)  # type: ignore[call-arg]
        gold_of = dict(zip(distinct, indices, strict=True))
        row_golds = [gold_of[pair] for pair in pairs]
        if "answer" not in self.options.named_columns():
            self._check_gold(
                row_golds, np.nan_to_num(scores.logprobs, nan=-np.inf).argmax(axis=1).tolist(), options
            )
        self.rows["gold"] = [-1 if gold is None else gold for gold in row_golds]
        self.reject(self.rows["gold"] < 0, "have an answer that is not an option")
        return names

    def read_confidence(self) -> list[str]:
        """Read the confidences and verdicts, and return the names of their columns."""
        confidence, description = option_scores.read_confidences(self.table, self.options)
        self.kind = f"confidences, given as {description}"
        self.reject(np.isnan(confidence), "state no confidence")
        self.reject(~((confidence >= 0) & (confidence <= 1)), "have no confidence between 0 and 1")
        correct = _parse_column(self.text["correct"], cells.truth)
        self.reject(correct.isna(), "do not say whether the answer is correct")
        self.rows["confidence"], self.rows["correct"] = confidence, correct.eq(True)
        return ["confidence", "correct"]

    def _read_languages(self) -> None:
        fallback, known = self.options.language or languages.UNDETERMINED, []
        languages.normalise(fallback)
        spellings = self.column("language").replace("", fallback)
        for text in spellings.unique():
            with suppress(InputError):
                languages.normalise(text)
                known.append(text)
        codes = languages.kept_apart(known) | self.path_code
        self.rows["language"] = _parse_column(spellings, lambda text: codes.get(text, ""))
        self.reject(self.rows["language"] == "", "name an unknown language")

    def _read_layers(self) -> None:
        layer = (
            _parse_column(self.text["layer"], _layer_number).astype(float) if "layer" in self.text else 1.0
        )
        self.rows["layer"] = layer
        if (is_final := self.rows["layer"] == np.inf).any():
            number = np.nan_to_num(self.rows["layer"][~is_final].max()) + 1
            self.rows.loc[is_final, "layer"] = number
            self.notices.append(
                f"The final layer of {self.table.path.name} is given the number {number:.0f}."
            )
        self.reject(
            ~self.rows["layer"].between(0, 9999) | (self.rows["layer"] % 1 != 0), "have no layer number"
        )

    def read_keys(self, values: list[str]) -> None:
        """Read each row's language, layer and id. Without an id column, ids are hashes of the rows."""
        self._read_languages()
        self._read_layers()
        rows = self.rows
        rows["subject"], rows["question"] = self.column("subject"), self.column("question")
        if "id" in self.text:
            rows["item"] = _parse_column(self.text["id"], cells.identifier)
            self.reject(rows["item"] == "", "have no id")
            return
        self.notices.append(NO_IDS.format(self.table.path.name))
        if rows["layer"].nunique() > 1:
            raise InputError(
                f"{self.table.path.name} has several layers but no 'id' column to say which rows "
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
                f"Row {row} of {self.table.path.name} gives the id {good['item'][row]!r} a second, "
                f"different prediction. Give it its own id, or choose with {setting('duplicates', 'first')} "
                "or last."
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


def read_rows(source: Path | InMemory, options: FileOptions | None = None) -> Table:
    """Read the columns of a prediction table, or of graded answers."""
    return read_table(source, LAYOUT, options)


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


def parse(table: Table, options: FileOptions | None = None, code: str | None = None) -> Predictions:
    """Return the usable items of a table. `code` is the language in its path, if it is one of a set."""
    reader = _PredictionReader(table, options or FileOptions(), code)
    has_options = _reads_options(table, reader.options)
    values = reader.read_options() if has_options else reader.read_confidence()
    reader.read_keys(values)
    repeated = reader.drop_repeats(values)
    layers = reader.drop_incomplete()
    left_out = name_rows(table.path, reader.problems, _WAYS_OUT)
    good = reader.rows[~reader.bad].assign(foreign=lambda rows: rows["language"] != "en")
    if good.empty:
        raise InputError(f"No row of {table.path.name} can be used. {' '.join(left_out)} Correct these rows.")
    good = good.sort_values(["foreign", "language", "item", "layer"])
    items = good.iloc[:: len(layers)]
    without_id = int((reader.rows["item"] == "").sum())
    with_id = len(reader.rows[reader.rows["item"] != ""].drop_duplicates(["language", "item"]))
    array = good[values].to_numpy(float).reshape(len(items), len(layers), -1)
    measurements = _measurements(items, array, layers)
    unread = ("confidence", "correct") if has_options else ("answer", "probabilities", "options", "n_options")
    table.mapped = {
        name: columns for name, columns in table.mapped.items() if name not in (*unread, *_GRADE_COLUMNS)
    }
    return Predictions(
        model=IMPORTED,
        benchmark=table.path.name,
        measurements=measurements,
        texts={"question": [text or None for text in items["question"]]},
        skipped=with_id + without_id + repeated - len(items),
        understood=[table.understood(reader.kind, item_as_read(measurements))],
        notices=reader.notices + left_out,
    )
