"""A run's rows as typed records."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from depthcal.records.caching import cached
from depthcal.records.hashing import JsonObject
from depthcal.records.measurements import Choices, Measurements, ShortAnswers, StatedConfidences
from depthcal.records.questions import ItemKey, Question
from depthcal.records.results import Generated, Item, LayerReadings, MatchResults, Scored, SkipReason, Thought
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import Match, RecordedLens
from depthcal.records.texts import ItemCounts, Texts
from depthcal.store.database import Connection
from depthcal.store.side_files import SideFolder, StoredSideFiles
from depthcal.store.snapshot import Snapshot
from depthcal.store.store import Store

_SAME_ITEM = "USING (run, language, item, digest)"
_LISTED = "run = $run AND listed AND skipped IS NULL"
_IN_ORDER = "ORDER BY language != 'en', language, item"


def _per_layer(column: pa.ChunkedArray, layers: int) -> NDArray:
    return column.combine_chunks().flatten().to_numpy(zero_copy_only=False).reshape(len(column), layers)


def _arrays(table: pa.Table, plain: Sequence[str], per_layer: Sequence[str], layers: int) -> JsonObject:
    """Return columns by name, as (items,) and as (items, layers) arrays."""
    arrays = {name: table[name].to_numpy() for name in plain}
    return arrays | {name: _per_layer(table[name], layers) for name in per_layer}


def _per_layer_and_option(column: pa.ChunkedArray, layers: int) -> tuple[NDArray, NDArray]:
    """Return a nested list column as (items, layers, most options), padded with -inf, and the counts."""
    inner = column.combine_chunks().flatten()
    counts = inner.value_lengths().to_numpy().reshape(len(column), layers)
    values = inner.flatten().to_numpy(zero_copy_only=False)
    width = int(counts.max(initial=1))
    if (counts == width).all():
        return values.reshape(-1, layers, width), counts[:, 0]
    padded = np.full((*counts.shape, width), -np.inf, dtype=np.float32)
    padded[np.arange(width) < counts[..., None]] = values
    return padded, counts[:, 0]


def _rotated(
    connection: Connection, info: RunInfo, recorded_lens: RecordedLens, first: NDArray
) -> NDArray | None:
    """Return the log-probabilities under each further order, in the shape of the `first`."""
    if not (info.spec and info.spec.orders):
        return None
    table = connection.sql(
        "SELECT position, rotation, logprobs FROM (SELECT run, language, item, digest, "
        f"row_number() OVER ({_IN_ORDER}) - 1 AS position FROM items WHERE {_LISTED}) "
        f"JOIN choices {_SAME_ITEM} WHERE tail = $tail AND rotation > 0",
        params={"run": info.run, "tail": recorded_lens},
    ).to_arrow_table()
    orders = table["rotation"].to_numpy() - 1
    found = np.full((orders.max() + 1, *first.shape), np.nan, dtype=np.float32)
    found[orders, table["position"].to_numpy()] = _per_layer_and_option(table["logprobs"], info.layers)[0]
    return found


def _choices(
    connection: Connection, info: RunInfo, recorded_lens: RecordedLens, folder: SideFolder | None
) -> Choices:
    table = connection.sql(
        "SELECT language, item, subject, coalesce(gold, -1) AS gold, logprobs, entropy, top_label, "
        "list_transform(top_probs, lambda top: top[1]) AS top_prob, "
        "coalesce(side_file, '') AS side_file, coalesce(side_row, 0) AS side_row "
        f"FROM items JOIN choices {_SAME_ITEM} WHERE {_LISTED} AND tail = $tail AND rotation = 0 {_IN_ORDER}",
        params={"run": info.run, "tail": recorded_lens},
    ).to_arrow_table()
    logprobs, n_options = _per_layer_and_option(table["logprobs"], info.layers)
    side_files = None
    if folder and info.state_form:
        pointers = (table["side_file"].to_numpy(), table["side_row"].to_numpy())
        side_files = StoredSideFiles(folder, *pointers, logprobs.shape[-1])

    def optional(name: str) -> NDArray | None:
        return None if table[name].null_count else _per_layer(table[name], info.layers)

    return Choices(
        layer_numbers=info.layer_numbers,
        language=table["language"].to_numpy(),
        item=table["item"].to_numpy(),
        subject=table["subject"].to_numpy(),
        gold=table["gold"].to_numpy(),
        n_options=n_options,
        logprobs=logprobs,
        rotated=_rotated(connection, info, recorded_lens, logprobs),
        entropy=optional("entropy"),
        top_label=optional("top_label"),
        top_prob=optional("top_prob"),
        side_files=side_files,
    )


def _short_answers(connection: Connection, info: RunInfo) -> ShortAnswers:
    table = connection.sql(
        "SELECT language, item, subject, len(token_logprobs[1]) AS length, list_transform(token_logprobs, "
        "lambda steps: list_sum(steps::DOUBLE[])) AS logprob, entropy, p_true, verbalized, consistency, "
        "lenient, exact, prem, unicode, f1, correct::DOUBLE AS grade "
        f"FROM items JOIN short_answers {_SAME_ITEM} "
        f"LEFT JOIN grades USING (run, language, item, digest, answer) WHERE {_LISTED} {_IN_ORDER}",
        params={"run": info.run},
    ).to_arrow_table()
    plain = ("language", "item", "subject", "length", "verbalized", "consistency", "f1", "grade")
    return ShortAnswers(
        layer_numbers=info.layer_numbers,
        right_by={match: table[match].to_numpy() for match in get_args(Match) if not table[match].null_count},
        **_arrays(table, plain, ("logprob", "entropy", "p_true"), info.layers),
    )


def _stated(connection: Connection, info: RunInfo) -> StatedConfidences:
    table = connection.sql(
        "SELECT language, item, subject, confidence, correct "
        f"FROM items JOIN confidences {_SAME_ITEM} WHERE {_LISTED} {_IN_ORDER}",
        params={"run": info.run},
    ).to_arrow_table()
    return StatedConfidences(
        layer_numbers=info.layer_numbers,
        **_arrays(table, ("language", "item", "subject"), ("confidence", "correct"), info.layers),
    )


def read_measurements(
    connection: Connection, info: RunInfo, recorded_lens: RecordedLens, folder: SideFolder | None = None
) -> Measurements:
    """Return a run's measurements, on a connection that is open."""
    if info.kind is Kind.CHOICE:
        return _choices(connection, info, recorded_lens, folder)
    return _short_answers(connection, info) if info.kind is Kind.SHORT_ANSWER else _stated(connection, info)


