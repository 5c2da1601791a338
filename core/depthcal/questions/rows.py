"""The rows of a user's table as questions."""

from dataclasses import replace

from depthcal.files import cells
from depthcal.files.columns import squeezed
from depthcal.files.tables import Table, name_rows
from depthcal.questions import golds, layouts, yes_no
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import MOST_OPTIONS, Question, option_label

_FEWEST_FOR_A_HABIT = 12  # so many questions with one gold letter are no coincidence


def refuse(table: Table, number: int, problem: str) -> InputError:
    """The error for a row that cannot be used."""
    return InputError(f"Row {number} of {table.path.name} {problem}.")


def _text(cell: str) -> str:
    """A list of paragraphs is one text."""
    listed = cells.as_list(cell) if cell.startswith('["') else None
    return ("\n".join(listed) if listed else cell).replace("\r\n", "\n")


def _several(cell: str) -> list[str]:
    """The accepted answers in a cell. `[0, 1]`, `|x|` and `P(A|B)` are one answer each."""
    if ('"' in cell or "'" in cell or cell == "[]") and (listed := cells.as_list(cell)) is not None:
        return listed
    parts = [part.strip() for part in cell.split("|")]
    are_whole = all(
        part.count("(") == part.count(")") and part.count("{") == part.count("}") for part in parts
    )
    return parts if all(parts) and are_whole else [cell]


def _listed_options(cell: str) -> list[str]:
    separator = next((mark for mark in "\n|;" if mark in cell), "\n")
    return cells.as_list(cell) or [part.strip() for part in cell.split(separator)]


