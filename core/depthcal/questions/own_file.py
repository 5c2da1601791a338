"""A user's own file of questions."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from typing_extensions import override

from depthcal.files.memory import InMemory
from depthcal.files.tables import Table, read_table
from depthcal.questions.layouts import LABELLED, LAYOUT, NO_IDS
from depthcal.questions.rows import QuestionRows, refuse
from depthcal.questions.source import Benchmark
from depthcal.records import languages
from depthcal.records.errors import setting
from depthcal.records.file_options import FileOptions, ParseReport
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Question, option_label


def as_read(question: Question) -> dict[str, str]:
    """A question by field, for a user to check."""
    return {
        "language": languages.name(question.language),
        "id": question.id,
        "subject": question.subject,
        "context": question.context,
        "question": question.text,
        "options": " · ".join(f"{option_label(at)}. {text}" for at, text in enumerate(question.options)),
        "answer": " or ".join(question.right_answers),
    }


class QuestionFile(Benchmark):
    """The questions of one file, of one sheet of a workbook, or of a table in memory."""

    parallel = False
    understood: ParseReport

    def __init__(self, source: Path | InMemory, options: FileOptions | None = None) -> None:
        super().__init__()
        self._told = options or FileOptions()
        self._found: dict[str, dict[str, Question]] = defaultdict(dict)
        table = read_table(source, LABELLED if self._told.labels else LAYOUT, options)
        self.path = source if isinstance(source, Path) else None
        self.name, self.sheet = source.name, table.sheet
        self.columns, self.labels = self._told.columns or None, self._told.labels
        self.sheet_was_chosen = self._told.sheet is not None

        read = QuestionRows(table, self._told)
        first = next(iter(read.questions.values()))
        self.understood = table.understood(read.kind, as_read(first))
        self.short_answer, self.shuffles = not first.options, read.shuffles
        self.notices += read.notices
        for number, question in read.questions.items():
            self._add(table, number, replace(question, id=question.id or question.digest))
        if "id" not in table.headers:
            self.notices.append(NO_IDS.format(self.name))

    def _add(self, table: Table, number: int, question: Question) -> None:
        earlier = self._found[question.language].setdefault(question.id, question)
        if earlier is question:
            return
        if earlier.digest != question.digest and self._told.duplicates == "refuse":
            raise refuse(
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
        """Identifies the file, the sheet and the columns that were named, through any edit.

        A table in memory has no place, so it is another source once it is edited.
        """
        return fingerprint(str(self.path.resolve()) if self.path else self.content, self.sheet, self.columns)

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