def measurements(snapshot: Snapshot, recorded_lens: RecordedLens) -> Measurements:
    """Return the measurements of a run's items under one of its recorded lenses."""
    info = snapshot.info
    with snapshot.reading() as connection:
        found = read_measurements(connection, info, recorded_lens, snapshot.store.side_folder(info.run))
        # The digest outlasts the text in a bundle. The wording is also equal when the options are shuffled.
        keys = connection.sql(
            "SELECT nullif(digest, '') AS digest, CASE WHEN trim(question) != '' THEN "
            "hash(lower(trim(question)), context, list_sort(options))::VARCHAR END AS wording "
            f"FROM items WHERE {_LISTED} {_IN_ORDER}",
            params={"run": info.run},
        ).to_arrow_table()
    text_keys = tuple(column.to_numpy() for column in keys.columns if column.null_count < len(column))
    return replace(
        found, text_keys=text_keys, ids_are_published=info.spec is not None and not info.spec.source
    )


def texts(snapshot: Snapshot, language: NDArray, item_ids: NDArray) -> Texts:
    """Return the text of these items of a run, in this order."""
    info = snapshot.info
    is_stated = info.kind is Kind.STATED
    options = (
        "found.options AS predicted, NULL::VARCHAR" if is_stated else "md5(array_to_string(options, chr(31)))"
    )
    with snapshot.reading() as connection:
        wanted = {"position": np.arange(len(language)), "language": language, "item": item_ids}
        connection.register("wanted", pa.table(wanted))
        table = connection.sql(
            "SELECT digest, question, prompt, answer, verbal_reply, "
            f"{'found.options AS option_texts, ' if info.by_text or info.answers_in_words else ''}"
            # A harness log holds the prompt alone, whose wording is not the question's own.
            "CASE WHEN question IS DISTINCT FROM prompt THEN md5(coalesce(context, '') || question) END "
            f"AS wording, {options} AS options, "
            "array_to_string(accepted, ' | ') AS accepted, found.accepted[1] AS gold FROM wanted LEFT JOIN "
            f"(SELECT * FROM items LEFT JOIN short_answers {_SAME_ITEM} WHERE {_LISTED}) found "
            "USING (language, item) ORDER BY position",
            params={"run": info.run},
        ).to_arrow_table()
    found = {name: table[name].to_numpy() for name in table.column_names}
    if info.classes:
        found["option_texts"] = np.broadcast_to(
            np.array(info.classes, object), (len(table), len(info.classes))
        )
    return Texts(**found)


