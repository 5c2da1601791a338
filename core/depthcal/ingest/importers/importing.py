"""Bring bundles, prediction tables, evaluation logs and graded answers into the store."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from depthcal.files.memory import InMemory
from depthcal.files.tables import Table
from depthcal.files.text import read_bytes
from depthcal.ingest.importers import grades, harness, lighteval, logs, predictions, sets
from depthcal.ingest.importers.imported import Imported, Predictions
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.listeners import Listener
from depthcal.records.runs import RunInfo
from depthcal.store import Store, bundles, writing

_IN_A_FOLDER = ("samples_*.json*", "details_*.parquet", f"*{bundles.SUFFIX}")
_TABLE = re.compile(r"^[^.~].*\.(csv|tsv|jsonl?|parquet|xlsx)(\.gz)?$", re.IGNORECASE)
_LOOKED_AT = 2_000_000  # bytes by which a log is recognised


@dataclass(frozen=True, slots=True)
class Bundle:
    """A bundle that has been checked."""

    path: Path
    info: RunInfo


Source = Bundle | Predictions | Table  # a table is of graded answers


def save(store: Store, found: Predictions) -> Imported:
    """Store predictions as a run."""
    info = found.info
    added = writing.save_import(store, info, found.measurements, found.texts)
    return Imported(info.run, len(found.measurements), found.skipped, found.notices, added)


def _merge(store: Store, bundle: Bundle) -> Imported:
    merged = bundles.read(store, bundle.path)
    notice = (
        f"{bundle.path.name} has other questions under the same ids than the run {bundle.info.run} in "
        "this store. That run is left as it is, and the bundle is a run of its own."
    )
    notices = [notice] if merged.set_apart else []
    return Imported(merged.run, merged.items, merged.skipped, notices, merged.added, merged.grades)


def _expand(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file, and whether it was found in a folder."""
    found = {}
    for path in paths:
        if not path.is_dir():
            found[path] = False
            continue
        inside = sorted(file for pattern in _IN_A_FOLDER for file in path.rglob(pattern))
        tables = sorted(file for file in path.rglob("*") if _TABLE.search(file.name))
        inside = inside or [file for members in sets.by_language(tables).values() for file in members]
        if not inside:
            raise InputError(
                f"The folder {path} holds no logs (samples_*.jsonl, details_*.parquet), no bundles, and no "
                "tables that are named after their languages. Name the files one by one."
            )
        found |= dict.fromkeys(inside, True)
    return found


def _read_log(path: Path, options: FileOptions) -> logs.Log | None:
    """None if the file is no evaluation's log."""
    data = read_bytes(path)
    start = data[:_LOOKED_AT].replace(b"\0", b"")
    if harness.is_log(start):
        return harness.read(path, options)
    return lighteval.read(path, options) if lighteval.is_log(start, data[-_LOOKED_AT:]) else None


def _of_tables(tables: dict[Path, Table], options: FileOptions) -> list[Source]:
    """A run for each table, or for each set of them with a file a language."""
    graded = {path: table for path, table in tables.items() if grades.is_grading(table)}
    plain = [path for path in tables if path not in graded]
    named = {} if options.language else sets.by_language(plain)
    codes = {path: code for members in named.values() for path, code in members.items()}
    found: dict[Path, Source] = {
        path: graded.get(path) or predictions.parse(tables[path], options, codes.get(path)) for path in tables
    }
    for name, members in named.items():
        parts = [part for path in members if isinstance(part := found[path], Predictions)]
        if sets.can_join(parts):
            first, *others = members
            found = {path: source for path, source in found.items() if path not in others}
            found[first] = sets.joined(name, parts)
    return list(found.values())


def understand(paths: Sequence[Path], options: FileOptions) -> tuple[list[Source], list[str]]:
    """Read everything before anything is written. Returns the sources, and notices of files passed over."""
    found: list[Source] = []
    tables, read_logs, refused = {}, [], []
    for path, in_folder in _expand(paths).items():
        try:
            if bundles.is_bundle(path):
                found.append(Bundle(path, bundles.peek(path)))
            elif log := _read_log(path, options):
                read_logs.append(log)
            else:
                tables[path] = predictions.read_rows(path, options)
        except logs.UnusableLogError as error:
            if not in_folder:
                raise
            refused.append(error.message)
    found += [*_of_tables(tables, options), *(logs.as_run(group, options) for group in logs.group(read_logs))]
    if not found:
        raise InputError(" ".join(refused))
    return found, refused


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
            f"These files make {len(sources)} runs, and {setting('name')} names one. Import them one by one."
        )
    for source in sources:
        if isinstance(source, Predictions):
            for understood in source.understood:
                listener.notice(understood.notice)
        elif isinstance(source, Table):
            grades.graded_runs(store, source)
            listener.notice(source.understood("graded answers", next(iter(source.rows().values()))).notice)
    done: list[Imported] = []
    for source in sources:
        if isinstance(source, Bundle):
            done.append(_merge(store, source))
        elif isinstance(source, Predictions):
            done.append(save(store, source))
        else:
            done += grades.apply(store, source, options)
    done[-1].notices += notices
    if name is not None:
        store.rename(done[0].run, name)
    return done


def import_table(
    store: Store, table: InMemory, options: FileOptions, listener: Listener, name: str | None
) -> Imported:
    """Import predictions that are in memory."""
    found = predictions.parse(predictions.read_rows(table, options), options)
    for notice in (*(understood.notice for understood in found.understood), *found.notices):
        listener.notice(notice)
    imported = save(store, found)
    if name is not None:
        store.rename(imported.run, str(name))
    return imported
