"""Import of a user's verdicts from an edited export of short answers."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import get_args

from depthcal.files import cells
from depthcal.files.tables import Table, name_rows
from depthcal.ingest.importers.imported import Imported
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.file_options import FileOptions
from depthcal.records.measurements import ShortAnswers
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import Match
from depthcal.store import Store, grades, reading
from depthcal.store.snapshot import Snapshot


def _normalised(text: str) -> str:
    """Remove what a spreadsheet may change: spacing, case, control characters and a leading apostrophe."""
    return re.sub(r"[\s\x00-\x1f\ufffd]", "", text).lstrip("'").casefold()


def _differs(cell: str | None, stored: str | None) -> bool:
    """Return whether a cell holds another text than the store. Either side may have no text."""
    if not cell or not stored:
        return False
    return _normalised(cell) != _normalised(stored) and not math.isclose(
        cells.number(cell), cells.number(stored)
    )


def _exported_rule(table: Table, info: RunInfo) -> Match:
    """Return the rule under which a table was exported, as its provenance says, or else the run's own."""
    for cell in table.cells["provenance"].unique() if "provenance" in table.cells else ():
        with suppress(ValueError, LookupError, TypeError):
            provenance = json.loads(cell)
            if provenance["run"] == info.run and provenance["read_as"]["rule"] in get_args(Match):
                return provenance["read_as"]["rule"]
    return info.match or "lenient"


def _grade_action(row: Mapping[str, str], verdict: bool, by_rule: bool, grade: bool | None) -> str:
    """Return what a row does to the stored `grade`: "add", "keep", "conflict", or "" where it is no grade.

    A row holds a grade if a person changed its verdict, or if it was graded when it was exported. It replaces
    a stored grade only if that grade is the one that the person saw and changed.
    """
    was_graded = bool(cells.truth(row.get("graded", "")))
    exported = cells.truth(row.get("correct_as_exported", ""))
    if exported is None:
        exported = verdict if was_graded else by_rule
    is_changed = verdict != exported
    if grade is None:
        return "add" if is_changed or was_graded else ""
    if grade == verdict or not (is_changed or was_graded):
        return "keep"
    return "add" if is_changed and was_graded else "conflict"


def _grade_run(
    store: Store, info: RunInfo, table: Table, rows: dict[int, dict[str, str]], options: FileOptions
) -> Imported:
    """Store the grades that these rows give one run."""
    snapshot = Snapshot(store, info.run)
    answers = reading.measurements(snapshot, info.lens)
    assert isinstance(answers, ShortAnswers)
    texts = reading.texts(snapshot, answers.language, answers.item)
    by_rule = answers.right_under(_exported_rule(table, info))
    position = {key: index for index, key in enumerate(zip(answers.language, answers.item, strict=True))}
    verdicts: dict[str, dict[tuple[str, str], bool]] = defaultdict(dict)
    problems = defaultdict(list)
    for number, row in rows.items():
        key = (
            languages.among(row["language"] or options.language or languages.UNDETERMINED, info.languages),
            row["id"].removeprefix("#"),
        )
        index, verdict = position.get(key), cells.truth(row["correct"])
        if index is None:
            problems["name no item of the run"].append(number)
        elif verdict is None:
            problems["have no verdict"].append(number)
        elif _differs(row.get("question"), texts.question[index]):
            problems["are about a question that has been edited since"].append(number)
        elif _differs(row.get("prediction"), texts.answer[index]):
            problems["are about another answer than the run holds"].append(number)
        else:
            grade = None if math.isnan(answers.grade[index]) else bool(answers.grade[index])
            verdicts[_grade_action(row, verdict, bool(by_rule[index]), grade)][key] = verdict
    if verdicts["add"]:
        grades.save(store, info.run, verdicts["add"])
    skipped = sum(map(len, problems.values()))
    changes = grades.GradeChanges(len(verdicts["add"]), len(verdicts["keep"]), tuple(verdicts["conflict"]))
    return Imported(info.run, len(rows) - skipped, skipped, name_rows(table.name, problems), grades=changes)


def graded_runs(store: Store, table: Table) -> dict[str, RunInfo]:
    """Return the runs that a table grades, by their names in the table."""
    if not {"id", "language"} <= set(table.headers):
        raise InputError(f"{table.name} lacks the column 'id' or 'language'. Keep both when grading.")
    runs = {name: store.find(name.lstrip("'").removeprefix("run-")) for name in table.cells["run"].unique()}
    if other := [info.run for info in runs.values() if info.kind is not Kind.SHORT_ANSWER]:
        raise InputError(f"The run {other[0]} has no short answers to grade. Remove its rows.")
    return runs


def apply(store: Store, table: Table, options: FileOptions) -> Iterator[Imported]:
    """Store the verdicts that a person changed as grades."""
    rows = table.rows()
    for name, info in graded_runs(store, table).items():
        run_rows = {number: row for number, row in rows.items() if row["run"] == name}
        yield _grade_run(store, info, table, run_rows, options)
