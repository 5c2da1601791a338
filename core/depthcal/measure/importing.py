"""Bring bundles, prediction tables, harness logs and graded answers into the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from depthcal.datasets import harness, predictions
from depthcal.datasets.predictions import Predictions
from depthcal.datasets.tables import Table, cells
from depthcal.errors import InputError
from depthcal.records import FileOptions, RunInfo
from depthcal.store import Store, bundles, rows


@dataclass(slots=True)
class Imported:
    run: str
    imported: int
    skipped: int
    notices: list[str] = field(default_factory=list)


def _lists(values: pa.Array, lengths: NDArray) -> pa.Array:
    return pa.ListArray.from_arrays(np.concatenate([[0], lengths.cumsum()]).astype(np.int32), values)


def as_rows(found: Predictions) -> pa.Table:
    count, layers = len(found.items), len(found.layer_numbers)
    depth = np.full(count, layers)
    columns = {name: pa.array(found.items[name], from_pandas=True) for name in found.items}
    columns["digest"] = pa.repeat("", count)
    if found.logprobs is not None:
        exists = ~np.isnan(found.logprobs)
        options = _lists(pa.array(found.logprobs[exists]), exists.sum(axis=2).ravel())
        columns["logprobs"] = _lists(options, depth)
    for name, array in (("confidence", found.confidence), ("correct", found.correct)):
        if array is not None:
            columns[name] = _lists(pa.array(array.ravel()), depth)
    if found.layer_numbers != list(range(1, layers + 1)):
        columns["layer_numbers"] = _lists(pa.array(found.layer_numbers * count), depth)
    every = [columns.get(f.name, pa.nulls(count)).cast(f.type) for f in rows.ITEMS]
    return pa.table(every, schema=rows.ITEMS)


def save(store: Store, found: Predictions) -> Imported:
    info = RunInfo(
        run=found.key,
        model=found.model,
        benchmark=found.benchmark,
        layers=len(found.layer_numbers),
        spec={"imported": True},
        details={"layer_numbers": found.layer_numbers, "versions": {"depthcal": version("depthcal")}},
    )
    store.write(info, items=as_rows(found))
    return Imported(info.run, len(found.items), found.skipped, found.notices)


def is_grading(table: Table) -> bool:
    return {"run", "correct"} <= set(table.headers) and (
        "model_answer" in table.headers or "confidence" not in table.headers
    )


def _grade(store: Store, table: Table, options: FileOptions) -> Iterator[Imported]:
    """Verdicts from an export of answers. One that equals the automatic score still stands."""
    if not {"id", "language"} <= set(table.headers):
        raise InputError(f"{table.path.name} lacks the column 'id' or 'language'. Keep both when grading.")
    records = table.records()
    runs = {name: store.find(name.lstrip("'").removeprefix("run-")) for name in {r["run"] for r in records}}
    if other := [info.run for info in runs.values() if not info.short_answer]:
        raise InputError(f"The run {other[0]} has no short answers to grade. Remove its rows.")
    for name, info in runs.items():
        known = {(row["language"], row["item"]) for row in store.index(info.run)}
        verdicts = {}
        problems: dict[str, list[int]] = {"name no item of the run": [], "have no verdict": []}
        for record in (record for record in records if record["run"] == name):
            language = cells.language(record["language"], options)
            key = (language, record["id"].removeprefix("#"))
            if key not in known:
                problems["name no item of the run"].append(record["row"])
            elif (verdict := cells.truth(record["correct"])) is None:
                problems["have no verdict"].append(record["row"])
            else:
                verdicts[key] = {"language": language, "item": key[1], "graded": verdict}
        store.grade(info.run, rows.table(list(verdicts.values())))
        left_out = sum(map(len, problems.values()))
        yield Imported(info.run, len(verdicts), left_out, predictions.name_rows(table.path, problems))


def _expand(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was found in a folder."""
    for path in paths:
        if not path.is_dir():
            yield path, False
            continue
        inside = sorted([*path.rglob("samples_*.json*"), *path.rglob(f"*{bundles.SUFFIX}")])
        if not inside:
            raise InputError(
                f"The folder {path} holds no harness logs (samples_*.jsonl) and no bundles. "
                "Name prediction tables one by one."
            )
        yield from ((file, True) for file in inside)


def understand(
    paths: Sequence[Path], options: FileOptions
) -> tuple[list[Path | Predictions | Table], list[str]]:
    """Read everything before anything is written: bundles, predictions and gradings; and notices."""
    found: list[Path | Predictions | Table] = []
    logs: dict[Path, bool] = {}
    for path, in_folder in _expand(paths):
        if bundles.is_bundle(path):
            bundles.peek(path)
            found.append(path)
        elif harness.is_log(path):
            logs[path] = in_folder
        else:
            table = predictions.read_rows(path, options)
            found.append(table if is_grading(table) else predictions.parse(table, options))
    refused = []
    for group in harness.group(list(logs)):
        try:
            found.append(harness.parse(group, options))
        except harness.NoProbabilitiesError as error:
            if not all(logs[path] for path in group):
                raise
            refused.append(str(error))
    if not found:
        raise InputError(" ".join(refused))
    return found, refused


def import_files(store: Store, paths: Sequence[Path], options: FileOptions | None = None) -> list[Imported]:
    options = options or FileOptions()
    found, notices = understand(paths, options)
    done: list[Imported] = []
    for entry in found:
        if isinstance(entry, Path):
            info, items, skipped = bundles.read(store, entry)
            done.append(Imported(info.run, items, skipped))
        elif isinstance(entry, Table):
            done += _grade(store, entry, options)
        else:
            done.append(save(store, entry))
    done[-1].notices += notices
    return done
