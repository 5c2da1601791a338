"""Find a model's files and pin its revision, without importing torch."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from depthcal.errors import InputError, setting
from depthcal.records.keys import fingerprint

_SMALL_FILES = (".json", ".model", ".txt", ".jinja", ".tiktoken", ".spm", ".py")
_WEIGHTS = (".safetensors", ".bin")
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
Recall = Callable[[str], str | None]  # what is remembered under a key, so that nothing is looked up twice


def _nothing(key: str) -> None:
    return None


@dataclass(frozen=True, slots=True)
class ModelSource:
    """A model at one revision."""

    name: str
    revision: str
    folder: Path | None  # None for a model on the Hub
    memory_key: str  # under which the store remembers the revision

    @property
    def to_remember(self) -> dict[str, str]:
        """What lets `locate` and `relocate` find it again, with no network."""
        found = {self.memory_key: self.revision}
        if self.folder:
            found[f"place {self.revision}"] = str(self.folder)
        return found


def _needed(names: list[str]) -> list[str]:
    """The top-level files that Transformers reads, with one copy of the weights."""
    top = [name for name in names if "/" not in name and not name.startswith("consolidated")]
    weights = next((found for end in _WEIGHTS if (found := [n for n in top if n.endswith(end)])), [])
    return sorted(weights + [name for name in top if name.endswith(_SMALL_FILES)])


@cache
def _hashed(paths: tuple[Path, ...], state: str) -> str:
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return f"files-{fingerprint(digests)}"


def _local(folder: Path, recall: Recall) -> ModelSource:
    if not (folder / "config.json").is_file():
        raise InputError(
            f"The model folder {folder} has no config.json. "
            "Give the folder that save_pretrained wrote, or a model id from huggingface.co."
        )
    paths = [folder / name for name in _present(folder)]
    # Hashing the weights is slow, so it is done once for each state of the files.
    key = "folder " + fingerprint([(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in paths])
    revision = recall(key) or _hashed(tuple(paths), key)
    return ModelSource(folder.name, revision, folder, key)


def _explain(name: str, error: BaseException) -> InputError:
    from huggingface_hub import errors

    if not hasattr(error, "response") and error.__cause__:  # the refusal behind a cache miss
        error = error.__cause__
    if isinstance(error, errors.GatedRepoError):
        return InputError(
            f"The model {name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then sign in with `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"The model {name} has no such revision. Check {setting('revision')}.")
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
        return InputError(
            f"There is no model {name} on huggingface.co that you may read, and no folder of that "
            "name. Check the spelling; for a private model, sign in with `hf auth login`."
        )
    return InputError(
        f"Could not download the model {name} from huggingface.co ({type(error).__name__}). "
        f"Check the network and the free disk space, or give {setting('model')} a local folder."
    )


def _hub_revision(name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download

    try:  # offline, this finds an earlier download
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:  # the client raises its own errors and its HTTP library's
        raise _explain(name, error) from error


def locate(model: str, recall: Recall = _nothing, revision: str | None = None) -> ModelSource:
    """A model by folder or Hub id. A store keeps using the revision that it first saw."""
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        return _local(folder.resolve(), recall)
    if not _HUB_ID.fullmatch(model):
        raise InputError(
            f"The model {model!r} is neither a folder nor an id such as google/flan-t5-base. "
            f"Check {setting('model')}."
        )
    key = f"revision {model}"
    known = recall(key)
    if revision is None or not re.fullmatch("[0-9a-f]{40}", revision):
        revision = known if known and not revision else _hub_revision(model, revision)
    return ModelSource(model, revision, None, key)


def relocate(name: str, revision: str, recall: Recall = _nothing, given: str | None = None) -> ModelSource:
    """The very model that a run measured: where the user says it is, or where it was."""
    in_folder = revision.startswith("files-")
    where = given or (recall(f"place {revision}") if in_folder else None)
    if where is None and in_folder:
        raise InputError(
            f"The model {name} was measured from a local folder whose place is not known here. "
            "Give that folder as the model."
        )
    source = locate(where or name, recall, revision if (where or name) == name else None)
    if source.revision != revision and not (source.folder and source.folder.name == revision):
        raise InputError(
            f"{where} is not the model that was measured, {name} at revision {revision}: its "
            f"revision is {source.revision}. Use that model, or measure and calibrate this one."
        )
    return source


@dataclass(frozen=True, slots=True)
class Sizes:
    """How large a model's files are."""

    folder: Path  # where the files are, or will be
    total: int
    missing: int  # bytes yet to download


def _snapshot(source: ModelSource) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(source.name, "config.json", revision=source.revision)).parent


def _present(folder: Path) -> dict[str, int]:
    names = _needed([path.name for path in folder.iterdir() if path.is_file()])
    return {name: (folder / name).stat().st_size for name in names}


def _listing(source: ModelSource, folder: Path) -> dict[str, int]:
    """The needed files' sizes on the Hub; offline, those of an earlier download."""
    from huggingface_hub import list_repo_tree

    try:
        entries = list_repo_tree(source.name, revision=source.revision)
        listed = {entry.path: getattr(entry, "size", 0) for entry in entries}
    except Exception:
        if any(name.endswith(_WEIGHTS) for name in _present(folder)):
            return _present(folder)
        raise
    return {name: listed[name] for name in _needed(list(listed))}


def sizes(source: ModelSource) -> Sizes:
    """What the model takes on disk, and how much of that is not here yet."""
    if source.folder:
        return Sizes(source.folder, sum(_present(source.folder).values()), 0)
    try:
        folder = _snapshot(source)
        wanted = _listing(source, folder)
    except Exception as error:
        raise _explain(source.name, error) from error
    missing = sum(size for name, size in wanted.items() if not (folder / name).exists())
    return Sizes(folder, sum(wanted.values()), missing)


def fetch(source: ModelSource) -> Path:
    """The folder with the model's files, downloaded if need be."""
    if source.folder:
        return source.folder
    from huggingface_hub import hf_hub_download

    try:
        folder = _snapshot(source)
        for name in _listing(source, folder):
            hf_hub_download(source.name, name, revision=source.revision)
    except Exception as error:
        raise _explain(source.name, error) from error
    return folder
