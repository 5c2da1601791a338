"""A user's own file of questions."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from typing_extensions import override

from depthcal.files.memory import InMemory
from depthcal.files.tables import Table, read_table
from depthcal.questions.layouts import LABELLED, LAYOUT, NO_IDS
from depthcal.questions.rows import QuestionRows, row_error
from depthcal.questions.source import Benchmark
from depthcal.records import languages
from depthcal.records.errors import setting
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
        "options": " · ".join(
            f"{option_label(index)}. {text}" for index, text in enumerate(question.options)
        ),
        "answer": " or ".join(question.right_answers),
    }


class QuestionFile(Benchmark):
    """The questions of one file, of one sheet of a workbook, or of a table in memory."""

    parallel = False
    understood: ParseReport

    def __init__(self, source: Path | InMemory, options: FileOptions | None = None) -> None:
        super().__init__()
        self._options = options or FileOptions()
        self._by_language: dict[str, dict[str, Question]] = defaultdict(dict)
        table = read_table(source, LABELLED if self._options.labels else LAYOUT, options)
        self.path = source if isinstance(source, Path) else None
        self.name, self.sheet = source.name, table.sheet
        self.columns, self.labels = self._options.columns or None, self._options.labels
        self.sheet_was_chosen = self._options.sheet is not None

        parsed = QuestionRows(table, self._options)
        first = next(iter(parsed.questions.values()))
        self.understood = table.understood(parsed.kind, as_read(first))
        self.short_answer, self.shuffles = not first.options, parsed.shuffles
        self.notices += parsed.notices
        for number, question in parsed.questions.items():
            self._add(table, number, replace(question, id=question.id or question.digest))
        if "id" not in table.headers:
            self.notices.append(NO_IDS.format(self.name))

    def _add(self, table: Table, number: int, question: Question) -> None:
        """Add the question of row `number`, handling a repeated id as the user's options say."""
        earlier = self._by_language[question.language].setdefault(question.id, question)
        if earlier is question:
            return
        if earlier.digest != question.digest and self._options.duplicates == "refuse":
            raise row_error(
                table,
                number,
                f"uses the id {question.id!r} for a second question in {question.language!r}. "
                f"Give it its own id, or choose with {setting('duplicates', 'first')} or last",
            )
        if self._options.duplicates == "last":
            self._by_language[question.language][question.id] = question
        self.notices.append(f"Row {number} of {self.name} repeats a question; one is kept.")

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
