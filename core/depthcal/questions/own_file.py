"""A user's own file of questions."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd
from typing_extensions import override

from depthcal.files.columns import FileColumn, squeezed
from depthcal.files.headers import MissingColumnsError
from depthcal.files.memory import InMemory
from depthcal.files.tables import Table, read_table
from depthcal.questions import ids
from depthcal.questions.layouts import LABELLED, LAYOUT, NO_IDS, needs_labels_error
from depthcal.questions.rows import QuestionRows, row_error
from depthcal.questions.source import Benchmark
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ParseReport
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Question, option_label


def as_read(question: Question) -> dict[str, str]:
    """Return a question's fields as text, for a user to check."""
    return {
        "language": languages.name(question.language),
        "id": question.id,
        "subject": question.subject,
        "context": question.context,
        "question": question.text,
        **{f"{{{name}}}": text for name, text in question.fields},
        "options": " · ".join(
            f"{option_label(index)}. {text}" for index, text in enumerate(question.options)
        ),
        "answer": " or ".join(question.right_answers),
    }


def _read(source: Path | InMemory, options: FileOptions) -> Table:
    """Read a table of questions, or of texts to classify if the user has named the classes."""
    try:
        return read_table(source, LABELLED if options.labels else LAYOUT, options)
    except MissingColumnsError as error:
        try:
            texts = read_table(source, LABELLED, options)
        except InputError:
            raise error from None
        raise (error if any(map(_holds_options, texts.unused)) else needs_labels_error(texts)) from None


def _holds_options(column: FileColumn) -> bool:
    name = squeezed(column.name)
    return name in LAYOUT.spellings("options") or re.fullmatch(LAYOUT.series["options"], name) is not None


def _with_distinct_ids(parsed: QuestionRows) -> dict[int, Question]:
    """Return each row's question under an id that no other question of its language has."""
    questions = parsed.questions
    rows = pd.DataFrame(
        {
            "language": question.language,
            "item": question.id or question.digest,
            "dataset": parsed.rows[number].get("dataset", "") if question.id else "",
            "subject": question.subject if question.id else "",
            "question": fingerprint(question.context, question.text, question.options, question.fields),
        }
        for number, question in questions.items()
    )
    distinct = ids.told_apart(rows, ["language"], ["dataset", "subject"], "question")
    return {
        number: replace(q, id=item) for (number, q), item in zip(questions.items(), distinct, strict=True)
    }


class QuestionFile(Benchmark):
    """The questions of one file, of one sheet of a workbook, or of a table in memory."""

    parallel = False
    understood: ParseReport

    def __init__(self, source: Path | InMemory, options: FileOptions | None = None) -> None:
        super().__init__()
        self._options = options or FileOptions()
        self._repeated_rows: list[int] = []
        self._by_language: dict[str, dict[str, Question]] = defaultdict(dict)
        table = _read(source, self._options)
        self.path = source if isinstance(source, Path) else None
        self.name, self.sheet = source.name, table.sheet
        self.columns, self.labels = self._options.columns or None, self._options.labels
        self.sheet_was_chosen = self._options.sheet is not None

        parsed = QuestionRows(table, self._options)
        first = next(iter(parsed.questions.values()))
        self.understood = parsed.table.understood(parsed.kind, as_read(first))
        self.short_answer, self.shuffles = not first.options, parsed.shuffles
        self.notices += parsed.notices
        for number, question in _with_distinct_ids(parsed).items():
            self._add(table, number, question)
        if "id" not in table.headers:
            self.notices.append(NO_IDS.format(self.name))
        if rows := self._repeated_rows:
            more = f", and so do {len(rows) - 1:,} more rows" if len(rows) > 1 else ""
            self.notices.append(f"Row {rows[0]} of {self.name} repeats a question{more}; one is kept.")

    def _add(self, table: Table, number: int, question: Question) -> None:
        """Add the question of row `number`, handling a repeated id as the user's options say."""
        earlier = self._by_language[question.language].setdefault(question.id, question)
        if earlier is question:
            return
        if earlier.digest != question.digest and self._options.duplicates == "refuse":
            raise row_error(
                table,
                number,
                f"repeats the question {question.id!r} in {question.language!r} with another answer. "
                f"Correct it, or choose with {setting('duplicates', 'first')} or last",
            )
        if self._options.duplicates == "last":
            self._by_language[question.language][question.id] = question
        self._repeated_rows.append(number)

    @property
    def place(self) -> str:
        """A hash of the file's path, the sheet and the named columns. Editing the file does not change it.

        A table in memory has no path, so its content is hashed, and an edit makes it another source.
        """
        return fingerprint(str(self.path.resolve()) if self.path else self.content, self.sheet, self.columns)

    @property
    def content(self) -> str:
        """A hash of the questions, independent of their order and of the file's path."""
        every = (question for by_id in self._by_language.values() for question in by_id.values())
        return fingerprint(sorted((question.language, question.id, question.digest) for question in every))

    @override
    def languages(self) -> list[str]:
        return languages.in_order(self._by_language)

    @override
    def questions(self, language: str) -> list[Question]:
        return list(self._by_language[language].values())
