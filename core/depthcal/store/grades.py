"""A user's own verdicts. A grade belongs to a question and the answer that was graded."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from depthcal.store.database import Connection
from depthcal.store.store import Store, now


@dataclass(frozen=True, slots=True)
class GradeChanges:
    """What an import did to a run's grades."""

    added: int = 0  # new grades, and grades that their owner changed
    kept: int = 0  # grades that the store had, and that the import agrees with or does not touch
    conflicts: tuple[tuple[str, str], ...] = ()  # language and id; the store's grade stands


def save(store: Store, run: str, verdicts: Mapping[tuple[str, str], bool]) -> None:
    """Grade the answers that a run holds now, by language and question id."""
    given = pa.table(
        {
            "language": pa.array([language for language, _ in verdicts], pa.string()),
            "item": pa.array([item for _, item in verdicts], pa.string()),
            "verdict": pa.array(verdicts.values(), pa.bool_()),
        }
    )
    with store.changing(run) as connection:
        connection.register("verdicts", given)
        connection.execute(
            "INSERT OR REPLACE INTO grades SELECT run, language, item, digest, answer, verdict, ? "
            "FROM verdicts JOIN items USING (language, item) "
            "JOIN short_answers USING (run, language, item, digest) WHERE run = ? AND listed",
            [now(), run],
        )


def merge(connection: Connection, run: str) -> GradeChanges:
    """Add the grades in the table `new_grades` that the run lacks."""
    both = connection.execute(
        "SELECT language, item, grades.correct = new.correct FROM new_grades new "
        "JOIN grades USING (language, item, digest, answer) WHERE run = ? ORDER BY ALL",
        [run],
    ).fetchall()
    [(added,)] = connection.execute(
        "INSERT OR IGNORE INTO grades BY NAME SELECT ? AS run, * FROM new_grades", [run]
    ).fetchall()
    conflicts = tuple((language, item) for language, item, agree in both if not agree)
    return GradeChanges(added, len(both) - len(conflicts), conflicts)


def follow_edits(connection: Connection, run: str) -> None:
    """Give each listed question the latest grades of its earlier versions that were worded the same.

    So a grade survives an edit of the gold answer or of the id, and never moves to another question.
    """
    connection.execute(
        "INSERT OR REPLACE INTO grades "
        "SELECT new.run, new.language, new.item, new.digest, answer, arg_max(correct, given), max(given) "
        "FROM grades JOIN items old USING (run, language, item, digest) JOIN items new "
        "ON new.run = old.run AND new.language = old.language AND new.question = old.question "
        "AND new.context = old.context AND (new.item = old.item OR NOT old.listed) "
        "WHERE new.run = ? AND new.listed GROUP BY ALL",
        [run],
    )
