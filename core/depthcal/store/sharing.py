"""The one rule for which text leaves a store in an export.

An export reads its run through a `SharedStore`. On each connection, temporary views stand in front of the
tables that hold text, so no format can read what is left out.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from typing_extensions import override

from depthcal.records.privacy import ExportScope
from depthcal.store.database import Connection
from depthcal.store.store import Store

_WITHOUT_TEXT = {
    "items": "SELECT * REPLACE (NULL::VARCHAR AS question, NULL::VARCHAR AS context, NULL::VARCHAR AS "
    "prompt, NULL::VARCHAR[] AS options, NULL::VARCHAR[] AS accepted) FROM store.items",
    "examples": "FROM store.examples WHERE false",
    # What a model says gives the question away, and a right answer is the gold answer.
    "short_answers": "SELECT * REPLACE ('' AS answer, '' AS verbal_reply, "
    "list_transform(answer_tokens, lambda token: '…') AS answer_tokens, "
    "list_transform(samples, lambda drawn: '') AS samples) FROM store.short_answers",
    "grades": "SELECT * REPLACE ('' AS answer) FROM store.grades "
    "SEMI JOIN store.short_answers USING (run, language, item, digest, answer)",
    "choices": "SELECT * REPLACE (list_transform(top_tokens, lambda layer: list_transform(layer, lambda "
    "token: if(regexp_full_match(trim(token), '[A-Z]'), token, '…'))) AS top_tokens) FROM store.choices",
}
# A prompt holds its solved examples, which may be questions of another subject.
_FROM_OTHER_SUBJECTS = (
    "(FROM store.examples WHERE NOT list_has_all((SELECT list(subject) FROM shared_subjects), "
    "shots ->> '$[*].subject'))"
)
_WITHIN_SUBJECTS = {
    "items": "SELECT own.* REPLACE (if(shots IS NULL, prompt, NULL) AS prompt) FROM store.items own "
    f"LEFT JOIN {_FROM_OTHER_SUBJECTS} USING (run, language, subject)",
    "examples": f"FROM store.examples ANTI JOIN {_FROM_OTHER_SUBJECTS} USING (run, language, subject)",
}


class SharedStore(Store):
    """A store in which only the text that `scope` allows can be read. Every number stays."""

    def __init__(self, store: Store, scope: ExportScope) -> None:
        self.path, self.scope = store.path, scope

    @override
    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with super().reading() as connection:
            views = {} if self.scope.text else _WITHOUT_TEXT
            if self.scope.text and self.scope.subjects:
                connection.register("shared_subjects", pa.table({"subject": self.scope.subjects}))
                views = _WITHIN_SUBJECTS
            for table, query in views.items():
                connection.execute(f"CREATE TEMP VIEW {table} AS {query}")
            yield connection
