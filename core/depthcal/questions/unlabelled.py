"""A table of questions without their answers, which a calibrator is to answer."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from typing_extensions import override

from depthcal.files.columns import Layout
from depthcal.files.tables import Table
from depthcal.questions import layouts
from depthcal.questions.rows import QuestionRows
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import MOST_OPTIONS


def _missing(names: Collection[str]) -> str | None:
    return None if "question" in names else "the column 'question'"


def layout(*, has_labels: bool) -> Layout:
    """Return the columns of questions, or of texts to classify, with no need for an answer."""
    return replace(
        layouts.LABELLED if has_labels else layouts.LAYOUT,
        missing=_missing,
        by_position=lambda width: (
            "question=1" + f",options={'+'.join(map(str, range(2, width + 1)))}" * (width > 1)
        ),
    )


class UnlabelledRows(QuestionRows):
    """The `questions` of a table by row number, without languages, and the `problems` of its other rows."""

    def __init__(self, table: Table, file_options: FileOptions, *, has_options: bool) -> None:
        self.table, self.file_options, self.rows = table, file_options, table.rows()
        self.problems: dict[str, list[int]] = defaultdict(list)
        self._reject(table.overlong, "have more cells than the header")
        self._reject([number for number, row in self.rows.items() if not row["question"]], "have no question")
        self.option_parts = (table.parts("options") or table.parts("numbered answers")) if has_options else []
        options = self._every_rows_options() if self.option_parts else [()] * len(self.rows)
        self.questions = {
            number: replace(question, options=own)
            for (number, question), own in zip(self._bare_questions().items(), options, strict=True)
        }

    def _reject(self, numbers: list[int], problem: str) -> None:
        self.problems[problem] += numbers
        for number in numbers:
            del self.rows[number]

    @override
    def _language(self, number: int, row: dict[str, str]) -> str:
        return languages.UNDETERMINED  # a calibrator knows languages by its own codes

    def _every_rows_options(self) -> list[tuple[str, ...]]:
        found = []
        for number, row in list(self.rows.items()):
            try:
                found.append(self._options(number, row, []))
            except InputError:
                self._reject([number], f"do not have 2 to {MOST_OPTIONS} options, or have an empty one")
        return self._take_off_labels(found)
