"""A user's own file of questions."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from depthcal import languages
from depthcal.datasets.source import Benchmark
from depthcal.datasets.tables import Layout, Table, cells, read_table
from depthcal.errors import InputError
from depthcal.records import LETTERS, FileOptions, Question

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


def _refuse(table: Table, record: dict[str, Any], problem: str) -> InputError:
    return InputError(f"Row {record['row']} of {table.path.name} {problem}.")


def _option_columns(table: Table) -> list[str]:
    names = sorted(name for name in table.headers if name.startswith("option "))
    numbers = [int(name.split()[1]) for name in names]
    if not numbers or numbers[0] > 1:  # a lone column "x" or "n" is not an option
        return []
    run = [name for index, name in enumerate(names) if numbers[index] == numbers[0] + index]
    lettered = not table.headers[run[0]].strip()[-1:].isdigit()
    gap = (
        0
        if lettered and numbers[0]
        else len(run)
        if numbers[len(run) :][:1] == [numbers[0] + len(run) + 1]
        else None
    )
    if gap is not None:
        raise InputError(f"{table.path.name} lacks the column of option {LETTERS[gap]}. Add it.")
    return run


def _options(table: Table, record: dict[str, Any], columns: list[str]) -> tuple[str, ...]:
    options = [record[name] for name in columns]
    if not columns:
        listed = record["options"]
        separator = next((mark for mark in "\n|;" if mark in listed), "\n")
        options = cells.as_list(listed) or [part.strip() for part in listed.split(separator)]
    while options and not options[-1]:
        options.pop()
    if not all(options):
        raise _refuse(table, record, f"leaves option {LETTERS[options.index('') % 26]} empty. Fill it in")
    if not 2 <= len(options) <= len(LETTERS):
        raise _refuse(table, record, f"has {len(options)} option(s). Give it 2 to {len(LETTERS)}")
    return tuple(options)


def _accepted(table: Table, record: dict[str, Any]) -> tuple[str, ...]:
    names = [n for n in table.headers if n in ("answer", "aliases") or n.startswith("also ")]
    parts = [part for n in names for part in cells.as_list(record[n]) or record[n].split("|")]
    accepted = tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if not accepted:
        raise _refuse(table, record, "has no answer. Fill it in, or remove the row")
    return accepted


def _golds(
    table: Table, records: list[dict[str, Any]], options: FileOptions
) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Each row's options and gold."""
    columns = _option_columns(table)
    if not columns and "options" not in table.headers:
        return [((), _accepted(table, record)) for record in records]
    listed = [_options(table, record, columns) for record in records]
    answers = [record.get("answer", "") for record in records]
    found: list[tuple[tuple[str, ...], tuple[str, ...]]] = []
    indices = cells.gold_indices(table, answers, listed, options.answers)
    for record, answer, choices, index in zip(records, answers, listed, indices, strict=True):
        if index is None:
            way_out = f"Give a letter from A to {LETTERS[len(choices) - 1]} or one option's text"
            raise _refuse(table, record, f"has the answer {answer[:60]!r}, which is no option. {way_out}")
        found.append((choices, (LETTERS[index],)))
    return found


class QuestionFile(Benchmark):
    parallel = False

    def __init__(self, path: Path, options: FileOptions | None = None) -> None:
        super().__init__()
        self.path, self.name = path, path.name
        self._options = options or FileOptions()
        self._found: dict[str, dict[str, Question]] = defaultdict(dict)
        table = read_table(path, LAYOUT, options)
        self.headers = table.headers
        self.notices += table.notices
        if table.overlong:
            problem = "has more cells than the header. Put quotes around text that holds the separator"
            raise _refuse(table, {"row": table.overlong[0]}, problem)
        records = table.records()
        while len(records) > 1 and sum(map(bool, records[-1].values())) <= 2:  # `row` and a remark
            self.notices.append(f"Row {records.pop()['row']} of {path.name} was taken for a note.")
        for record, (choices, gold) in zip(records, _golds(table, records, self._options), strict=True):
            self._add(table, record, choices, gold)
        self.short_answer = not choices
        if "id" not in table.headers:
            self.notices.append(NO_IDS.format(path.name))

    def _add(
        self, table: Table, record: dict[str, Any], options: tuple[str, ...], gold: tuple[str, ...]
    ) -> None:
        if not record["question"]:
            raise _refuse(table, record, "has no question. Fill it in, or remove the row")
        try:
            language = cells.language(record.get("language", ""), self._options)
        except InputError as error:
            raise InputError(f"Row {record['row']} of {self.name}: {error}") from error
        question = Question(
            id=cells.identifier(record.get("id", "")),
            language=language,
            text=record["question"].replace("\r\n", "\n"),
            options=options,
            gold=gold,
            subject=record.get("subject", ""),
            context=record.get("context", "").replace("\r\n", "\n"),
        )
        question = replace(question, id=question.id or question.digest)
        earlier = self._found[language].setdefault(question.id, question)
        if earlier is question:
            return
        if earlier.digest != question.digest and self._options.duplicates == "refuse":
            raise _refuse(
                table,
                record,
                f"uses the id {question.id!r} for a second question in {language!r}. "
                "Give it its own id, or choose with --duplicates first or last",
            )
        if self._options.duplicates == "last":
            self._found[language][question.id] = question
        self.notices.append(f"Row {record['row']} of {self.name} repeats a question; one is kept.")

    def languages(self) -> list[str]:
        return languages.in_order(self._found)

    def questions(self, language: str) -> list[Question]:
        return list(self._found[language].values())
