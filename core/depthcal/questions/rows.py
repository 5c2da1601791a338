"""The rows of a user's table as questions."""

from dataclasses import replace

from depthcal.files import cells, letters
from depthcal.files.columns import squeezed
from depthcal.files.formats import cell_text
from depthcal.files.tables import Table, name_rows
from depthcal.questions import golds, layouts, solutions, yes_no
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import MOST_OPTIONS, Question, option_label

_MIN_ROWS_TO_SHUFFLE = 12  # from this many questions on, a constant gold letter is not chance
_MOST_CLASSES = 30  # more distinct answers are taken for short answers
_CLASS_COLUMNS = ("label", "target", "targets")


def row_error(table: Table, number: int, problem: str) -> InputError:
    """Return the error for a row that cannot be used."""
    return InputError(f"Row {number} of {table.name} {problem}.")


def _text(cell: str) -> str:
    """Return a cell's text, joining a list of paragraphs into one."""
    listed = cells.as_list(cell) if cell.startswith('["') else None
    return ("\n".join(listed) if listed else cell).replace("\r\n", "\n")


def _split_answers(cell: str) -> list[str]:
    """Split a cell into its accepted answers. `[0, 1]`, `|x|` and `P(A|B)` are one answer each."""
    if ('"' in cell or "'" in cell or cell == "[]") and (listed := cells.as_list(cell)) is not None:
        return listed
    if (final := solutions.final_answer(cell)) != cell:
        return [final]
    parts = [part.strip() for part in cell.split("|")]
    are_balanced = all(
        part.count("(") == part.count(")") and part.count("{") == part.count("}") for part in parts
    )
    return parts if all(parts) and are_balanced else [cell]


def _is_a_note(row: dict[str, str]) -> bool:
    """Return whether a table's last row is a remark or a spreadsheet's total."""
    return sum(map(bool, row.values())) <= 1 or row["question"] == "Total"


def _only_item(answer: str, options: tuple[str, ...]) -> str:
    """Return the one item of an answer such as ["B"], unless an option is that very list."""
    items = cells.as_list(answer) if answer.startswith("[") and answer not in options else None
    return items[0] if items and len(items) == 1 else answer


def _listed_options(cell: str) -> list[str]:
    separator = next((mark for mark in "\n|;" if mark in cell), "\n")
    return cells.as_list(cell) or [part.strip() for part in cell.split(separator)]


