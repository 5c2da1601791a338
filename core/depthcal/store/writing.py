"""Add measurements to a run, and change which questions are on its list. Each call is one transaction."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from depthcal.records.errors import DepthcalError, setting
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.questions import ItemKey, Task
from depthcal.records.results import Generated, LayerReadings, MatchResults, Result, Scored, Skipped
from depthcal.records.runs import IMPORTED, Kind, RunInfo
from depthcal.store import database, formats, grades
from depthcal.store.database import Connection
from depthcal.store.reading import CachedItem
from depthcal.store.regrading import regrade
from depthcal.store.store import Store, add_run

_KEY = ("language", "item", "digest")
_TEXT_LISTS = pa.list_(pa.string())


@dataclass(frozen=True, slots=True)
class Outcome:
    """A task with its result, and for a short answer whether it is right."""

    task: Task
    result: Result
    matches: MatchResults | None = None


def same(left: str, right: str, columns: Sequence[str] = _KEY) -> str:
    """Return the condition that a row of the run `$run` in `left` has the key of a row in `right`."""
    return " AND ".join([f"{left}.run = $run", *(f"{left}.{name} = {right}.{name}" for name in columns)])


def _keys(keys: Sequence[ItemKey]) -> dict[str, pa.Array]:
    return {name: pa.array([key[at] for key in keys], pa.string()) for at, name in enumerate(_KEY)}


def _lists(values: pa.Array, lengths: NDArray | Sequence[int]) -> pa.Array:
    return pa.ListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32), values)


def _nested(arrays: Sequence[NDArray]) -> pa.Array:
    """Return a list column from one array a row: (layers,) or (layers, n)."""
    values = pa.array(np.concatenate([array.ravel() for array in arrays]), from_pandas=True)  # NaN is NULL
    layers = [len(array) for array in arrays]
    if arrays[0].ndim == 2:
        values = _lists(values, np.repeat([array.shape[1] for array in arrays], layers))
    return _lists(values, layers)


def _top_tokens(readings: Sequence[LayerReadings]) -> pa.Array:
    """Return the top tokens as a nested column, built from one flat list, which Arrow takes far faster."""
    layers = [layer for reading in readings for layer in reading.top_tokens]
    texts = pa.array(list(chain.from_iterable(layers)), pa.string())
    return _lists(_lists(texts, list(map(len, layers))), [len(reading.top_tokens) for reading in readings])


def _questions(tasks: Sequence[Task]) -> dict[str, pa.Array]:
    asked = [task.question for task in tasks]
    return _keys([task.key for task in tasks]) | {
        "subject": pa.array([question.subject for question in asked], pa.string()),
        "gold": pa.array([question.gold for question in asked], pa.int32()),
        "question": pa.array([question.text for question in asked], pa.string()),
        "context": pa.array([question.context for question in asked], pa.string()),
        "options": pa.array([question.options or None for question in asked], _TEXT_LISTS),
        "accepted": pa.array([question.accepted or None for question in asked], _TEXT_LISTS),
    }


def _thoughts(results: Sequence[Result]) -> dict[str, pa.Array]:
    thoughts = [None if isinstance(result, Skipped) else result.thought for result in results]
    columns = (
        ("thought", "text", pa.string()),
        ("thought_tokens", "tokens", pa.list_(pa.int32())),
        ("thought_length", "length", pa.int32()),
        ("thought_cut", "cut", pa.bool_()),
    )
    return {
        column: pa.array([thought and getattr(thought, name) for thought in thoughts], kind)
        for column, name, kind in columns
    }


def _items(done: Sequence[Outcome], side_file: str | None) -> pa.Table:
    results = [outcome.result for outcome in done]
    measured = np.array([not isinstance(result, Skipped) for result in results])
    in_side_file = measured & (side_file is not None)
    columns = {
        name: pa.array([getattr(result, name, None) for result in results], kind)
        for name, kind in (("prompt", pa.string()), ("tokens", pa.int32()), ("unknown_tokens", pa.int32()))
    }
    columns["skipped"] = pa.array([getattr(result, "reason", None) for result in results], pa.string())
    columns["side_file"] = pa.array([side_file] * len(done), pa.string(), mask=~in_side_file)
    columns["side_row"] = pa.array(measured.cumsum() - 1, mask=~in_side_file)
    return pa.table(_questions([outcome.task for outcome in done]) | columns | _thoughts(results))


def _choices(done: Sequence[Outcome]) -> pa.Table:
    rows = [
        (outcome.task.key, recorded_lens, rotation, reading)
        for outcome in done
        if isinstance(outcome.result, Scored)
        for rotation, by_tail in enumerate((outcome.result.readings, *outcome.result.rotated))
        for recorded_lens, reading in by_tail.items()
    ]
    keys, recorded_lenses, rotations, readings = zip(*rows, strict=True)
    arrays = ("logprobs", "entropy", "top_probs", "top_label")
    return pa.table(
        _keys(keys)
        | {"tail": recorded_lenses, "rotation": rotations, "top_tokens": _top_tokens(readings)}
        | {name: _nested([getattr(found, name) for found in readings]) for name in arrays}
    )


def _short_answers(done: Sequence[Outcome]) -> pa.Table:
    results = [outcome.result for outcome in done if isinstance(outcome.result, Generated)]
    matches = pa.Table.from_pylist([asdict(outcome.matches) for outcome in done if outcome.matches])
    texts = ("answer", "answer_tokens", "verbal_reply")
    arrays = ("token_logprobs", "entropy", "p_true")
    return pa.table(
        _keys([outcome.task.key for outcome in done])
        | {name: [getattr(result, name) for result in results] for name in texts}
        | {name: _nested([getattr(result, name) for result in results]) for name in arrays}
        | {"samples": pa.array([result.samples or None for result in results], _TEXT_LISTS)}
        | dict(zip(matches.column_names, matches.columns, strict=True))
    )


def _write_side_file(store: Store, run: str, done: Sequence[Outcome]) -> str | None:
    scored = [outcome.result for outcome in done if isinstance(outcome.result, Scored)]
    if not scored or scored[0].states is None:
        return None
    try:
        return store.side_folder(run).write(scored)
    except OSError as error:
        raise DepthcalError(
            f"Could not save hidden states beside {store.path} ({error.strerror}). What was "
            "stored is safe. Check that the folder is writable and the disk has room, or run "
            f"again with {setting('states', 'none')}."
        ) from error


def _add_examples(connection: Connection, run: str, tasks: Sequence[Task]) -> None:
    used = {(task.question.language, task.question.subject): task.shots for task in tasks if task.shots}
    for (language, subject), shots in used.items():
        saved = json.dumps([shot.to_json() for shot in shots])
        connection.execute(
            "INSERT OR REPLACE INTO examples VALUES (?, ?, ?, ?)", [run, language, subject, saved]
        )


def _list_given(connection: Connection, info: RunInfo) -> None:
    """Put the versions in the table `given` on the list, in the place of any others of their ids."""
    connection.execute(
        "UPDATE items SET listed = (items.digest = given.digest) FROM given "
        f"WHERE {same('items', 'given', _KEY[:2])} AND listed != (items.digest = given.digest)",
        {"run": info.run},
    )
    if info.kind is Kind.SHORT_ANSWER:
        grades.follow_edits(connection, info.run)
        regrade(connection, info.run)


def _require_run(connection: Connection, store: Store, info: RunInfo) -> None:
    """Refuse to write to a run that was deleted meanwhile, which would bring back a part of it."""
    if not connection.execute("SELECT 1 FROM runs WHERE run = ?", [info.run]).fetchall():
        store.side_folder(info.run).remove()
        raise DepthcalError(
            f"The run {info.run} was deleted while it was being measured, so the measuring has stopped. "
            "Start it again to measure it anew."
        )


def require_run(store: Store, info: RunInfo) -> None:
    """Fail if a run has been deleted."""
    with database.reading(store.path) as connection:
        _require_run(connection, store, info)


def save(store: Store, info: RunInfo, done: Sequence[Outcome]) -> None:
    """Store a batch of a run that `update_list` began. The side file is on disk before a row points at it."""
    with store.adding_side_files(info.run):
        _save_rows(store, info, done, _items(done, _write_side_file(store, info.run, done)))


def _save_rows(store: Store, info: RunInfo, done: Sequence[Outcome], items: pa.Table) -> None:
    measured = [outcome for outcome in done if not isinstance(outcome.result, Skipped)]
    table, run = formats.MEASUREMENTS[info.kind], {"run": info.run}
    with store.changing(info.run) as connection:
        _require_run(connection, store, info)
        add_run(connection, info)
        connection.register("given", items)
        # A prompt that is skipped this time keeps a measurement that it had.
        connection.execute(
            f"DELETE FROM items USING given WHERE {same('items', 'given')} "
            "AND (given.skipped IS NULL OR items.skipped IS NOT NULL)",
            run,
        )
        connection.execute(
            "INSERT OR IGNORE INTO items BY NAME SELECT $run AS run, true AS listed, * FROM given", run
        )
        if measured:
            rows = _choices(measured) if info.kind is Kind.CHOICE else _short_answers(measured)
            connection.register("measured", rows)
            connection.execute(f"DELETE FROM {table} USING measured WHERE {same(table, 'measured')}", run)
            connection.execute(f"INSERT INTO {table} BY NAME SELECT $run AS run, * FROM measured", run)
        _list_given(connection, info)
        _add_examples(connection, info.run, [outcome.task for outcome in done])


def _copy(connection: Connection, info: RunInfo, borrowed: Mapping[ItemKey, CachedItem]) -> None:
    """Copy measurements, with their grades, from where the store has them already."""
    donors = list(borrowed.values())
    origin = {"donor": [held.run for held in donors], "donor_item": [held.key[1] for held in donors]}
    connection.register("borrowed", pa.table(_keys(list(borrowed)) | origin))
    for table in ("items", formats.MEASUREMENTS[info.kind]):  # what the run had of these was not enough
        connection.execute(
            f"DELETE FROM {table} USING borrowed WHERE {same(table, 'borrowed')}", {"run": info.run}
        )
    for table in ("items", formats.MEASUREMENTS[info.kind], "grades"):
        insert = "INSERT OR IGNORE" if table == "grades" else "INSERT"
        connection.execute(
            f"{insert} INTO {table} SELECT old.* REPLACE (? AS run, borrowed.item AS item) "
            f"FROM {table} old JOIN borrowed ON old.run = donor AND old.item = donor_item "
            "AND old.language = borrowed.language AND old.digest = borrowed.digest",
            [info.run],
        )


def _describe_given(connection: Connection, run: str, condition: str = "true") -> int:
    [(count,)] = connection.execute(
        "UPDATE items SET subject = given.subject, question = given.question, context = given.context, "
        "options = given.options, accepted = given.accepted FROM given "
        f"WHERE {same('items', 'given')} AND {condition}",
        {"run": run},
    ).fetchall()
    return count


def _replace_request(connection: Connection, info: RunInfo) -> None:
    """Store the settings of the latest command in the place of those of an earlier one."""
    patches = [json.dumps({"request": request}) for request in (None, info.request)]
    connection.execute(
        "UPDATE runs SET facts = json_merge_patch(facts, ?, ?) WHERE run = ?", [*patches, info.run]
    )


def update_list(
    store: Store,
    info: RunInfo,
    *,
    listed: Sequence[Task] = (),
    borrowed: Mapping[ItemKey, CachedItem] | None = None,
    dropped: Sequence[ItemKey] = (),
) -> None:
    """Bring a run's description and list up to date, with no new measurement.

    Args:
        store: Where the run is, or will be.
        info: The run, with the lens and the place that it is to have.
        listed: Cached tasks to put on the list, with their subjects and texts as they are now.
        borrowed: For those of them that are cached under another run or id, where that is.
        dropped: Versions to take off the list. They stay cached.
    """
    with store.adding_side_files(info.run):
        own = store.side_folder(info.run)
        for donor, name in {
            (held.run, held.side_file) for held in (borrowed or {}).values() if held.side_file
        }:
            own.share(name, store.side_folder(donor))
        with store.changing(info.run) as connection:
            add_run(connection, info)
            connection.execute(
                "UPDATE runs SET lens = ?, place = ? WHERE run = ?", [info.lens, info.place, info.run]
            )
            _replace_request(connection, info)
            if borrowed:
                _copy(connection, info, borrowed)
            connection.register("dropped", pa.table(_keys(dropped)))
            connection.execute(
                f"UPDATE items SET listed = false FROM dropped WHERE {same('items', 'dropped')}",
                {"run": info.run},
            )
            connection.register("given", pa.table(_questions(listed)))
            _describe_given(connection, info.run)
            _list_given(connection, info)
            _add_examples(connection, info.run, listed)


def attach_text(store: Store, run: str, tasks: Sequence[Task]) -> int:
    """Give text to the items that lack it and were measured on these very questions. Returns how many."""
    with store.changing(run) as connection:
        connection.register("given", pa.table(_questions(tasks)))
        count = _describe_given(connection, run, "listed AND skipped IS NULL AND items.question IS NULL")
        if count:
            _add_examples(connection, run, tasks)
    return count


def _imported_rows(found: Choices | StatedConfidences) -> dict[str, pa.Array]:
    layers = np.full(len(found), len(found.layer_numbers))
    if isinstance(found, StatedConfidences):
        return {
            name: _lists(pa.array(getattr(found, name).ravel()), layers) for name in ("confidence", "correct")
        }
    exists = np.isfinite(found.logprobs)
    options = _lists(pa.array(found.logprobs[exists]), exists.sum(axis=2).ravel())
    constants = {"tail": pa.repeat("normed", len(found)), "rotation": pa.repeat(0, len(found))}
    entropy = {} if found.entropy is None else {"entropy": _lists(pa.array(found.entropy.ravel()), layers)}
    return constants | entropy | {"logprobs": _lists(options, layers)}


def _add_names(connection: Connection, info: RunInfo) -> None:
    """Give an imported run its classes and its model's name, which an earlier import may have lacked."""
    if info.classes:
        patch = json.dumps({"classes": info.classes})
        connection.execute(
            "UPDATE runs SET facts = json_merge_patch(facts, ?) WHERE run = ?", [patch, info.run]
        )
    connection.execute(
        "UPDATE runs SET model = ? WHERE run = ? AND model = ?", [info.model, info.run, IMPORTED]
    )


