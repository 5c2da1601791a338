"""Bundles: one run in one file, a zip of Parquet tables and a JSON manifest."""

import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from depthcal import languages, limits, parquet
from depthcal.errors import InputError
from depthcal.records import RunInfo
from depthcal.store import loading, rows
from depthcal.store.store import Store

FORMAT = 1
SUFFIX = ".depthcal"
_MANIFEST = "manifest.json"
_RESULTS = pa.schema({"key": pa.string(), "payload": pa.binary()})
_TABLES = {"items": rows.ITEMS, "skipped": rows.SKIPPED, "results": _RESULTS}
# These two become file names, so nothing else is let through.
_RUN_ID = re.compile(r"[0-9a-f]{12}")
_STATE_FILE = re.compile(r"[0-9a-f]{32}\.safetensors")


def _blank(table: pa.Table, names: tuple[str, ...]) -> pa.Table:
    for name in names:
        empty = pa.nulls(len(table), table.schema.field(name).type)
        table = table.set_column(table.schema.get_field_index(name), name, empty)
    return table


def _state_names(items: pa.Table) -> list[str]:
    return pc.unique(items["state_file"].drop_null()).to_pylist()


def write(store: Store, info: RunInfo, path: Path, *, text: bool = True, states: bool = False) -> None:
    """Without `text`, no question, option, prompt or gold text leaves the store."""
    tables = {
        name: store.query(
            f"SELECT {', '.join(schema.names)} FROM {name} WHERE run = ? ORDER BY 1, 2", [info.run]
        ).cast(schema)
        for name, schema in _TABLES.items()
    }
    if not text:
        tables["items"] = _blank(tables["items"], rows.TEXT + (("gold",) * info.short_answer))
        tables["results"] = tables["results"].filter(~pc.starts_with(pc.field("key"), "text/"))
    if not states:
        tables["items"] = _blank(tables["items"], ("state_file", "state_row"))
    manifest = {"format": FORMAT} | {
        name: getattr(info, name) for name in ("run", "model", "benchmark", "layers", "spec", "details")
    }
    files = store.states(info.run)
    with zipfile.ZipFile(path, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal runs give equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=2))
        for name, table in tables.items():
            with archive.open(f"{name}.parquet", "w", force_zip64=True) as member:
                pq.write_table(table, member, compression="zstd", row_group_size=8192)
        for name in filter(files.is_whole, _state_names(tables["items"])):
            archive.write(files.folder / name, f"states/{name}")


def is_bundle(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError):
        return path.suffix == SUFFIX


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    faults = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, EOFError)
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (*faults, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        raise InputError(
            f"{path.name} cannot be read as a depthcal bundle ({str(error)[:200]}). "
            "Nothing was imported. Copy or export it again."
        ) from error


def _read_manifest(path: Path, archive: zipfile.ZipFile) -> RunInfo:
    limits.check(path, "bytes of manifest", archive.getinfo(_MANIFEST).file_size, 10_000_000)
    manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{path.name} was written by a newer depthcal (bundle format {manifest['format']}; "
            f"this one reads up to {FORMAT}). Upgrade depthcal."
        )
    kinds = {"run": str, "model": str, "benchmark": str, "layers": int, "spec": dict, "details": dict}
    if not all(isinstance(manifest[name], kind) for name, kind in kinds.items()):
        raise ValueError("its manifest is malformed")
    info = RunInfo(**{name: manifest[name] for name in kinds})
    if not _RUN_ID.fullmatch(info.run) or not 0 < info.layers < 10_000:
        raise ValueError("its run id or layer count is malformed")
    return info


def _read_table(path: Path, archive: zipfile.ZipFile, name: str) -> pa.Table:
    member = archive.getinfo(f"{name}.parquet")
    limits.check(path, "bytes unpacked", member.file_size, limits.BUNDLE_BYTES)
    # Parquet is compressed already, so a member that shrank a hundredfold is no table.
    if member.file_size > 100 * member.compress_size + 1_000_000:
        raise ValueError(f"{member.filename} is not a table")
    parts = parquet.row_groups(archive.read(member), path, limits.BUNDLE_BYTES)
    return pa.concat_tables([_TABLES[name].empty_table(), *(part.cast(_TABLES[name]) for part in parts)])


def _check_items(items: pa.Table, info: RunInfo) -> None:
    """Load the items as the dashboard would, so that a bad bundle fails here and not there."""
    if not all(_STATE_FILE.fullmatch(name) for name in _state_names(items)):
        raise ValueError("it names a state file outside its folder")
    if any(items[name].null_count for name in (*rows.KEY, "digest", "subject")):
        raise ValueError("an item has no id")
    if len(items.group_by(list(rows.KEY)).aggregate([])) < len(items):
        raise ValueError("it holds an item twice")
    if any(languages.normalise(code) != code for code in pc.unique(items["language"]).to_pylist()):
        raise ValueError("it has a malformed language code")
    if items:
        confidence = loading.from_rows(items, info, loading.View()).confidence
        shape = (len(items), len(info.layer_numbers))
        if confidence.shape != shape or not np.all((confidence >= 0) & (confidence <= 1)):
            raise ValueError("its measurements are malformed")


def _unpack_states(store: Store, run: str, path: Path, archive: zipfile.ZipFile, names: list[str]) -> None:
    files = store.states(run)
    present = set(archive.namelist())
    members = [archive.getinfo(f"states/{n}") for n in names if f"states/{n}" in present]
    total = sum(member.file_size for member in members)
    limits.check(path, "bytes of states", total, 4 * path.stat().st_size + 1_000_000)
    for member in members:
        target = files.folder / member.filename.removeprefix("states/")
        if not files.is_whole(target.name):
            files.folder.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)


def _news(store: Store, run: str, table: pa.Table) -> pa.Table:
    """The rows that add to the store: an item never replaces a copy that has more to it."""
    stored = {(row["language"], row["item"]): row for row in store.index(run) if not row["reason"]}
    extras = [name for name in ("question", "state_file", "samples", "graded") if name in table.schema.names]
    names = {"question": "has_text"}
    has = {names.get(name, name): table[name].is_valid().to_pylist() for name in extras}
    keep = []
    for index, row in enumerate(table.select([*rows.KEY, "digest"]).to_pylist()):
        old = stored.get((row["language"], row["item"]))
        if old is None or old["digest"] != row["digest"]:
            keep.append(index)
            continue
        held = {name for name in has if old[name] or (name == "graded" and old[name] is not None)}
        if held < {name for name in has if has[name][index]}:
            keep.append(index)
    return table.take(pa.array(keep, pa.int64()))


def peek(path: Path) -> RunInfo:
    with _opened(path) as archive:
        return _read_manifest(path, archive)


def read(store: Store, path: Path) -> tuple[RunInfo, int, int]:
    """Merge a bundle into the store. Returns its run, its items and its skipped prompts."""
    with _opened(path) as archive:
        info = _read_manifest(path, archive)
        items, skipped, results = (_read_table(path, archive, name) for name in _TABLES)
        _check_items(items, info)
        if any(column.null_count for column in (*skipped.columns, *results.columns)):
            raise ValueError("it has an empty cell")
        if any(old.run == info.run and old.spec != info.spec for old in store.runs()):
            raise ValueError("the store has another run of the same id")
        new = _news(store, info.run, items)
        _unpack_states(store, info.run, path, archive, _state_names(items))
    payloads = dict(zip(results["key"].to_pylist(), results["payload"].to_pylist(), strict=True))
    store.write(info, items=new, skipped=_news(store, info.run, skipped), results=payloads)
    return info, len(items), len(skipped)
