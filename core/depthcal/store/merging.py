"""Bring a bundle's run into a store. A merge adds what the store lacks, and overwrites nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from depthcal.records.hashing import fingerprint
from depthcal.records.runs import RunInfo
from depthcal.store import formats, grades, reading
from depthcal.store.database import Connection
from depthcal.store.regrading import regrade
from depthcal.store.store import Store, add_run
from depthcal.store.writing import same


@dataclass(frozen=True, slots=True)
class Merged:
    """What a bundle held, and where it went."""

    run: str
    items: int
    skipped: int
    set_apart: bool  # whether it became a run of its own, beside another of its id
    added: int  # the items that the store lacked
    grades: grades.GradeChanges


def side_files(connection: Connection, run: str) -> list[str]:
    """Return the names of the side files at which a run's items point."""
    pointed_at = "SELECT DISTINCT side_file FROM items WHERE run = ? AND side_file IS NOT NULL"
    return [name for (name,) in connection.sql(pointed_at, params=[run]).fetchall()]


def target_of(store: Store, staged: Connection, info: RunInfo) -> str:
    """Return the id under which a staged run belongs: its own, unless the store has other questions there.

    The id that it then gets is always the same, so that importing it again adds nothing.
    """
    keys = staged.sql("SELECT language, item, digest FROM items").fetchall()
    digests = {(language, item): digest for language, item, digest in keys}
    stored = {old.run: old for old in store.runs()}

    def clashes(old: RunInfo) -> bool:
        if (old.spec, old.kind, old.layer_numbers) != (info.spec, info.kind, info.layer_numbers):
            return True
        listed = (held.key for held in reading.cached_items(store, old.run).values() if held.listed)
        return any(digests.get((language, item), digest) != digest for language, item, digest in listed)

    target = info.run
    while target in stored and clashes(stored[target]):
        target = fingerprint("set apart", target)[:12]
    return target


def _fill_gaps(connection: Connection, run: str, whole_files: list[str]) -> None:
    """Give the items that both have the text, side files and samples that only the bundle has."""
    connection.execute(
        "UPDATE items SET thought = new.thought, thought_tokens = new.thought_tokens FROM new_items new "
        f"WHERE {same('items', 'new')} AND items.thought IS NULL AND new.thought IS NOT NULL",
        {"run": run},
    )
    connection.execute(
        "UPDATE items SET question = new.question, context = new.context, options = new.options, "
        "accepted = new.accepted, prompt = coalesce(items.prompt, new.prompt) FROM new_items new "
        f"WHERE {same('items', 'new')} AND items.prompt IS NULL AND new.question IS NOT NULL "
        "AND (items.question IS NULL OR items.question = new.question)",
        {"run": run},
    )
    connection.execute(
        "UPDATE items SET side_file = new.side_file, side_row = new.side_row FROM new_items new "
        f"WHERE {same('items', 'new')} AND new.side_file IS NOT NULL "
        "AND NOT list_contains($whole::VARCHAR[], coalesce(items.side_file, ''))",
        {"run": run, "whole": whole_files},
    )
    connection.execute(
        "UPDATE short_answers SET samples = new.samples, consistency = new.consistency FROM "
        f"new_short_answers new WHERE {same('short_answers', 'new')} AND short_answers.answer = new.answer "
        "AND len(new.samples) > coalesce(len(short_answers.samples), 0)",
        {"run": run},
    )


def _match_withheld_answers(connection: Connection, run: str) -> None:
    """Where one side has a short answer without its text, take the text from the other side.

    Two answers are the same if every layer gave their tokens the same probabilities.
    """
    connection.execute(
        "CREATE TEMP TABLE worded AS SELECT language, item, digest, greatest(old.answer, new.answer) AS "
        "answer FROM short_answers old JOIN new_short_answers new USING (language, item, digest, "
        "token_logprobs) WHERE run = ? AND (old.answer = '') != (new.answer = '')",
        [run],
    )
    connection.execute(
        "UPDATE short_answers SET answer = new.answer, answer_tokens = new.answer_tokens, "
        "verbal_reply = new.verbal_reply, samples = coalesce(new.samples, short_answers.samples) "
        "FROM (FROM new_short_answers SEMI JOIN worded USING (language, item, digest, answer)) new "
        f"WHERE {same('short_answers', 'new')} AND short_answers.answer = ''",
        {"run": run},
    )
    reworded = "SELECT old.* REPLACE (if(old.answer = '', coalesce(worded.answer, ''), old.answer) AS answer)"
    join = "old LEFT JOIN worded USING (language, item, digest)"
    connection.execute(f"INSERT OR IGNORE INTO grades {reworded} FROM grades {join} WHERE run = ?", [run])
    connection.register("new_grades", connection.sql(f"{reworded} FROM new_grades {join}").to_arrow_table())


def merge(store: Store, info: RunInfo, target: str, tables: Mapping[str, pa.Table]) -> Merged:
    """Add a staged run's `tables` to the run `target`, in one transaction."""
    with store.reading() as connection:
        known_files = side_files(connection, target)
    whole_files = list(filter(store.side_folder(target).is_whole, known_files))
    run, measurements = {"run": target}, formats.MEASUREMENTS[info.kind]
    with store.changing(target) as connection:
        add_run(connection, replace(info, run=target))
        for name, table in tables.items():
            connection.register(f"new_{name}", table)
        connection.execute(
            f"DELETE FROM items USING new_items new WHERE {same('items', 'new')} "
            "AND items.listed AND items.skipped IS NOT NULL AND new.skipped IS NULL",
            run,
        )
        _match_withheld_answers(connection, target)
        _fill_gaps(connection, target, whole_files)
        connection.execute(
            f"INSERT INTO {measurements} BY NAME SELECT $run AS run, * FROM new_{measurements} new "
            f"WHERE NOT EXISTS (FROM items WHERE {same('items', 'new')})",
            run,
        )
        [(added,)] = connection.execute(
            "SELECT count(*) FROM new_items new WHERE skipped IS NULL "
            f"AND NOT EXISTS (FROM items WHERE {same('items', 'new')})",
            run,
        ).fetchall()
        for name in ("items", "examples", "results"):
            connection.execute(
                f"INSERT OR IGNORE INTO {name} BY NAME SELECT $run AS run, * FROM new_{name}", run
            )
        regrade(connection, target)
        graded = grades.merge(connection, target)
    skipped = len(tables["items"]) - info.items
    return Merged(target, info.items, skipped, set_apart=target != info.run, added=added, grades=graded)
