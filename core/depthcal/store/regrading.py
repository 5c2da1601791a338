"""Grade under the rule `lenient` the short answers that were stored before it existed."""

import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from depthcal.questions.grading.lenient import lenient_match

_KEY = ("run", "language", "item", "digest")
_JOINED = f"short_answers JOIN items USING ({', '.join(_KEY)})"


def regrade(connection: Connection, run: str) -> None:
    """Grade a run's ungraded answers whose text is there.

    The run is then read under `lenient`, or under `unicode` while any answer lacks that grade. A run whose
    benchmark has a rule of its own keeps it.
    """
    # A withheld answer is empty and has no prompt, even after its question has been attached again.
    ungraded = connection.sql(
        f"SELECT {', '.join(_KEY)}, question, accepted, answer FROM {_JOINED} WHERE run = ? "
        "AND lenient IS NULL AND accepted IS NOT NULL AND (answer != '' OR prompt IS NOT NULL)",
        params=[run],
    ).to_arrow_table()
    verdicts = [
        lenient_match(row["answer"], row["accepted"], row["language"], row["question"] or "")
        for row in ungraded.to_pylist()
    ]
    connection.register("regraded", ungraded.append_column("lenient", pa.array(verdicts, pa.bool_())))
    same_item = " AND ".join(f"short_answers.{name} = regraded.{name}" for name in _KEY)
    connection.execute(f"UPDATE short_answers SET lenient = regraded.lenient FROM regraded WHERE {same_item}")
    any_left = f"EXISTS (FROM {_JOINED} WHERE run = $run AND listed AND lenient IS NULL)"
    connection.execute(
        f"UPDATE runs SET match = if({any_left}, 'unicode', 'lenient') "
        "WHERE run = $run AND match IN ('unicode', 'lenient')",
        {"run": run},
    )
