"""The one rule for which text leaves a store in an export.

An export reads its run through temporary views that stand in front of the tables that hold text. So no
format can read what is left out, and every number stays as it is.
"""

import pyarrow as pa

from depthcal.records.privacy import ExportScope
from depthcal.store.database import Connection

# A prompt holds its solved examples, which may be questions of another subject, and a thought may quote them.
_EXAMPLES_OF_OTHER_SUBJECTS = (
    "(FROM store.examples WHERE NOT list_has_all((SELECT list(subject) FROM shared_subjects), "
    "shots ->> '$[*].subject'))"
)


def _without_text(items: str, grades: str) -> dict[str, str]:
    return {
        "items": "SELECT * REPLACE (NULL::VARCHAR AS question, NULL::VARCHAR AS context, "
        "NULL::VARCHAR AS prompt, NULL::VARCHAR[] AS options, NULL::VARCHAR[] AS accepted, "
        f"NULL::VARCHAR AS thought, NULL::INT[] AS thought_tokens) FROM {items}",
        "examples": "FROM store.examples WHERE false",
        # What a model says gives the question away, and a right answer is the gold answer.
        "short_answers": "SELECT * REPLACE ('' AS answer, '' AS verbal_reply, "
        "list_transform(answer_tokens, lambda token: '…') AS answer_tokens, "
        "list_transform(samples, lambda drawn: '') AS samples) FROM store.short_answers",
        "grades": f"SELECT * REPLACE ('' AS answer) FROM {grades} "
        "SEMI JOIN store.short_answers USING (run, language, item, digest, answer)",
        "choices": "SELECT * REPLACE (list_transform(top_tokens, lambda layer: list_transform(layer, "
        "lambda token: if(regexp_full_match(trim(token), '[A-Z]'), token, '…'))) AS top_tokens) "
        "FROM store.choices",
    }


def views(
    connection: Connection, scope: ExportScope, items: str = "store.items", grades: str = "store.grades"
) -> dict[str, str]:
    """Return the query that is to stand for each table with text outside the scope."""
    if not scope.text:
        return _without_text(items, grades)
    if not scope.subjects:
        return {}
    connection.register("shared_subjects", pa.table({"subject": scope.subjects}))
    others = f"{_EXAMPLES_OF_OTHER_SUBJECTS} USING (run, language, subject)"
    quoting = (
        f"if(shots IS NULL, {name}, NULL) AS {name}" for name in ("prompt", "thought", "thought_tokens")
    )
    return {
        "items": f"SELECT own.* REPLACE ({', '.join(quoting)}) FROM {items} own LEFT JOIN {others}",
        "examples": f"FROM store.examples ANTI JOIN {others}",
    }
