"""The request that made a run: what is stored of it, and the command that repeats it."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path

from depthcal.files import private_notes
from depthcal.ingest.measuring.request import Request
from depthcal.records.commands import command_line
from depthcal.records.file_options import FileOptions
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.privacy import HIDDEN, public_name
from depthcal.records.runs import RunInfo, RunSpec
from depthcal.store import reading
from depthcal.store.snapshot import Snapshot

_PATHS = ("model", "tokenizer", "benchmark", "data")
_IN_SPEC = {field.name for field in fields(RunSpec)} & {field.name for field in fields(Request)}
# A command that repeats a run leaves these to the user, or takes them from what the run holds by then.
_NOT_STORED = {"name", "device", "trust_remote_code", "ray", "workers", "shard"}
_NOT_STORED |= {"languages", "limit", "samples", "preset"}
_STORED = ({field.name for field in fields(Request)} - _IN_SPEC - _NOT_STORED) | set(_PATHS)


def _note_paths(run: str, paths: JsonObject) -> None:
    private_notes.put(f"paths {run}", json.dumps(paths))


def _absolute(path: str) -> str:
    place = Path(path).expanduser()
    return str(place.absolute()) if os.path.exists(place) else path  # noqa: PTH110, as a name may be too long


def of_measuring(request: Request, run: str) -> JsonObject:
    """Return the settings to store with a measured run. Absolute paths go into the private notes instead."""
    given = {name: value for name, value in request.given.items() if name in _STORED}
    paths = {name: given.pop(name, None) for name in _PATHS}
    paths = {name: os.fspath(path) for name, path in paths.items() if isinstance(path, str | os.PathLike)}
    _note_paths(run, {name: _absolute(path) for name, path in paths.items()})
    return given | {name: path for name, path in paths.items() if public_name(path) == path}


def of_import(paths: Sequence[Path], options: FileOptions, run: str) -> JsonObject:
    """Return the settings to store with an imported run. Absolute paths go into the private notes instead."""
    _note_paths(run, {"files": [str(path.absolute()) for path in paths]})
    usual = asdict(FileOptions())
    given = {name: value for name, value in asdict(options).items() if value != usual[name]}
    return given | {"files": [public_name(str(path)) for path in paths]}


def _from_spec(snapshot: Snapshot, spec: RunSpec) -> JsonObject:
    """Return the settings that the run itself tells. They are all that an earlier release kept."""
    info = snapshot.info
    settings = {name: getattr(spec, name) for name in _IN_SPEC} | {
        "model": info.model,
        "tokenizer": info.model_info.tokenizer,
        "revision": None if spec.revision.startswith(("weights-", "served-")) else spec.revision,
        "data": "FOLDER" if info.model_info.local_copy else None,
        "languages": info.languages,
        "limit": max(Counter(language for language, _, _ in snapshot.keys).values(), default=None),
        "samples": reading.most_samples(snapshot),
        "dtype": None if info.served else spec.dtype,
        "lens": None if info.lens == "normed" else info.lens,
    }
    if not spec.source:  # format 1 numbered the files of one name
        settings["benchmark"] = spec.benchmark.split(" (")[0]
    if not snapshot.scope.text:
        settings |= {"system": spec.system and HIDDEN, "template": spec.template and HIDDEN}
    return settings


def _stored(info: RunInfo, known: set[str], *, local: bool) -> JsonObject:
    """Return a run's stored settings. A bundle may come from anyone, so only the known ones are taken."""
    paths = json.loads(private_notes.get(f"paths {info.run}") or "{}") if local else {}
    return {name: value for name, value in (info.request | paths).items() if name in known}


def repeat_command(snapshot: Snapshot, *, local: bool = False) -> str:
    """Return the command that makes a run again.

    Args:
        snapshot: The run.
        local: Whether the command is for this user's eyes alone, and so may hold absolute paths. Otherwise
            it names files without their folder, and FOLDER stands for a local copy of a benchmark.
    """
    info = snapshot.info
    if info.spec is None:
        settings = _stored(info, {"files", *asdict(FileOptions())} - {"shown"}, local=local)
        files = [str(file) for file in settings.pop("files", None) or [info.benchmark]]
        return command_line(
            "import", *(f"./{file}" if file.startswith("-") else file for file in files), **settings
        )
    settings = _from_spec(snapshot, info.spec) | _stored(info, _STORED, local=local)
    return command_line("run", **Request.without_defaults(settings))


def data_fingerprint(snapshot: Snapshot) -> str:
    """Return a hash of the questions that a run asked."""
    return fingerprint(snapshot.keys)