class QuestionRows:
    """A parsed table: its `questions` by row number, their `kind`, and `notices` for the user."""

    def __init__(self, table: Table, file_options: FileOptions) -> None:
        if "options" in table.cells and table.cells["options"].isin(["", "[]"]).all():
            table = table.without("options")
        self.table, self.file_options = table, file_options
        self.notices = list(table.notices)
        self.shuffles = False
        if table.overlong:
            problem = "has more cells than the header. Put quotes around text that holds the separator"
            raise row_error(table, table.overlong[0], problem)
        self.rows = table.rows()
        while len(self.rows) > 1 and _is_a_note(self.rows[max(self.rows)]):
            self.notices.append(
                f"Row {self.rows.popitem()[0]} of {table.name} looks like a note and was left out."
            )
        table.sample = {number: row for number, row in table.sample.items() if number in self.rows}
        self.named = file_options.named_columns()
        self.questions = self._bare_questions()
        self._find_option_columns()
        if file_options.labels:
            self._read_labels(file_options.labels)
        elif "options" in self.named and not self.named["options"]:
            self._read_short_answers()
        elif "options" in table.mapped or "wrong options" in table.mapped:
            self._read_choices()
        elif not self._read_yes_or_no():
            layouts.check_no_options_are_unused(table)
            self._check_no_classes()
            self._read_short_answers()

    def _language(self, number: int, row: dict[str, str]) -> str:
        text = row.get("language") or self.file_options.language or languages.UNDETERMINED
        try:
            languages.normalise(text)
        except InputError as error:
            raise InputError(f"Row {number} of {self.table.name}: {error.message}") from error
        return text

    def _bare_questions(self) -> dict[int, Question]:
        """Return each row's question, still without options or answers."""
        spellings = {number: self._language(number, row) for number, row in self.rows.items()}
        codes, questions = languages.kept_apart(spellings.values()), {}
        for number, row in self.rows.items():
            if not row["question"]:
                raise row_error(self.table, number, "has no question. Fill it in, or remove the row")
            questions[number] = Question(
                id=cells.identifier(row.get("id", "")),
                language=codes[spellings[number]],
                text=_text(row["question"]),
                subject=row.get("subject") or row.get("dataset", ""),
                context=_text(row.get("context", "")),
                fields=tuple((name, _text(row[f"{{{name}}}"])) for name in self.file_options.shown),
            )
        return questions

    def _find_option_columns(self) -> None:
        """Set the columns that hold the options, which may be `answer_1`, `answer_2`, ..."""
        table = self.table
        self.option_parts = table.parts("options")
        if "numbered answers" not in table.mapped or "options" in self.named or self.option_parts:
            return
        if layouts.numbered_answers_are_options(table):
            self.option_parts = table.parts("numbered answers")
            table.mapped["options"] = table.mapped.pop("numbered answers")

    def _cells(self, row: dict[str, str], parts: list[str]) -> list[str]:
        return [row[part] for part in parts] if len(parts) != 1 else _listed_options(row[parts[0]])

    def _options(self, number: int, row: dict[str, str], wrong_parts: list[str]) -> tuple[str, ...]:
        if self.option_parts:
            options = self._cells(row, self.option_parts)
        else:
            options = [row.get("answer", ""), *self._cells(row, wrong_parts)]
        while options and not options[-1]:
            options.pop()
        if not 2 <= len(options) <= MOST_OPTIONS:
            problem = (
                f"has {len(options)} option(s). Give it 2 to {MOST_OPTIONS}, or correct {setting('columns')}"
            )
            raise row_error(self.table, number, problem)
        if not all(options):
            raise row_error(
                self.table, number, f"leaves option {option_label(options.index(''))} empty. Fill it in"
            )
        return tuple(options)

    def _labels(self, row: dict[str, str]) -> list[str]:
        """Return the labels that a row gives its options, as ARC does."""
        keyed = cells.structure(row.get("options", ""))
        return sorted(keyed) if isinstance(keyed, dict) else cells.as_list(row.get("labels", "")) or []

    def _take_off_labels(self, row_options: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """Return the options without their own letters, if most rows have those, and keep them as labels."""
        labelled = [letters.split_labels(options) for options in row_options]
        if not self.option_parts or sum(map(bool, labelled)) <= len(labelled) / 2:
            return row_options  # a few may be A. Lincoln and B. Franklin
        for row, options, by_label in zip(self.rows.values(), row_options, labelled, strict=True):
            if by_label:
                row["labels"] = cell_text(list(by_label))
                answer = _only_item(row.get("answer", ""), options)
                row["answer"] = dict(zip(options, by_label.values(), strict=True)).get(answer, answer)
        return [
            tuple(found.values()) if found else kept
            for found, kept in zip(labelled, row_options, strict=True)
        ]

    def _golds(self, row_options: list[tuple[str, ...]]) -> list[int | None]:
        """Return the index of each row's right option, or None where the answer names no option."""
        table, rows = self.table, list(self.rows.values())
        answers = [
            _only_item(row.get("answer", ""), options) for row, options in zip(rows, row_options, strict=True)
        ]
        gold_column = table.mapped.get("answer", [None])[0]
        if not self.option_parts or gold_column in table.mapped["options"]:
            self.shuffles = True
            return [
                options.index(a) if a in options else None
                for a, options in zip(answers, row_options, strict=True)
            ]
        labels = [self._labels(row) for row in rows]
        if (
            all(answer in row_labels for answer, row_labels in zip(answers, labels, strict=True))
            and not self.file_options.answers
        ):
            return [row_labels.index(answer) for answer, row_labels in zip(answers, labels, strict=True)]
        return golds.gold_indices(table.name, answers, row_options, self.file_options.answers)

    def _read_choices(self) -> None:
        table, self.kind = self.table, "multiple-choice questions"
        wrong_parts = table.parts("wrong options")
        row_options = [self._options(number, row, wrong_parts) for number, row in self.rows.items()]
        row_options = self._take_off_labels(row_options)
        indices = self._golds(row_options)
        for number, options, gold in zip(self.rows, row_options, indices, strict=True):
            if gold is None:
                way_out = (
                    f"Give a letter from A to {option_label(len(options) - 1)} or one option's text, or "
                    f"name another column with {setting('columns')}"
                )
                answer = self.rows[number].get("answer", "")[:60]
                raise row_error(
                    table, number, f"has the answer {answer!r}, which is not an option. {way_out}"
                )
            self.questions[number] = replace(self.questions[number], options=options, gold=gold)
        for rival in () if "answer" in self.named else golds.rivals(table):
            if golds.disagrees(table.first_cells(rival), indices, row_options):
                raise golds.ambiguous_gold_error(table, rival)
        distinct = {question.id or question.text for question in self.questions.values()}
        self.shuffles |= len(set(indices)) == 1 and len(distinct) >= _MIN_ROWS_TO_SHUFFLE

    def _read_labels(self, labels: tuple[str, ...]) -> None:
        self.kind = f"texts with one of {len(labels)} labels"
        self._check_no_rival()
        answers = [row["answer"] for row in self.rows.values()]
        indices = golds.label_indices(self.table.name, answers, labels, self.file_options.answers)
        for number, answer, gold in zip(self.rows, answers, indices, strict=True):
            if gold is None:
                problem = f"has the label {answer[:60]!r}. Correct it, or add it to {setting('labels')}"
                raise row_error(self.table, number, problem)
            self.questions[number] = replace(self.questions[number], options=labels, gold=gold)

    def _check_no_rival(self) -> None:
        """Refuse a table in which another column could hold the answers, and disagrees."""
        table = self.table
        for rival in () if "answer" in self.named or "answer" not in table.mapped else golds.rivals(table):
            chosen, other = (table.first_cells(column) for column in (table.mapped["answer"][0], rival))
            if any(
                theirs and _split_answers(ours) != _split_answers(theirs)
                for ours, theirs in zip(chosen, other, strict=True)
            ):
                raise golds.ambiguous_gold_error(table, rival)

    def _check_no_classes(self) -> None:
        """Refuse to read texts as short-answer questions if the few answers that they share are classes."""
        if squeezed(self.table.headers.get("answer", "")) not in _CLASS_COLUMNS:
            return
        answers = [row["answer"] for row in self.rows.values()]
        repeat = len(set(answers)) <= min(len(answers) / 2, _MOST_CLASSES)
        are_amounts = squeezed(self.table.headers["answer"]) != "label" and answers[0].isdecimal()
        if repeat and not are_amounts:
            raise layouts.needs_labels_error(self.table)

    def _read_yes_or_no(self) -> bool:
        """Read the rows as yes-or-no questions if all answers allow it, and return whether they did."""
        is_a_label = squeezed(self.table.headers.get("answer", "")) == "label"
        is_a_label &= not squeezed(self.table.headers["question"]).startswith("input")  # it asks nothing
        verdicts = yes_no.verdicts(
            [row.get("answer", "") for row in self.rows.values()], numbers_too=is_a_label
        )
        if verdicts is None:
            return False
        if is_a_label and self.rows[min(self.rows)]["answer"][0].isdecimal():
            layouts.check_no_options_are_unused(self.table)
        self._check_no_rival()
        self.kind = "yes-or-no questions"
        for (number, question), is_yes in zip(self.questions.items(), verdicts, strict=True):
            self.questions[number] = replace(
                question, options=yes_no.options(question.language), gold=int(not is_yes)
            )
        return True

    def _read_short_answers(self) -> None:
        table, self.kind = self.table, "short-answer questions"
        self._check_no_rival()
        parts = [part for name in ("answer", "aliases", "numbered answers") for part in table.parts(name)]
        unanswerable = []
        for number, row in self.rows.items():
            accepted = tuple(
                dict.fromkeys(text for part in parts for text in _split_answers(row[part]) if text)
            )
            if accepted:
                self.questions[number] = replace(self.questions[number], accepted=accepted)
            elif row.get("answer") == "[]":
                unanswerable.append(number)
                del self.questions[number]
            else:
                raise row_error(table, number, "has no answer. Fill it in, or remove the row")
        if not self.questions:
            raise InputError(
                f"No row of {table.name} has an answer. Use a part of the data set that has them."
            )
        self.notices += name_rows(table.name, {"list no answer": unanswerable})
        too_long = [q for q in self.questions.values() if all(map(solutions.is_long, q.accepted))]
        if len(too_long) > len(self.questions) / 2 and "answer" not in self.named:
            raise InputError(
                f"Most answers in {table.name} are long texts, such as worked solutions, which no short "
                f"answer would match. Name the column of the final answers with {setting('columns')}."
            )
