"""Bring bundles, prediction tables, evaluation logs and graded answers into the store."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from depthcal.files.headers import MissingColumnsError
from depthcal.files.memory import InMemory
from depthcal.files.tables import Table
from depthcal.files.text import read_bytes
from depthcal.ingest import requests
from depthcal.ingest.importers import (
    grades,
    harness,
    inspect_logs,
    lighteval,
    logs,
    prediction_layout,
    predictions,
)
from depthcal.ingest.importers.imported import Imported, Predictions
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.listeners import Listener
from depthcal.records.runs import RunInfo
from depthcal.store import Store, bundles, writing

_FOLDER_PATTERNS = (
    "samples_*.json*",
    "details_*.parquet",
    "*.eval",
    "????-??-??T*_*_*.json",
    f"*{bundles.SUFFIX}",
)
_TABLE = re.compile(r"^[^.~].*\.(csv|tsv|jsonl?|parquet|xlsx)(\.gz)?$", re.IGNORECASE)
_SNIFF_BYTES = 2_000_000  # how much of a file is searched to recognise a log


@dataclass(frozen=True, slots=True)
class Bundle:
    """A bundle that has been checked."""

    path: Path
    info: RunInfo


Source = Bundle | Predictions | Table  # a Table here holds graded answers


def save(
    store: Store, parsed: Predictions, paths: Sequence[Path] = (), options: FileOptions | None = None
) -> Imported:
    """Store predictions as a run, with the files and options that they were read from."""
    info = replace(parsed.info, request=requests.of_import(paths, options or FileOptions(), parsed.key))
    added = writing.save_import(store, info, parsed.measurements, parsed.texts)
    return Imported(info.run, len(parsed.measurements), parsed.skipped, parsed.notices, added)


def _merge(store: Store, bundle: Bundle) -> Imported:
    """Merge a bundle into the store."""
    merged = bundles.read(store, bundle.path)
    notice = (
        f"{bundle.path.name} and the run {bundle.info.run} use the same ids for different "
        "questions. That run is left as it is, and the bundle becomes a run of its own."
    )
    notices = [notice] if merged.set_apart else []
    return Imported(merged.run, merged.items, merged.skipped, notices, merged.added, merged.grades)


def _is_table(path: Path) -> bool:
    """Return whether a path is named like a table, and is not hidden as .ipynb_checkpoints is."""
    return bool(_TABLE.search(path.name)) and not any(part.startswith(".") for part in path.parts)


def _expand(paths: Sequence[Path]) -> dict[Path, bool]:
    """Expand folders, and return each file with whether it came from a folder."""
    files = {}
    for path in paths:
        if not path.is_dir():
            files[path] = False
            continue
        inside = sorted(file for pattern in _FOLDER_PATTERNS for file in path.rglob(pattern))
        inside = inside or sorted(file for file in path.rglob("*") if _is_table(file.relative_to(path)))
        if not inside:
            raise InputError(f"The folder {path} holds no tables, logs or bundles. Check the path.")
        files |= dict.fromkeys(inside, True)
    return files


def _read_log(path: Path, options: FileOptions) -> logs.Log | None:
    """Read an evaluation log, or return None if the file is not one."""
    data = read_bytes(path)
    if inspect_logs.is_log(data[:_SNIFF_BYTES], data[-_SNIFF_BYTES:]):
        return inspect_logs.read(path, data, options)
    start = data[:_SNIFF_BYTES].replace(b"\0", b"")
    if harness.is_log(start):
        return harness.read(path, options)
    return lighteval.read(path, options) if lighteval.is_log(start, data[-_SNIFF_BYTES:]) else None


def _table_sources(tables: Sequence[Table], options: FileOptions) -> list[Source]:
    """Return the predictions of each run that the tables hold, and the tables of graded answers."""
    graded = [table for table in tables if prediction_layout.is_grading(table)]
    plain = [table for table in tables if not prediction_layout.is_grading(table)]
    return [*predictions.parse_all(plain, options), *graded]


def understand(paths: Sequence[Path], options: FileOptions) -> tuple[list[Source], list[str]]:
    """Read all files without writing anything. Return the sources, and notices about skipped files."""
    sources: list[Source] = []
    tables, read_logs, refused = [], [], []
    for path, in_folder in _expand(paths).items():
        try:
            if bundles.is_bundle(path):
                sources.append(Bundle(path, bundles.peek(path)))
            elif log := _read_log(path, options):
                read_logs.append(log)
            else:
                tables.append(prediction_layout.read_rows(path, options))
        except (logs.UnusableLogError, MissingColumnsError) as error:
            if not in_folder:
                raise
            refused.append(f"Left out: {error.message}")
    sources += [
        *_table_sources(tables, options),
        *(logs.to_predictions(group, options) for group in logs.group(read_logs)),
    ]
    if not sources:
        raise InputError(" ".join(refused))
    return sources, refused


def import_files(
    store: Store,
    paths: Sequence[Path],
    options: FileOptions | None = None,
    listener: Listener | None = None,
    name: str | None = None,
) -> list[Imported]:
    """Import files and folders. If one of them cannot be read, none is imported."""
    options, listener = options or FileOptions(), listener or Listener()
    sources, notices = understand(paths, options)
    if name is not None and len(sources) > 1:
        raise InputError(
            f"These files make {len(sources)} runs, and {setting('name')} names one. Leave it out."
        )
    for source in sources:
        if isinstance(source, Predictions):
            for report in source.understood:
                listener.notice(report.notice)
        elif isinstance(source, Table):
            grades.graded_runs(store, source)
            listener.notice(source.understood("graded answers", next(iter(source.rows().values()))).notice)
    results: list[Imported] = []
    for source in sources:
        if isinstance(source, Bundle):
            results.append(_merge(store, source))
        elif isinstance(source, Predictions):
            results.append(save(store, source, paths, options))
        else:
            results += grades.apply(store, source, options)
    results[-1].notices += notices
    if name is not None:
        store.rename(results[0].run, name)
    return results


def import_table(
    store: Store, table: InMemory, options: FileOptions, listener: Listener, name: str | None
) -> Imported:
    """Import predictions that are in memory."""
    parsed, *others = predictions.parse_all([prediction_layout.read_rows(table, options)], options)
    if others:
        raise InputError(
            f"This table holds {len(others) + 1} models, and a run is one model's. Give each model's rows in "
            "a call of their own, as `frame.groupby` yields them."
        )
    for notice in (*(report.notice for report in parsed.understood), *parsed.notices):
        listener.notice(notice)
    imported = save(store, parsed, [], options)
    if name is not None:
        store.rename(imported.run, str(name))
    return imported