class QuestionRows:
    """A table's `questions` by their row numbers, what `kind` they are, and what a user should be told."""

    def __init__(self, table: Table, told: FileOptions) -> None:
        self.table, self.told = table, told
        self.notices = list(table.notices)
        self.shuffles = False
        if table.overlong:
            problem = "has more cells than the header. Put quotes around text that holds the separator"
            raise refuse(table, table.overlong[0], problem)
        self.rows = table.rows()
        while len(self.rows) > 1 and sum(map(bool, self.rows[max(self.rows)].values())) <= 1:
            self.notices.append(f"Row {self.rows.popitem()[0]} of {table.path.name} was taken for a note.")
        table.sample = {number: row for number, row in table.sample.items() if number in self.rows}
        self.named = told.named_columns()
        self.questions = self._unanswered()
        self._settle_numbered_answers()
        if told.labels:
            self._read_labels(told.labels)
        elif "options" in self.named and not self.named["options"]:
            self._read_short_answers()
        elif "options" in table.mapped or "wrong options" in table.mapped:
            self._read_choices()
        elif not self._read_yes_or_no():
            layouts.check_no_options_are_unused(table)
            self._read_short_answers()

    def _language(self, number: int, row: dict[str, str]) -> str:
        text = row.get("language") or self.told.language or languages.UNDETERMINED
        try:
            languages.normalise(text)
        except InputError as error:
            raise InputError(f"Row {number} of {self.table.path.name}: {error.message}") from error
        return text

    def _unanswered(self) -> dict[int, Question]:
        spelled = {number: self._language(number, row) for number, row in self.rows.items()}
        codes, found = languages.kept_apart(spelled.values()), {}
        for number, row in self.rows.items():
            if not row["question"]:
                raise refuse(self.table, number, "has no question. Fill it in, or remove the row")
            found[number] = Question(
                id=cells.identifier(row.get("id", "")),
                language=codes[spelled[number]],
                text=_text(row["question"]),
                subject=row.get("subject", ""),
                context=_text(row.get("context", "")),
            )
        return found

    def _settle_numbered_answers(self) -> None:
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
                f"has {len(options)} option(s). Give it 2 to {MOST_OPTIONS}, or mend {setting('columns')}"
            )
            raise refuse(self.table, number, problem)
        if not all(options):
            raise refuse(
                self.table, number, f"leaves option {option_label(options.index(''))} empty. Fill it in"
            )
        return tuple(options)

    def _labels(self, row: dict[str, str]) -> list[str]:
        """The names that a row gives its own options, as ARC does."""
        keyed = cells.structure(row.get("options", ""))
        return sorted(keyed) if isinstance(keyed, dict) else cells.as_list(row.get("labels", "")) or []

    def _golds(self, listed: list[tuple[str, ...]]) -> list[int | None]:
        table, rows = self.table, list(self.rows.values())
        answers = [row.get("answer", "") for row in rows]
        gold_column = table.mapped.get("answer", [None])[0]
        if not self.option_parts or gold_column in table.mapped["options"]:
            self.shuffles = True
            return [
                options.index(a) if a in options else None for a, options in zip(answers, listed, strict=True)
            ]
        labels = [self._labels(row) for row in rows]
        if all(answer in own for answer, own in zip(answers, labels, strict=True)) and not self.told.answers:
            return [own.index(answer) for answer, own in zip(answers, labels, strict=True)]
        only_items = [
            found[0] if len(found := _several(a)) == 1 and a.startswith("[") else a for a in answers
        ]
        answers = [
            a if a in options else item for a, item, options in zip(answers, only_items, listed, strict=True)
        ]
        return golds.gold_indices(table.path, answers, listed, self.told.answers)

    def _read_choices(self) -> None:
        table, self.kind = self.table, "multiple-choice questions"
        wrong_parts = table.parts("wrong options")
        listed = [self._options(number, row, wrong_parts) for number, row in self.rows.items()]
        found = self._golds(listed)
        for number, options, gold in zip(self.rows, listed, found, strict=True):
            if gold is None:
                way_out = (
                    f"Give a letter from A to {option_label(len(options) - 1)} or one option's text, or "
                    f"name another column with {setting('columns')}"
                )
                answer = self.rows[number].get("answer", "")[:60]
                raise refuse(table, number, f"has the answer {answer!r}, which is no option. {way_out}")
            self.questions[number] = replace(self.questions[number], options=options, gold=gold)
        for rival in () if "answer" in self.named else golds.rivals(table):
            if golds.says_otherwise(table.first_cells(rival), found, listed):
                raise golds.which_is_gold(table, rival)
        distinct = {question.id or question.text for question in self.questions.values()}
        self.shuffles |= len(set(found)) == 1 and len(distinct) >= _FEWEST_FOR_A_HABIT

    def _read_labels(self, labels: tuple[str, ...]) -> None:
        self.kind = f"texts with one of {len(labels)} labels"
        self._check_no_rival()
        answers = [row["answer"] for row in self.rows.values()]
        found = golds.label_indices(self.table.path, answers, labels, self.told.answers)
        for number, answer, gold in zip(self.rows, answers, found, strict=True):
            if gold is None:
                problem = f"has the label {answer[:60]!r}. Mend it, or add it to {setting('labels')}"
                raise refuse(self.table, number, problem)
            self.questions[number] = replace(self.questions[number], options=labels, gold=gold)

    def _check_no_rival(self) -> None:
        table = self.table
        for rival in () if "answer" in self.named or "answer" not in table.mapped else golds.rivals(table):
            own, other = (table.first_cells(column) for column in (table.mapped["answer"][0], rival))
            if any(
                theirs and _several(ours) != _several(theirs) for ours, theirs in zip(own, other, strict=True)
            ):
                raise golds.which_is_gold(table, rival)

    def _read_yes_or_no(self) -> bool:
        is_a_label = squeezed(self.table.headers.get("answer", "")) == "label"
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
            accepted = tuple(dict.fromkeys(text for part in parts for text in _several(row[part]) if text))
            if accepted:
                self.questions[number] = replace(self.questions[number], accepted=accepted)
            elif row.get("answer") == "[]":
                unanswerable.append(number)
                del self.questions[number]
            else:
                raise refuse(table, number, "has no answer. Fill it in, or remove the row")
        if not self.questions:
            raise InputError(
                f"No row of {table.path.name} has an answer. Use a part of the data set that has them."
            )
        self.notices += name_rows(table.path, {"list no answer": unanswerable})
