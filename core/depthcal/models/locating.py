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

Lookup = Callable[[str], str | None]  # reads the store's metadata, which caches revisions


def nothing(key: str) -> None:
    """Return None for every key. This is the `Lookup` to use without a store."""
    return


@dataclass(frozen=True, slots=True)
class ModelSource:
    """A model, an adapter or a tokenizer, at one revision."""

    name: str
    revision: str
    folder: Path | None  # None on the Hub
    metadata_key: str  # the key under which the store keeps the revision
    part: Part = "model"
    base: ModelSource | None = None  # an adapter's base model
    tokenizer: ModelSource | None = None  # replaces the model's own tokenizer

    @property
    def parts(self) -> list[ModelSource]:
        """This source, then its base model and its separate tokenizer if it has them."""
        return [part for part in (self, self.base, self.tokenizer) if part]

    @property
    def metadata(self) -> dict[str, str]:
        """The entries to store so that `locate` and `relocate` find this source offline."""
        entries = {part.metadata_key: part.revision for part in self.parts}
        if self.base:  # a base in a folder is looked up in the adapter's config again
            entries[f"base {self.revision}"] = _IN_A_FOLDER if self.base.folder else self.base.name
        return entries

    @property
    def on_hub(self) -> OnHub:
        """The Hub repository at this revision."""
        return OnHub(self.name, self.revision, self.part)


def _hashed_files(part: Part, folder: Path) -> list[Path]:
    """Return the files whose hash is a folder's revision.

    These are the files that are read, and any other weights in the folder, because the run ids of earlier
    releases include those.
    """
    present = [path.name for path in folder.iterdir() if path.is_file()]
    suffixes = () if part == "tokenizer" else (".safetensors", ".bin")
    weights = next(
        (
            matching
            for suffix in suffixes
            if (matching := [name for name in present if name.endswith(suffix)])
        ),
        [],
    )
    names = {*checkpoints.in_folder(part, folder), *weights}
    kept = {name for name in names if not name.startswith("consolidated")}
    kept |= set(checkpoints.weight_files(part, present, folder.joinpath))
    return [folder / name for name in sorted(kept) if (folder / name).is_file()]


