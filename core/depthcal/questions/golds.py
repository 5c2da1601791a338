"""Matching a file's gold answers to options. An answer may be a letter, a number or an option's text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import get_args

from depthcal.files import letters
from depthcal.files.cells import truth
from depthcal.files.columns import FileColumn, squeezed
from depthcal.files.tables import Table
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import Numbering
from depthcal.records.questions import option_label

# A column with a sure name holds the right answer. A likely name may also mean a prediction or a category.
SURE_NAMES = (
    "gold gold_answer gold_label gold_index correct_answer correct_answers correct_option correct_choice "
    "correct_answer_num answer_key answer_idx answer_index ground_truth true_answer true_label y_true "
    "right_answer expected_answer golden_answers cop"
)
LIKELY_NAMES = "answer answers target label"

_LABEL = re.compile(r"(?:option |choice )?[(\[]?(?:([^\W\d])|\+?(\d{1,4})(?:[.,]00?)?)[)\].:]?")


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=4096)
def _as_label(answer: str) -> tuple[int | None, int | None]:
    """Parse an answer as a letter (A is 0) and as a whole number. Either may be None."""
    if not (label := _LABEL.fullmatch(_fold(answer))):
        return None, None
    return (letters.index(label[1]), None) if label[1] else (None, int(label[2]))


def _check_one_alphabet(name: str, answers: Sequence[str]) -> None:
    """Refuse letters from two alphabets, since Latin B is the second and Cyrillic В is the third."""
    labels = [label for answer in set(answers) if (label := _LABEL.fullmatch(_fold(answer))) and label[1]]
    used = {label[1] for label in labels}
    has_cyrillic = any(letters.alphabet(letter) == "Cyrillic" for letter in used)
    if has_cyrillic and used & {"b", "в"} and len(set(map(letters.alphabet, used))) > 1:
        raise InputError(
            f"The answers in {name} mix Cyrillic and Latin letters, or their look-alikes: "
            f"{', '.join(sorted(used)).upper()}. Write them in one alphabet, or name another column with "
            f"{setting('columns')}."
        )


def _readings(answer: str, options: Sequence[str]) -> dict[Numbering, int]:
    """Return the index of the option that an answer means, under each convention that fits it."""
    letter, whole = _as_label(answer)
    indices: dict[Numbering, int | None] = {
        "letters": letter,
        "from-0": whole,
        "from-1": None if whole is None else whole - 1,
    }
    if answer and any(options):
        exact = [index for index, option in enumerate(options) if option == answer]
        loose = [i for i, option in enumerate(options) if _fold(option) == _fold(answer)]
        labelled = [
            i
            for i, option in enumerate(options)
            if re.fullmatch(rf"\(?{option_label(i)}[).:] *{re.escape(option)}", answer)
        ]
        if len(matches := exact or loose or labelled) == 1:
            indices["text"] = matches[0]
    return {
        convention: index
        for convention, index in indices.items()
        if index is not None and 0 <= index < len(options)
    }


def is_label(answer: str, n_options: int) -> bool:
    """Return whether a cell could name one of `n_options` options by its letter or number."""
    return bool(_readings(answer, [""] * n_options))


def rivals(table: Table) -> list[FileColumn]:
    """Return the unused columns whose names suggest the gold answer as strongly as the chosen column's."""
    sure, likely = ([squeezed(name) for name in names.split()] for names in (SURE_NAMES, LIKELY_NAMES))
    rival_names = sure if squeezed(table.headers["answer"]) in sure else likely
    return [
        column
        for column in table.unused
        if squeezed(column.name) in rival_names and column.shape == "plain" and not column.is_empty
    ]


def disagrees(answers: Sequence[str], golds: Sequence[int | None], options: Sequence[Sequence[str]]) -> bool:
    """Return whether these cells name options, but disagree with `golds` under every convention."""
    rows = [
        (_readings(answer, listed), gold)
        for answer, gold, listed in zip(answers, golds, options, strict=False)
        if answer and gold is not None
    ]
    if sum(bool(reading) for reading, _ in rows) <= len(rows) / 2:
        return False
    return not any(
        all(reading.get(convention) == gold for reading, gold in rows if reading)
        for convention in get_args(Numbering)
    )


def ambiguous_gold_error(table: Table, rival: FileColumn, because: str = "they disagree") -> InputError:
    """Return the error for a file in which two columns could hold the gold answer."""
    chosen = table.headers["answer"]
    return InputError(
        f"In {table.name}, both {chosen!r} and {rival.name!r} could hold the right answer, and "
        f"{because}. Say which with {setting('columns', f'answer={rival.name}')} or "
        f"{setting('columns', f'answer={chosen}')}."
    )


def gold_indices(
    name: str, answers: Sequence[str], options: Sequence[Sequence[str]], numbering: Numbering | None
) -> list[int | None]:
    """Return each answer's option index, or None if it names none. The whole file sets the convention."""
    readings = [_readings(*pair) for pair in zip(answers, options, strict=True)]
    _check_one_alphabet(name, [a for a, r in zip(answers, readings, strict=True) if "text" not in r])
    if numbering:
        return [reading.get(numbering) for reading in readings]
    usable = [reading for reading in readings if reading]
    conventions: tuple[Numbering, ...] = ("letters", "text", "from-0", "from-1")
    fitting = [convention for convention in conventions if all(convention in reading for reading in usable)]
    if fitting and (fitting[0] == "letters" or all(len({r[w] for w in fitting}) == 1 for r in usable)):
        return [reading.get(fitting[0]) for reading in readings]
    numbered = [r for r in usable if not {"letters", "text"} & set(r)]
    conflict = any(r["letters"] != r["text"] for r in usable if {"letters", "text"} <= set(r))
    if fitting or conflict or len(numbered) > len(usable) / 2:
        choices = " or ".join(fitting if fitting else conventions[:2] if conflict else conventions[2:])
        raise InputError(
            f"The answers in {name} can be read in more than one way, as numbers from 0 "
            f"or from 1, letters or option text. Say which with {setting('answers')}: {choices}."
        )
    return [reading.get("letters", reading.get("text")) for reading in readings]


def label_indices(
    name: str, answers: Sequence[str], labels: Sequence[str], numbering: Numbering | None
) -> list[int | None]:
    """Like `gold_indices`, but for rows that share their options. A label's text is tried first."""
    by_text = {_fold(label): index for index, label in enumerate(labels)}
    if not numbering and sum(_fold(answer) in by_text for answer in answers) > 0.9 * len(answers):
        return [by_text.get(_fold(answer)) for answer in answers]
    truths = [truth(label) for label in labels]
    if not numbering and len(labels) == 2 and set(truths) == set(map(truth, answers)) == {True, False}:
        return [truths.index(truth(answer)) for answer in answers]
    distinct = list(dict.fromkeys(answers))
    index_of = dict(
        zip(distinct, gold_indices(name, distinct, [labels] * len(distinct), numbering), strict=True)
    )
    return [index_of[answer] for answer in answers]
