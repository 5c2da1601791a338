"""A user's own file of questions."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from typing_extensions import override

from depthcal import languages
from depthcal.errors import InputError, setting
from depthcal.files import cells
from depthcal.files.tables import Layout, Table, read_table
from depthcal.questions.golds import gold_indices
from depthcal.questions.source import Benchmark
from depthcal.records.files import FileOptions
from depthcal.records.keys import fingerprint
from depthcal.records.questions import LETTERS, Question

ID_NAMES = "sample_id question_id example_id item item_id qid"
LANGUAGE_NAMES = "lang locale language_code"
SUBJECT_NAMES = "category topic"
NO_IDS = "{} has no id column, so a question cannot be paired with its translations."


def _series(name: str) -> str | None:
    if match := re.fullmatch(r"(?:(?:option|choice|answer|opt)_?)?([a-z])", name):
        return f"option {LETTERS.index(match[1].upper()):02}"
    if match := re.fullmatch(r"(?:option|choice|mc_answer)_?(\d\d?)", name):
        return f"option {int(match[1]):02}"
    if match := re.fullmatch(r"(?:answer|alias)_?(\d\d?)", name):
        return f"also {match[1]}"
    return None


def _missing(names: set[str]) -> str | None:
    if "question" not in names:
        return "the column 'question'"
    return None if "answer" in names or "also 1" in names else "the column 'answer'"


LAYOUT = Layout(
    {
        "question": "query question_text prompt",
        "answer": "answers correct_answer gold answer_key target label correct",
        "options": "choices",
        "aliases": "accepted",
        "id": ID_NAMES,
        "language": LANGUAGE_NAMES,
        "subject": SUBJECT_NAMES,
        "context": "passage",
    },
    _missing,
    _series,
)


def _refuse(table: Table, number: int, problem: str) -> InputError:
    return InputError(f"Row {number} of {table.path.name} {problem}.")


def _option_columns(table: Table) -> list[str]:
    """The columns that hold one option each, in order."""
    names = sorted(name for name in table.headers if name.startswith("option "))
    numbers = [int(name.split()[1]) for name in names]
    if not numbers or numbers[0] > 1:  # a lone column "x" or "n" is not an option
        return []
    unbroken = [name for index, name in enumerate(names) if numbers[index] == numbers[0] + index]
    lettered = not table.headers[unbroken[0]].strip()[-1:].isdigit()
    if lettered and numbers[0]:
        raise InputError(f"{table.path.name} lacks the column of option A. Add it.")
    if numbers[0] + len(unbroken) + 1 in numbers:
        raise InputError(f"{table.path.name} lacks the column of option {LETTERS[len(unbroken)]}. Add it.")
    return unbroken


def _options(table: Table, number: int, row: dict[str, str], columns: list[str]) -> tuple[str, ...]:
    options = [row[name] for name in columns]
    if not columns:
        listed = row["options"]
        separator = next((mark for mark in "\n|;" if mark in listed), "\n")
        options = cells.as_list(listed) or [part.strip() for part in listed.split(separator)]
    while options and not options[-1]:
        options.pop()
    if not 2 <= len(options) <= len(LETTERS):
        raise _refuse(table, number, f"has {len(options)} option(s). Give it 2 to {len(LETTERS)}")
    if not all(options):
        raise _refuse(table, number, f"leaves option {LETTERS[options.index('')]} empty. Fill it in")
    return tuple(options)


def _accepted(table: Table, number: int, row: dict[str, str]) -> tuple[str, ...]:
    names = [name for name in table.headers if name in ("answer", "aliases") or name.startswith("also ")]
    parts = [part for name in names for part in cells.as_list(row[name]) or row[name].split("|")]
    accepted = tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if not accepted:
        raise _refuse(table, number, "has no answer. Fill it in, or remove the row")
    return accepted


def _unanswered(table: Table, number: int, row: dict[str, str], told: FileOptions) -> Question:
    if not row["question"]:
        raise _refuse(table, number, "has no question. Fill it in, or remove the row")
    try:
        language = cells.language(row.get("language", ""), told)
    except InputError as error:
        raise InputError(f"Row {number} of {table.path.name}: {error.message}") from error
    return Question(
        id=cells.identifier(row.get("id", "")),
        language=language,
        text=row["question"].replace("\r\n", "\n"),
        subject=row.get("subject", ""),
        context=row.get("context", "").replace("\r\n", "\n"),
    )


def _questions(table: Table, rows: dict[int, dict[str, str]], told: FileOptions) -> dict[int, Question]:
    """Each row's question, by the row's number."""
    found = {number: _unanswered(table, number, row, told) for number, row in rows.items()}
    columns = _option_columns(table)
    if not columns and "options" not in table.headers:
        return {n: replace(found[n], accepted=_accepted(table, n, row)) for n, row in rows.items()}
    listed = [_options(table, number, row, columns) for number, row in rows.items()]
    answers = [row.get("answer", "") for row in rows.values()]
    golds = gold_indices(table, answers, listed, told.answers)
    for number, answer, options, gold in zip(rows, answers, listed, golds, strict=True):
        if gold is None:
            way_out = f"Give a letter from A to {LETTERS[len(options) - 1]} or one option's text"
            raise _refuse(table, number, f"has the answer {answer[:60]!r}, which is no option. {way_out}")
        found[number] = replace(found[number], options=options, gold=gold)
    return found


class QuestionFile(Benchmark):
    """The questions of one file, or of one sheet of a workbook."""

    parallel = False

    def __init__(self, path: Path, options: FileOptions | None = None) -> None:
        super().__init__()
        self._told = options or FileOptions()
        self._found: dict[str, dict[str, Question]] = defaultdict(dict)
        table = read_table(path, LAYOUT, options)
        self.path, self.name, self.sheet = path, path.name, table.sheet
        self.sheet_was_chosen = self._told.sheet is not None
        self.notices += table.notices
        if table.overlong:
            problem = "has more cells than the header. Put quotes around text that holds the separator"
            raise _refuse(table, table.overlong[0], problem)
        rows = table.rows()
        while len(rows) > 1 and sum(map(bool, rows[max(rows)].values())) <= 1:
            self.notices.append(f"Row {rows.popitem()[0]} of {path.name} was taken for a note.")
        for number, question in _questions(table, rows, self._told).items():
            self._add(table, number, replace(question, id=question.id or question.digest))
            self.short_answer = not question.options
        if "id" not in table.headers:
            self.notices.append(NO_IDS.format(path.name))

    def _add(self, table: Table, number: int, question: Question) -> None:
        earlier = self._found[question.language].setdefault(question.id, question)
        if earlier is question:
            return
        if earlier.digest != question.digest and self._told.duplicates == "refuse":
            raise _refuse(
                table,
                number,
                f"uses the id {question.id!r} for a second question in {question.language!r}. "
                f"Give it its own id, or choose with {setting('duplicates', 'first')} or last",
            )
        if self._told.duplicates == "last":
            self._found[question.language][question.id] = question
        self.notices.append(f"Row {number} of {self.name} repeats a question; one is kept.")

    @property
    def place(self) -> str:
        """Identifies the file and the sheet, through any edit."""
        return fingerprint(str(self.path.resolve()), self.sheet)

    @property
    def content(self) -> str:
        """Identifies the questions, wherever they lie and in whatever order."""
        every = (question for found in self._found.values() for question in found.values())
        return fingerprint(sorted((question.language, question.id, question.digest) for question in every))

    @override
    def languages(self) -> list[str]:
        return languages.in_order(self._found)

    @override
    def questions(self, language: str) -> list[Question]:
        return list(self._found[language].values())
