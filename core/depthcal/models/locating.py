"""Find a model's files and pin its revision, without importing torch."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from depthcal.files import private_notes
from depthcal.models import checkpoints
from depthcal.models.checkpoints import CONFIGS, SERVE_GGUF, OnHub, Part
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_IN_A_FOLDER = "(a folder)"
_COMMIT = re.compile("[0-9a-f]{40}")

Lookup = Callable[[str], str | None]  # what is remembered under a key, so that nothing is looked up twice


def nothing(key: str) -> None:
    """A `Lookup` without a store."""
    return


@dataclass(frozen=True, slots=True)
class ModelSource:
    """A model, an adapter or a tokenizer, at one revision."""

    name: str
    revision: str
    folder: Path | None  # None on the Hub
    metadata_key: str  # under which the store remembers the revision
    part: Part = "model"
    base: ModelSource | None = None  # the model under an adapter
    tokenizer: ModelSource | None = None  # in the place of the model's own

    @property
    def parts(self) -> list[ModelSource]:
        """Itself, and all that is loaded with it."""
        return [part for part in (self, self.base, self.tokenizer) if part]

    @property
    def metadata(self) -> dict[str, str]:
        """What lets `locate` and `relocate` find it again, with no network."""
        found = {part.metadata_key: part.revision for part in self.parts}
        if self.base:  # a base in a folder is looked up in the adapter's config again
            found[f"base {self.revision}"] = _IN_A_FOLDER if self.base.folder else self.base.name
        return found

    @property
    def on_hub(self) -> OnHub:
        """Its repository."""
        return OnHub(self.name, self.revision, self.part)


def _hashed_files(part: Part, folder: Path) -> list[Path]:
    """All that is read, and any other weights beside it: released runs have those in their ids."""
    beside = [path.name for path in folder.iterdir() if path.is_file()]
    kinds = () if part == "tokenizer" else (".safetensors", ".bin")
    weights = next((found for end in kinds if (found := [name for name in beside if name.endswith(end)])), [])
    names = {*checkpoints.in_folder(part, folder), *weights}
    kept = {name for name in names if not name.startswith("consolidated")}
    kept |= set(checkpoints.weight_files(part, beside, folder.joinpath))
    return [folder / name for name in sorted(kept) if (folder / name).is_file()]


@cache
def _hashed(paths: tuple[Path, ...], state: str) -> str:
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return f"files-{fingerprint(digests)}"


def _local(folder: Path, lookup: Lookup, part: Part) -> ModelSource:
    if part == "model" and (folder / CONFIGS["adapter"]).is_file():
        part = "adapter"
    if not (folder / CONFIGS[part]).is_file():
        way_out = "Give the folder that save_pretrained wrote, or an id from huggingface.co."
        raise InputError(
            f"The {part} folder {folder} has no {CONFIGS[part]}. "
            f"{SERVE_GGUF if any(folder.glob('*.gguf')) else way_out}"
        )
    paths = _hashed_files(part, folder)
    # Hashing the weights is slow, so it is done once for each state of the files.
    key = "folder " + fingerprint([(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in paths])
    revision = lookup(key) or _hashed(tuple(paths), key)
    private_notes.put(f"place {revision}", str(folder))
    return ModelSource(folder.name, revision, folder, key, part)


def _on_hub(name: str, lookup: Lookup, revision: str | None, part: Part) -> ModelSource:
    key = f"revision {name}" + (f"@{revision}" if revision else "")
    # A branch that the user names is looked up anew, and never changes the store's default.
    if (revision is None or _COMMIT.fullmatch(revision)) and (known := lookup(key)):
        return ModelSource(name, known, None, key, "adapter" if lookup(f"base {known}") else part)
    if revision and revision == lookup(f"revision {name}"):
        return replace(_on_hub(name, lookup, None, part), metadata_key=key)
    if part == "model" and OnHub(name, revision, "adapter").is_there():
        part = "adapter"
    return ModelSource(name, OnHub(name, revision, part).config.parent.name, None, key, part)


def find(
    given: str, lookup: Lookup = nothing, revision: str | None = None, part: Part = "model"
) -> ModelSource:
    """One folder or Hub id, without its other parts."""
    folder = Path(given).expanduser()
    if given and folder.is_dir():
        return _local(folder.resolve(), lookup, part)
    if given.lower().endswith(".gguf"):
        raise InputError(SERVE_GGUF)
    if not _HUB_ID.fullmatch(given):
        raise InputError(
            f"The {part} {given!r} is neither a folder nor an id such as google/flan-t5-base. "
            f"Check {setting(part)}."
        )
    return _on_hub(given, lookup, revision, part)


def _base_of(adapter: ModelSource, lookup: Lookup, revision: str | None) -> ModelSource:
    named: object = None if adapter.folder else lookup(f"base {adapter.revision}")
    if named in (None, _IN_A_FOLDER):
        config = adapter.folder / CONFIGS["adapter"] if adapter.folder else adapter.on_hub.config
        named = checkpoints.read_config(config, "base_model_name_or_path")
        revision = revision or str(checkpoints.read_config(config, "revision") or "") or None
    try:
        base = find(str(named or ""), lookup, revision, "model")
    except InputError as error:
        raise InputError(
            f"The adapter {adapter.name} names {named!r} as its base model, which cannot be had. Mend "
            f"base_model_name_or_path in its adapter_config.json. {error.message}"
        ) from error
    if base.part == "adapter":
        raise InputError(f"The base of the adapter {adapter.name} is an adapter too. Merge that one first.")
    return base


def locate(
    model: str, lookup: Lookup = nothing, revision: str | None = None, tokenizer: str | None = None
) -> ModelSource:
    """A model or an adapter by folder or Hub id. A store keeps using the revision that it first saw."""
    source = find(model, lookup, revision, "model")
    return replace(
        source,
        base=_base_of(source, lookup, None) if source.part == "adapter" else None,
        tokenizer=None if tokenizer is None else find(tokenizer, lookup, None, "tokenizer"),
    )


def _checked(source: ModelSource, name: str, revision: str) -> ModelSource:
    if source.revision != revision and not (source.folder and source.folder.name == revision):
        raise InputError(
            f"{source.folder or source.name} is not the {source.part} that was measured, {name} at revision "
            f"{revision}: its revision is {source.revision}. Use that one, or measure and calibrate this one."
        )
    return source


def relocate(
    name: str, revision: str, lookup: Lookup = nothing, given: str | None = None, part: Part = "model"
) -> ModelSource:
    """The very files that a run measured: where the user says they are, or where they were."""
    if given or not revision.startswith("files-"):
        where = given or name
        return _checked(find(where, lookup, revision if where == name else None, part), name, revision)
    # This message may be stored as the reason why a method could not run, so it names no folder.
    for noted in (private_notes.get(f"place {revision}"), lookup(f"place {revision}")):
        if noted and Path(noted).is_dir():
            with suppress(InputError):
                return _checked(find(noted, lookup, None, part), name, revision)
    raise InputError(
        f"The {part} {name} was measured from a local folder whose place is not known here, or whose files "
        f"have changed since. Give that folder as the {part}."
    )


def relocate_base(adapter: ModelSource, name: str, revision: str, lookup: Lookup) -> ModelSource:
    """The very model that lay under an adapter."""
    return _checked(
        _base_of(adapter, lookup, revision if _COMMIT.fullmatch(revision) else None), name, revision
    )


@dataclass(frozen=True, slots=True)
class Sizes:
    """How large a model's files are."""

    folder: Path  # where the model's own files are, or will be
    total: int
    missing: int  # bytes yet to download


def _files(source: ModelSource) -> tuple[Path, dict[str, int]]:
    if source.folder:
        return source.folder, checkpoints.in_folder(source.part, source.folder)
    return source.on_hub.config.parent, source.on_hub.files()


def sizes(source: ModelSource) -> Sizes:
    """What the model takes on disk, and how much of that is not here yet."""
    parts = [_files(part) for part in source.parts]
    files = {folder / name: size for folder, wanted in parts for name, size in wanted.items()}
    missing = sum(size for path, size in files.items() if not path.exists())
    return Sizes(parts[1 if source.base else 0][0], sum(files.values()), missing)


def fetch(source: ModelSource) -> Path:
    """The folder with its own files. They are downloaded if need be, and so are its other parts."""
    for other in source.parts[1:]:
        fetch(other)
    folder, wanted = _files(source)
    for name in () if source.folder else wanted:
        source.on_hub.file(name)
    return folder
