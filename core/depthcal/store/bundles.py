"""Bundles: one run in one file, a zip of Parquet tables and a JSON manifest."""

import hashlib
import json
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from depthcal.files import limits, parquet
from depthcal.files.writing import replacing
from depthcal.records import languages
from depthcal.records.errors import InputError
from depthcal.records.hashing import JsonObject
from depthcal.records.measurements import Choices, Measurements, StatedConfidences
from depthcal.records.privacy import ExportScope
from depthcal.records.runs import RunInfo
from depthcal.store import database, formats, merging, reading
from depthcal.store.database import Connection
from depthcal.store.side_files import SideFolder
from depthcal.store.snapshot import Snapshot
from depthcal.store.store import Store, add_run, now, read_runs

FORMAT = 4
SUFFIX = ".depthcal"
_MANIFEST = "manifest.json"
# These two become file names, so nothing else is let through.
_RUN_ID = re.compile(r"[0-9a-f]{12}")
_SIDE_FILE = re.compile(r"[0-9a-f]{32}\.safetensors")
_CHOSEN = (
    "(SELECT * FROM items WHERE run = $run AND listed "
    "AND (len($languages::VARCHAR[]) = 0 OR list_contains($languages::VARCHAR[], language)) "
    "AND (len($subjects::VARCHAR[]) = 0 OR list_contains($subjects::VARCHAR[], subject)))"
)


def _filters(scope: ExportScope) -> JsonObject:
    return {"languages": list(scope.languages), "subjects": list(scope.subjects)}


def items_without_states(snapshot: Snapshot) -> int:
    """Return how many of the items within a snapshot's scope have no readable hidden states."""
    files = f"SELECT side_file, count(*) AS n FROM {_CHOSEN} WHERE skipped IS NULL GROUP BY ALL"
    folder = snapshot.store.side_folder(snapshot.info.run)
    rows = snapshot.query(files, _filters(snapshot.scope)).to_pylist()
    return sum(row["n"] for row in rows if not folder.is_whole(row["side_file"]))


def _tables(snapshot: Snapshot) -> dict[str, pa.Table]:
    """Return the rows that belong to the languages and subjects within a snapshot's scope."""
    info, scope = snapshot.info, snapshot.scope
    keys = dict.fromkeys(("items", formats.MEASUREMENTS[info.kind], "grades"), "run, language, item, digest")
    keys["examples"] = "run, language, subject"
    if not (scope.languages or scope.subjects):  # cached results are about the whole run
        keys["results"] = "run"
    with snapshot.reading() as connection:
        return {
            name: connection.sql(
                f"SELECT * EXCLUDE (run) FROM {name} SEMI JOIN {_CHOSEN} USING ({key}) "
                f"ORDER BY {'1, 2, 3, 4' if 'item' in key else '1, 2'}",
                params={"run": info.run} | _filters(scope),
            ).to_arrow_table()
            for name, key in keys.items()
        }


def _write_side_files(archive: zipfile.ZipFile, folder: SideFolder, items: pa.Table) -> pa.Table:
    """Write the states of these items and of no others. Returns the items, pointing at the new files."""
    names, rows = items["side_file"].to_pylist(), items["side_row"].to_pylist()
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    for name, own in positions.items():
        new_name = None
        if folder.is_whole(name):
            content = folder.extract(name, [rows[position] for position in own])
            new_name = f"{hashlib.sha256(content).hexdigest()[:32]}.safetensors"
            if f"states/{new_name}" not in archive.NameToInfo:
                archive.writestr(zipfile.ZipInfo(f"states/{new_name}"), content)
        for row, position in enumerate(own):
            names[position], rows[position] = new_name, row if new_name else None
    pointers = {"side_file": pa.array(names, pa.string()), "side_row": pa.array(rows, pa.int32())}
    return pa.table(dict(zip(items.column_names, items.columns, strict=True)) | pointers)