@cache
def _revision_of_files(paths: tuple[Path, ...], cache_key: str) -> str:
    """Hash the files' contents. `cache_key` changes with their sizes and modification times."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return f"files-{fingerprint(digests)}"


def _in_folder(folder: Path, lookup: Lookup, part: Part) -> ModelSource:
    """Identify the checkpoint in a folder, and note the folder privately for `relocate`."""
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
    revision = lookup(key) or _revision_of_files(tuple(paths), key)
    private_notes.put(f"place {revision}", str(folder))
    return ModelSource(folder.name, revision, folder, key, part)


def _on_hub(name: str, lookup: Lookup, revision: str | None, part: Part) -> ModelSource:
    """Pin a Hub id to a commit, from the store if it has one."""
    key = f"revision {name}" + (f"@{revision}" if revision else "")
    # A branch that the user names is looked up anew, and never changes the store's default.
    if (revision is None or _COMMIT.fullmatch(revision)) and (known := lookup(key)):
        return ModelSource(name, known, None, key, "adapter" if lookup(f"base {known}") else part)
    if revision and revision == lookup(f"revision {name}"):
        return replace(_on_hub(name, lookup, None, part), metadata_key=key)
    if part == "model" and OnHub(name, revision, "adapter").exists():
        part = "adapter"
    return ModelSource(name, OnHub(name, revision, part).config.parent.name, None, key, part)


def find(
    given: str, lookup: Lookup = nothing, revision: str | None = None, part: Part = "model"
) -> ModelSource:
    """Resolve one folder or Hub id, without its base model or separate tokenizer."""
    folder = Path(given).expanduser()
    if given and folder.is_dir():
        return _in_folder(folder.resolve(), lookup, part)
    if revision and revision.startswith("files-"):  # as the command that repeats a run names a folder
        return relocate(given, revision, lookup, part=part)
    if given.lower().endswith(".gguf"):
        raise InputError(SERVE_GGUF)
    if not _HUB_ID.fullmatch(given):
        raise InputError(
            f"The {part} {given!r} is neither a folder nor an id such as google/flan-t5-base. "
            f"Check {setting(part)}."
        )
    return _on_hub(given, lookup, revision, part)


def _find_base(adapter: ModelSource, lookup: Lookup, revision: str | None) -> ModelSource:
    """Find the base model that an adapter names."""
    base_name: object = None if adapter.folder else lookup(f"base {adapter.revision}")
    if base_name in (None, _IN_A_FOLDER):
        config = adapter.folder / CONFIGS["adapter"] if adapter.folder else adapter.on_hub.config
        base_name = checkpoints.read_config(config, "base_model_name_or_path")
        revision = revision or str(checkpoints.read_config(config, "revision") or "") or None
    try:
        base = find(str(base_name or ""), lookup, revision, "model")
    except InputError as error:
        raise InputError(
            f"The adapter {adapter.name} names {base_name!r} as its base model, which is not available. "
            f"Correct base_model_name_or_path in its adapter_config.json. {error.message}"
        ) from error
    if base.part == "adapter":
        raise InputError(f"The base of the adapter {adapter.name} is an adapter too. Merge that one first.")
    return base


def locate(
    model: str, lookup: Lookup = nothing, revision: str | None = None, tokenizer: str | None = None
) -> ModelSource:
    """Resolve a model or an adapter, by folder or Hub id, with its base model and tokenizer.

    A store keeps using the revision that it first saw.
    """
    source = find(model, lookup, revision, "model")
    return replace(
        source,
        base=_find_base(source, lookup, None) if source.part == "adapter" else None,
        tokenizer=None if tokenizer is None else find(tokenizer, lookup, None, "tokenizer"),
    )


def _require_revision(source: ModelSource, name: str, revision: str) -> ModelSource:
    if source.revision != revision and not (source.folder and source.folder.name == revision):
        raise InputError(
            f"{source.folder or source.name} is not the {source.part} that was measured, {name} at revision "
            f"{revision}: its revision is {source.revision}. Use that one, or measure and calibrate this one."
        )
    return source


def relocate(
    name: str, revision: str, lookup: Lookup = nothing, given: str | None = None, part: Part = "model"
) -> ModelSource:
    """Find the exact files that a run measured: at `given`, or else where they were at the time."""
    if given or not revision.startswith("files-"):
        location = given or name
        return _require_revision(
            find(location, lookup, revision if location == name else None, part), name, revision
        )
    # The folder is kept in the user's private notes. Earlier releases kept it in the store.
    for folder in (private_notes.get(f"place {revision}"), lookup(f"place {revision}")):
        if folder and Path(folder).is_dir():
            with suppress(InputError):
                return _require_revision(find(folder, lookup, None, part), name, revision)
    # This message may be stored as the reason why a method could not run, so it names no folder.
    raise InputError(
        f"The {part} {name} was measured from a local folder whose place is not known here, or whose files "
        f"have changed since. Give that folder as the {part}."
    )


def relocate_base(adapter: ModelSource, name: str, revision: str, lookup: Lookup) -> ModelSource:
    """Find the exact base model with which an adapter was measured."""
    return _require_revision(
        _find_base(adapter, lookup, revision if _COMMIT.fullmatch(revision) else None), name, revision
    )


@dataclass(frozen=True, slots=True)
class Sizes:
    """How large a model's files are."""

    folder: Path  # where the model's own files are, or will be
    total: int
    missing: int  # bytes yet to download


def _files(source: ModelSource) -> tuple[Path, dict[str, int]]:
    """Return a source's folder, and the size in bytes of each file that is read from it."""
    if source.folder:
        return source.folder, checkpoints.in_folder(source.part, source.folder)
    return source.on_hub.config.parent, source.on_hub.files()


def sizes(source: ModelSource) -> Sizes:
    """Return the model's size on disk, and how much of it is still to download."""
    parts = [_files(part) for part in source.parts]
    files = {folder / name: size for folder, wanted in parts for name, size in wanted.items()}
    missing = sum(size for path, size in files.items() if not path.exists())
    return Sizes(parts[1 if source.base else 0][0], sum(files.values()), missing)


def fetch(source: ModelSource, *, weights: bool = True) -> Path:
    """Download any missing files of a source and its other parts, and return the source's folder."""
    for other in source.parts[1:]:
        fetch(other, weights=weights)
    folder, wanted = _files(source)
    for name in () if source.folder else wanted:
        if weights or name.endswith(checkpoints.SMALL_FILES):
            source.on_hub.file(name)
    return folder
