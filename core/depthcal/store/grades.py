"""A user's own verdicts. A grade belongs to a question and the answer that was graded."""

from collections.abc import Mapping

import pyarrow as pa

from depthcal.store.database import Connection
from depthcal.store.store import Store, now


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
