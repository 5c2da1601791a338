"""An export of short answers that comes back with a user's own verdicts."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from depthcal import languages
from depthcal.errors import InputError
from depthcal.files import cells
from depthcal.files.tables import Table, name_rows
from depthcal.importers.imported import Imported
from depthcal.records.files import FileOptions
from depthcal.records.runs import Kind, RunInfo
from depthcal.store import Store, grades, reading


def is_grading(table: Table) -> bool:
    """Whether a table is such an export, and not one of predictions."""
    columns = set(table.headers)
    return {"run", "correct"} <= columns and ("model_answer" in columns or "confidence" not in columns)


def _as_shown(text: str) -> str:
    """Without what a spreadsheet changes: spacing, case, unprintable signs and a leading apostrophe."""
    return re.sub(r"[\s\x00-\x1f\ufffd]", "", text).lstrip("'").casefold()


def _same_text(cell: str, stored: str) -> bool:
    return _as_shown(cell) == _as_shown(stored) or math.isclose(cells.number(cell), cells.number(stored))


def _grade_run(
    store: Store, info: RunInfo, table: Table, rows: dict[int, dict[str, str]], told: FileOptions
) -> Imported:
    found = reading.measurements(store, info, info.lens)
    texts = reading.texts(store, info, found.language, found.item)
    position = {key: at for at, key in enumerate(zip(found.language, found.item, strict=True))}
    verdicts, problems = {}, defaultdict(list)
    for number, row in rows.items():
        key = (
            languages.among(row["language"] or told.language or languages.UNDETERMINED, info.languages),
            row["id"].removeprefix("#"),
        )
        at, verdict = position.get(key), cells.truth(row["correct"])
        if at is None:
            problems["name no item of the run"].append(number)
        elif verdict is None:
            problems["have no verdict"].append(number)
        elif (
            row.get("question") and texts.question[at] and not _same_text(row["question"], texts.question[at])
        ):
            problems["are about a question that has been edited since"].append(number)
        elif "model_answer" in row and not _same_text(row["model_answer"], texts.answer[at]):
            problems["are about another answer than the run holds"].append(number)
        else:
            verdicts[key] = verdict
    grades.save(store, info.run, verdicts)
    return Imported(
        info.run, len(verdicts), sum(map(len, problems.values())), name_rows(table.path, problems)
    )


def graded_runs(store: Store, table: Table) -> dict[str, RunInfo]:
    """The runs that a table grades, by the name that it gives them."""
    if not {"id", "language"} <= set(table.headers):
        raise InputError(f"{table.path.name} lacks the column 'id' or 'language'. Keep both when grading.")
    runs = {name: store.find(name.lstrip("'").removeprefix("run-")) for name in table.cells["run"].unique()}
    if other := [info.run for info in runs.values() if info.kind is not Kind.SHORT_ANSWER]:
        raise InputError(f"The run {other[0]} has no short answers to grade. Remove its rows.")
    return runs


def apply(store: Store, table: Table, told: FileOptions) -> Iterator[Imported]:
    """Store the verdicts. One that equals the automatic score still stands."""
    rows = table.rows()
    for name, info in graded_runs(store, table).items():
        own = {number: row for number, row in rows.items() if row["run"] == name}
        yield _grade_run(store, info, table, own, told)