def write(snapshot: Snapshot, path: Path, *, states: bool = False) -> None:
    """Write the shared questions of a run, with their measurements, grades and cached results."""
    info, tables = snapshot.info, _tables(snapshot)
    with zipfile.ZipFile(path, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal runs give equal files.
        archive.writestr(
            zipfile.ZipInfo(_MANIFEST), json.dumps({"format": FORMAT} | info.to_json(), indent=2)
        )
        if states:
            folder = snapshot.store.side_folder(info.run)
            tables["items"] = _write_side_files(archive, folder, tables["items"])
        else:
            tables["items"] = tables["items"].drop_columns(["side_file", "side_row"])
        for name, table in tables.items():
            with archive.open(f"{name}.parquet", "w", force_zip64=True) as member:
                # Measured numbers hardly repeat, so a dictionary of them only adds to the size.
                pq.write_table(table, member, compression="zstd", use_dictionary=False, row_group_size=8192)


def is_bundle(path: Path) -> bool:
    """Return whether a file is a bundle, or is named as one and damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError):
        return path.suffix == SUFFIX


def _read_manifest(path: Path, archive: zipfile.ZipFile) -> JsonObject:
    limits.check(path, "bytes of manifest", archive.getinfo(_MANIFEST).file_size, 10_000_000)
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{path.name} was written by a newer depthcal (bundle format {manifest['format']}; "
            f"this one reads up to {FORMAT}). Upgrade depthcal."
        )
    layers = manifest["layers"] if manifest["format"] == 1 else len(manifest["layer_numbers"])
    if not _RUN_ID.fullmatch(manifest["run"]) or not 0 < layers < 10_000:
        raise ValueError("its run id or layer count is malformed")
    return manifest


def run_id(path: Path) -> str:
    """Return the id of the run in a sound bundle."""
    with zipfile.ZipFile(path) as archive:
        return _read_manifest(path, archive)["run"]


def _read_table(path: Path, archive: zipfile.ZipFile, name: str, run: str) -> pa.Table:
    member = archive.getinfo(f"{name}.parquet")
    limits.check(path, "bytes unpacked", member.file_size, limits.BUNDLE_BYTES)
    # Parquet is compressed already, so a member that shrank a hundredfold is no table.
    if member.file_size > 100 * member.compress_size + 1_000_000:
        raise ValueError(f"{member.filename} is not a table")
    data = archive.read(member)
    schema = pq.read_schema(pa.BufferReader(data))
    parts = parquet.row_groups(data, path, limits.BUNDLE_BYTES)
    table = pa.concat_tables([schema.empty_table(), *(part.cast(schema) for part in parts)])
    return table.append_column("run", pa.repeat(run, len(table)))


def _stage(connection: Connection, path: Path, archive: zipfile.ZipFile) -> RunInfo:
    """Load a bundle of any format into an empty store."""
    manifest = _read_manifest(path, archive)
    if manifest["format"] == 1:
        as_text = {name: json.dumps(manifest[name]) for name in ("spec", "details")}
        connection.register(
            "runs_1", pa.Table.from_pylist([manifest | as_text | {"stamp": "", "used": now()}])
        )
        for name in formats.PARTS_OF_FORMAT_1:
            connection.register(f"{name}_1", _read_table(path, archive, name, manifest["run"]))
        formats.fill_from_format_1(connection)
    else:
        add_run(connection, RunInfo.from_json(manifest))
        for name in formats.PARTS:
            if f"{name}.parquet" in archive.namelist():
                connection.register("part", _read_table(path, archive, name, manifest["run"]))
                connection.execute(f"INSERT INTO {name} BY NAME SELECT * FROM part")
    [info] = read_runs(connection)
    return info


def _is_sound(found: Measurements) -> bool:
    if isinstance(found, Choices):
        exists = np.arange(found.logprobs.shape[-1]) < found.n_options[:, None, None]
        golds = (found.gold >= 0) & (found.gold < found.n_options)
        return bool(golds.all() and (np.isfinite(found.logprobs) == exists).all())
    if isinstance(found, StatedConfidences):
        probabilities = [found.confidence]
    else:
        stated = (np.nan_to_num(found.verbalized), np.nan_to_num(found.consistency))
        probabilities = [np.exp(found.logprob), found.p_true, *stated]
    return all(((values >= 0) & (values <= 1)).all() for values in probabilities)


def _check(connection: Connection, info: RunInfo) -> None:
    """Read the run as the dashboard would, so that a bad bundle fails here and not there."""
    if not all(_SIDE_FILE.fullmatch(name) for name in merging.side_files(connection, info.run)):
        raise ValueError("it names a state file outside its folder")
    twice = "SELECT language, item FROM items GROUP BY ALL HAVING count(*) > 1 OR NOT bool_and(listed)"
    if connection.sql(twice).fetchall():
        raise ValueError("it holds an item twice")
    if any(languages.with_region(code) != code for code in info.languages):
        raise ValueError("it has a malformed language code")
    for recorded_lens in info.recorded_lenses:
        found = reading.read_measurements(connection, info, recorded_lens)
        if len(found) != info.items or not _is_sound(found):
            raise ValueError("its measurements are malformed")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Connection, RunInfo]]:
    """Yield the archive, an in-memory store that holds its checked run, and that run."""
    faults = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, EOFError)
    try:
        with zipfile.ZipFile(path) as archive, database.in_memory() as connection:
            info = _stage(connection, path, archive)
            _check(connection, info)
            yield archive, connection, info
    except (*faults, zipfile.BadZipFile, zlib.error, pa.ArrowException, duckdb.Error) as error:
        raise InputError(
            f"{path.name} cannot be read as a depthcal bundle ({database.first_line(error)[:200]}). "
            "Nothing was imported. Copy or export it again."
        ) from error


def _unpack_side_files(path: Path, archive: zipfile.ZipFile, names: list[str], folder: SideFolder) -> None:
    present = set(archive.namelist())
    members = {name: archive.getinfo(f"states/{name}") for name in names if f"states/{name}" in present}
    total = sum(member.file_size for member in members.values())
    limits.check(path, "bytes of states", total, 4 * path.stat().st_size + 1_000_000)
    for name, member in members.items():
        if not folder.is_whole(name):
            with (
                archive.open(member) as source,
                replacing(folder.path / name) as draft,
                draft.open("wb") as copy,
            ):
                shutil.copyfileobj(source, copy)


def peek(path: Path) -> RunInfo:
    """Check a bundle, and say which run it holds."""
    with _opened(path) as (_, _, info):
        return info


def read(store: Store, path: Path) -> merging.Merged:
    """Add to the store what it lacks of a bundle."""
    with ExitStack() as until_merged:
        with _opened(path) as (archive, staged, info):
            target = merging.target_of(store, staged, info)
            until_merged.enter_context(store.adding_side_files(target))
            _unpack_side_files(path, archive, merging.side_files(staged, info.run), store.side_folder(target))
            tables = {
                name: staged.sql(f"SELECT * EXCLUDE (run) FROM {name}").to_arrow_table()
                for name in formats.PARTS
            }
        return merging.merge(store, info, target, tables)
