"""The columns of a table of predictions, and which of them are read."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from depthcal.files import cells, letters
from depthcal.files.columns import ColumnsByField, FileColumn, Layout, SampleCells, listed, squeezed
from depthcal.files.headers import MissingColumnsError
from depthcal.files.memory import InMemory
from depthcal.files.tables import Table, read_table
from depthcal.ingest.importers import classes
from depthcal.questions import golds
from depthcal.questions.layouts import DATASET_NAMES, ID_NAMES, LANGUAGE_NAMES, SUBJECT_NAMES
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions

_SCORE_COLUMNS = (
    rf"(?:{classes.SCORE_WORDS})(?:option|choice|class)?([a-z]|\d\d?\d?)|([a-z])(?:prob|logprob|logit)"
)
_GOLD_NAMES = "true actual actual_label actual_class true_class gold_class gt gt_label y_test"
_SAMPLE_ROWS = 200
_EXPORTED = ("run", "prompt", "entropy", "provenance", "graded", "correct_as_exported")
_UNSURE_PREDICTIONS = ("label", "answer")  # the model's own only beside a gold that is named as such


def _missing(names: Collection[str]) -> str | None:
    has = set(names).issuperset
    if has({"confidence", "correct"}) or has({"run", "correct"}):
        return None
    if "answer" in names and {"probabilities", "confidence", "score", "prediction"} & set(names):
        return None
    if {"probabilities", "prediction", "score"} & set(names):
        return "the column 'answer', with the right answer"
    if lone := {"confidence", "correct"} & set(names):
        return f"the column {({'confidence', 'correct'} - lone).pop()!r}"
    hint = " (a file of questions is measured with `depthcal run`)" if "question" in names else ""
    return f"the columns 'answer', 'p_A', 'p_B', ..., or else 'confidence' and 'correct'{hint}"


def _is_sure_gold(name: str) -> bool:
    return squeezed(name) in map(squeezed, f"{golds.SURE_NAMES} {_GOLD_NAMES}".split())


def _by_content(columns: Sequence[FileColumn], named: ColumnsByField, sample: SampleCells) -> ColumnsByField:
    """Find the fields that depend on the gold column: the model's own label, and each class's score."""
    free = [c for c in columns if not any(c in matched for matched in named.values())]
    gold = named["answer"][0] if named.get("answer") else LAYOUT.first_column("answer", free)
    if gold is None:
        return {}
    found: ColumnsByField = {}
    own = [c for c in free if c.shape == "plain" and squeezed(c.name) in _UNSURE_PREDICTIONS]
    if own and _is_sure_gold(gold.name) and not LAYOUT.first_column("prediction", free):
        found["prediction"] = own[:1]
    return found | class_columns([c for c in free if c != gold], named, sample(gold), sample)


def class_columns(
    free: Sequence[FileColumn], named: ColumnsByField, gold: Sequence[str], sample: SampleCells
) -> ColumnsByField:
    """Find the columns that are named after the classes in `gold`, unless others hold the scores."""
    if {"probabilities", "confidence"} & set(named) or LAYOUT.first_column("probabilities", free):
        return {}
    numbers = [LAYOUT.first_column(name, free) for name in ("confidence", "score")]
    others = [*numbers, *(LAYOUT.first_column(name, free) for name in ("correct", "prediction"))]
    found = classes.score_columns([c for c in free if c not in others], gold, sample)
    if not found or (len(found) == 1 and any(numbers)):
        return {}
    labels = [name.upper() for name in classes.names(found)]
    is_a_series = all(re.fullmatch(_SCORE_COLUMNS, squeezed(column.name)) for column in found) and (
        letters.are_in_order(labels) or labels[:2] == ["A", "B"]
    )
    return {} if is_a_series else {"probabilities": found}  # a series is found by name, and a gap reported


LAYOUT = Layout(
    aliases={
        "answer": f"{golds.SURE_NAMES} {golds.LIKELY_NAMES} {_GOLD_NAMES} labels targets class y",
        "probabilities": "probs option_probs logprobs log_likelihoods logits scores probas class_probs "
        "top_logprobs",
        "confidence": "conf confidence_percent confidence_pct probability prob logprob",
        "correct": "is_correct correctness acc",
        "prediction": "model_answer prediction pred predicted y_pred pred_label predicted_label label_pred "
        "pred_class predicted_class prediction_label pred_answer predicted_answer predictions preds y_hat",
        # One number, which is the confidence in the prediction or the probability of the positive class.
        "score": "y_prob y_proba y_probs y_pred_prob y_pred_proba y_score pred_prob pred_proba "
        "predicted_prob predicted_probability prediction_probability pred_score prediction_score pred_conf "
        "pred_confidence confidence_score max_prob top1_prob proba score p logit",
        "id": ID_NAMES,
        "language": LANGUAGE_NAMES,
        "subject": SUBJECT_NAMES,
        "dataset": DATASET_NAMES,
        "model": "model_name model_id model_name_or_path model_path model_version llm classifier checkpoint",
        "layer": "",
        "question": "question_text text sentence",
        "options": "choices",
        "n_options": "",
        **dict.fromkeys(_EXPORTED, ""),
    },
    missing=_missing,
    series={"probabilities": _SCORE_COLUMNS},
    objects={
        "probabilities": ["flat object", "list of flat objects"],
        "options": ["flat object"],
        "provenance": ["nested"],
    },
    by_content=_by_content,
    by_position=lambda width: "answer=1,probabilities=2+3" if width > 2 else "confidence=1,correct=2",
)


def is_export(table: Table) -> bool:
    """Return whether depthcal wrote this table of predictions."""
    return "run" in table.mapped and table.headers.get("probabilities") == "option_probs"


def check_not_calibrated(table: Table, options: FileOptions) -> None:
    """Refuse to take the columns that `depthcal apply` added for the gold or the model's own confidence."""
    if "\nanswer\nconfidence\nabstain\n" not in "\n".join(
        ["", *(column.name for column in table.columns), ""]
    ):
        return
    for field in ("confidence", "answer"):
        if table.headers.get(field) == field and field not in options.named_columns():
            instead = "original_confidence" if field == "confidence" else "COLUMN"
            raise InputError(
                f"The column {field!r} of {table.name} is a calibrator's output. Name the column to read in "
                f"its place, as in {setting('columns', f'{field}={instead}')}, or this one if you mean it."
            )