def save_import(
    store: Store, info: RunInfo, found: Choices | StatedConfidences, texts: Mapping[str, Sequence]
) -> int:
    """Store imported predictions, and return how many are new.

    `texts` may hold each item's `question`, `options`, `accepted` and `prompt`. The run's id comes from its
    numbers, so importing them again can only bring new names and texts.
    """
    keys = {
        "language": pa.array(found.language),
        "item": pa.array(found.item),
        "digest": pa.repeat("", len(found)),
    }
    nothing = [None] * len(found)
    described = {
        "subject": pa.array(found.subject, pa.string()),
        "gold": pa.array(found.gold if isinstance(found, Choices) else nothing, pa.int32()),
        "question": pa.array(texts.get("question", nothing), pa.string()),
        "options": pa.array(texts.get("options", nothing), _TEXT_LISTS),
        "accepted": pa.array(texts.get("accepted", nothing), _TEXT_LISTS),
        "prompt": pa.array(texts.get("prompt", nothing), pa.string()),
    }
    table, run = formats.MEASUREMENTS[info.kind], {"run": info.run}
    with store.changing(info.run) as connection:
        add_run(connection, info)
        _replace_request(connection, info)
        connection.register("given", pa.table(keys | described))
        connection.register("measured", pa.table(keys | _imported_rows(found)))
        _add_names(connection, info)
        new_texts = ", ".join(f"{name} = coalesce(given.{name}, items.{name})" for name in texts)
        connection.execute(
            "UPDATE items SET subject = coalesce(nullif(given.subject, ''), items.subject)"
            f"{', ' if texts else ''}{new_texts} FROM given WHERE {same('items', 'given')}",
            run,
        )
        for target, source, listed in ((table, "measured", ""), ("items", "given", "true AS listed,")):
            [(added,)] = connection.execute(
                f"INSERT INTO {target} BY NAME SELECT $run AS run, {listed} * FROM {source} "
                f"WHERE NOT EXISTS (FROM items WHERE {same('items', source)})",
                run,
            ).fetchall()
    return added