def _reading(row: JsonObject) -> LayerReadings:
    arrays = {name: np.array(row[name], dtype=float) for name in ("logprobs", "entropy", "top_probs")}
    return LayerReadings(top_tokens=row["top_tokens"], top_label=np.array(row["top_label"]), **arrays)


@cached
def item(snapshot: Snapshot, language: str, item_id: str) -> Item:
    """Return everything that is stored about one item."""
    info = snapshot.info
    table = "short_answers" if info.kind is Kind.SHORT_ANSWER else "choices"
    rows = snapshot.query(
        f"SELECT * FROM items LEFT JOIN {table} {_SAME_ITEM} "
        f"WHERE {_LISTED} AND language = $language AND item = $item",
        {"language": language, "item": item_id},
    ).to_pylist()
    row = rows[0]
    blank_options = ("",) * len(row["logprobs"][0]) if info.kind is Kind.CHOICE else ()
    predicted = row.pop("options") if info.kind is Kind.STATED else None
    question = Question(
        id=item_id,
        language=language,
        text=row["question"] or "",
        options=tuple(row.get("options") or blank_options),
        gold=row["gold"],
        accepted=tuple(row["accepted"] or ()),
        subject=row["subject"],
        context=row["context"] or "",
    )
    if info.imported:
        return Item(question, predicted=tuple(predicted or ()))
    asked = {"prompt": row["prompt"] or "", "tokens": row["tokens"], "unknown_tokens": row["unknown_tokens"]}
    if row["thought_cut"] is not None:
        asked["thought"] = Thought(
            text=row["thought"] or "", length=row["thought_length"], cut=row["thought_cut"]
        )
    if info.kind is Kind.CHOICE:
        readings = {row["tail"]: _reading(row) for row in rows if row["rotation"] == 0}
        return Item(question, Scored(readings=readings, **asked))
    generated = Generated(
        answer=row["answer"],
        answer_tokens=row["answer_tokens"],
        token_logprobs=np.array(row["token_logprobs"], dtype=float),
        entropy=np.array(row["entropy"], dtype=float),
        p_true=np.array(row["p_true"], dtype=float),
        verbal_reply=row["verbal_reply"],
        samples=row["samples"] or [],
        **asked,
    )
    return Item(
        question, generated, MatchResults(**{mark.name: row[mark.name] for mark in fields(MatchResults)})
    )