def is_lettered(table: Table) -> bool:
    """Return whether the options' scores are in columns such as p_A, p_B or p_1, p_2."""
    found = table.mapped.get("probabilities", [])
    return len(found) > 1 and all(re.fullmatch(_SCORE_COLUMNS, squeezed(column.name)) for column in found)


def is_grading(table: Table) -> bool:
    """Return whether a table holds graded answers rather than predictions."""
    has_numbers = {"confidence", "probabilities", "score"} & set(table.mapped)
    has_answers = squeezed(table.headers.get("prediction", "")) == "modelanswer"
    return {"run", "correct"} <= set(table.mapped) and (has_answers or not has_numbers)


def has_sure_gold(table: Table) -> bool:
    """Return whether the gold column's name says that it holds the right answers, and not the model's."""
    return _is_sure_gold(table.headers["answer"])


def read_rows(source: Path | InMemory, options: FileOptions | None = None) -> Table:
    """Read the columns of a prediction table, or of graded answers."""
    return read_table(source, LAYOUT, options)


def _are_numbers(texts: Sequence[str]) -> bool:
    return np.isfinite([cells.score(text) for text in texts if text] or [np.nan]).mean() > 0.5


def _first_scores(table: Table) -> list[str]:
    return table.cells[table.parts("probabilities")[0]].head(_SAMPLE_ROWS).tolist()


def holds_option_scores(table: Table) -> bool:
    """Return whether a row has a score for each option, in several columns or as a list or an object."""
    if len(table.parts("probabilities")) != 1:
        return "probabilities" in table.mapped
    return any(texts := _first_scores(table)) and not _are_numbers(texts)


def _reads_options(table: Table, options: FileOptions) -> bool:
    """Return whether to read a score for each option. Beside a confidence and a verdict, p_A, p_B win."""
    has, named = set(table.mapped).issuperset, options.named_columns()
    if "answer" not in table.mapped or not holds_option_scores(table):
        return False
    if not has({"confidence", "correct"}) or "probabilities" in named:
        return True
    if is_export(table):  # under the vocabulary read-out, its options do not give its confidence
        totals = [sum(map(cells.number, cells.number_list(text))) for text in _first_scores(table)]
        return "confidence" not in named and np.allclose(totals, 1, atol=1e-4)
    return is_lettered(table) and "confidence" not in named


def as_read(table: Table, options: FileOptions) -> Table:
    """Return the table with the fields that are read, and no others.

    It then has "probabilities", with a score for each option, or else "confidence", with one number.
    """
    if not is_export(table):
        table = table.without(*(name for name in _EXPORTED if name != "prompt"))
    if _reads_options(table, options):
        return table.without("confidence", "score", "prediction", "correct")
    return with_one_number(table, options)


def with_one_number(table: Table, options: FileOptions) -> Table:
    """Return the table with its likeliest column of single numbers as "confidence", and no other scores."""
    named = options.named_columns()
    numbers = [name for name in ("confidence", "probabilities", "score") if len(table.parts(name)) == 1]
    numbers = sorted(numbers, key=lambda name: name not in named)
    if not numbers and "prediction" in table.mapped:  # y_pred may hold probabilities
        values = np.array([cells.number(text) for text in table.cells["prediction"].head(_SAMPLE_ROWS)])
        numbers = ["prediction"] if ((values > 0) & (values < 1)).mean() > 0.5 else []
    if not numbers:
        raise MissingColumnsError(
            f"{table.name} lacks the column 'confidence', or a score for each class. Its columns are "
            f"{listed(table.columns)}. Rename one, or say which is which with {setting('columns')}."
        )
    return table.moved(numbers[0], "confidence").without("probabilities", "score", "options", "n_options")