def item_counts(snapshot: Snapshot) -> list[ItemCounts]:
    """Return the counts behind the health checks, per language and subject."""
    found = snapshot.query(
        "SELECT language, subject, count(*) FILTER (skipped IS NULL) AS measured, coalesce(sum(tokens), "
        "0)::BIGINT AS tokens, coalesce(sum(unknown_tokens), 0)::BIGINT AS unknown_tokens, count(*) FILTER "
        "(gold_unlisted) AS unlisted, count(*) FILTER (verbal_reply IS NOT NULL AND verbalized IS NULL) AS "
        "unparsed, count(*) FILTER (skipped = 'too long') AS too_long, count(*) FILTER (skipped = 'not "
        "finite') AS not_finite, count(*) FILTER (skipped = 'no option') AS no_option, count(*) FILTER "
        "(skipped IN ('refused', 'only thought', 'no logprobs')) AS unanswered FROM items LEFT JOIN "
        f"short_answers {_SAME_ITEM} WHERE run = $run AND listed GROUP BY ALL ORDER BY ALL"
    )
    return [ItemCounts(**row) for row in found.to_pylist()]


@dataclass(frozen=True, slots=True)
class CachedItem:
    """What a run has cached for one version of one question."""

    run: str
    key: ItemKey
    listed: bool
    subject: str
    skipped: SkipReason | None
    side_file: str | None
    has_text: bool
    samples: int


def cached_items(store: Store, run: str) -> dict[ItemKey, CachedItem]:
    """Return every item that a run has cached, whether it is on the run's list or not."""
    found = store.query(
        "SELECT language, item, digest, listed, subject, skipped, side_file, question IS NOT NULL, "
        f"coalesce(len(samples), 0) FROM items LEFT JOIN short_answers {_SAME_ITEM} WHERE run = ?",
        [run],
    )
    rows = zip(*(column.to_pylist() for column in found.columns), strict=True)
    return {row[:3]: CachedItem(run, row[:3], *row[3:]) for row in rows}


def longest_thoughts(store: Store, runs: Sequence[str]) -> dict[tuple[str, str], tuple[int, ...]]:
    """Return the tokens of the longest thought that these runs have, by language and digest."""
    found = store.query(
        "SELECT language, digest, arg_max(thought_tokens, len(thought_tokens)) AS tokens FROM items WHERE "
        "list_contains(?::VARCHAR[], run) AND len(thought_tokens) = list_count(thought_tokens) GROUP BY ALL",
        [list(runs)],
    )
    return {(row["language"], row["digest"]): tuple(row["tokens"]) for row in found.to_pylist()}


def thoughts(snapshot: Snapshot, *, with_text: bool = False) -> pa.Table:
    """Return each item's `language` and `item`, and its thought's `length` and whether that was `cut`."""
    return snapshot.query(
        f"SELECT language, item, {'thought, ' * with_text}thought_length AS length, thought_cut AS cut "
        f"FROM items WHERE {_LISTED}"
    )


def kinds_of_text(snapshot: Snapshot) -> tuple[bool, ...]:
    """Return whether a run has any questions, prompts, short answers and solved examples in words."""
    [found] = snapshot.query(
        "SELECT count(question) > 0, count(prompt) > 0, count(nullif(answer, '')) > 0, "
        "EXISTS (FROM examples WHERE run = $run) "
        f"FROM items LEFT JOIN short_answers {_SAME_ITEM} WHERE {_LISTED}"
    ).to_pylist()
    return tuple(found.values())


def most_samples(snapshot: Snapshot) -> int:
    """Return the largest number of sampled answers that any item of a run has."""
    query = f"SELECT max(len(samples)) FROM items JOIN short_answers {_SAME_ITEM} WHERE {_LISTED}"
    return snapshot.query(query)[0][0].as_py() or 0


def examples(snapshot: Snapshot) -> dict[tuple[str, str], tuple[Question, ...]]:
    """Return the solved examples of a k-shot run, by language and subject."""
    found = snapshot.query("SELECT language, subject, shots FROM examples WHERE run = $run")
    return {
        (row["language"], row["subject"]): tuple(map(Question.from_json, json.loads(row["shots"])))
        for row in found.to_pylist()
    }
