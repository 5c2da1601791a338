"""Which files of a checkpoint Transformers reads, and their download from the Hub."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from depthcal.records.errors import InputError, setting

Part = Literal["model", "adapter", "tokenizer"]
CONFIGS: dict[Part, str] = {
    "model": "config.json",
    "adapter": "adapter_config.json",
    "tokenizer": "tokenizer_config.json",
}
SMALL_FILES = (".json", ".model", ".txt", ".jinja", ".tiktoken", ".spm", ".py")
SERVE_GGUF = (
    "depthcal cannot read the layers of a GGUF file. Serve it, as with `llama-server -m FILE`, and measure "
    f"its final layer with {setting('endpoint', 'http://127.0.0.1:8080/v1')}."
)
_WEIGHTS: dict[Part, tuple[str, ...]] = {  # in the order in which they are looked for
    "model": (
        "model.safetensors",
        "model.safetensors.index.json",
        "pytorch_model.bin",
        "pytorch_model.bin.index.json",
    ),
    "adapter": ("adapter_model.safetensors", "adapter_model.bin"),
    "tokenizer": (),
}


def read_config(path: Path, key: str) -> object:
    """Return one entry of a checkpoint's JSON file, or None if it is absent."""
    try:
        return json.loads(path.read_text(encoding="utf-8")).get(key)
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}). Save or download the model again.") from error


def weight_files(part: Part, names: Collection[str], open_file: Callable[[str], Path]) -> list[str]:
    """Return the file names of one copy of the weights: a single file, or the shards in an index."""
    first = next((name for name in _WEIGHTS[part] if name in names), None)
    if first is None or not first.endswith(".json"):
        return [first] if first else []
    shards = read_config(open_file(first), "weight_map")
    return sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []


def _needed(part: Part, sizes: dict[str, int], open_file: Callable[[str], Path]) -> dict[str, int]:
    """Keep, of all file sizes, those of the small top-level files and of one copy of the weights."""
    small = [name for name in sizes if "/" not in name and name.endswith(SMALL_FILES)]
    return {name: sizes.get(name, 0) for name in (*small, *weight_files(part, sizes, open_file))}


def in_folder(part: Part, folder: Path) -> dict[str, int]:
    """Return the size in bytes of each file that is read from a folder."""
    sizes = {path.name: path.stat().st_size for path in folder.iterdir() if path.is_file()}
    return _needed(part, sizes, folder.joinpath)


def _explain(name: str, error: BaseException) -> InputError:
    """Turn an error of the Hub's client into one that tells the user what to do."""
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
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return InputError(
            f"{name} is not a checkpoint in the Transformers format. Name one that is. {SERVE_GGUF}"
        )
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


@contextmanager
def _from_hub(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the client raises its own errors and its HTTP library's
        raise _explain(name, error) from error


@dataclass(frozen=True, slots=True)
class OnHub:
    """A Hub repository at a branch or a commit. Offline, an earlier download is used."""

    name: str
    revision: str | None
    part: Part

    def file(self, name: str) -> Path:
        """Return the local path of a file, downloading it if necessary."""
        from huggingface_hub import hf_hub_download

        with _from_hub(self.name):
            return Path(hf_hub_download(self.name, name, revision=self.revision))

    @property
    def config(self) -> Path:
        """The local path of the config file, in a folder that is named after the commit."""
        return self.file(CONFIGS[self.part])

    def exists(self) -> bool:
        """Return whether the repository has this part. Offline, check the downloads without waiting."""
        from huggingface_hub import file_exists, try_to_load_from_cache

        name = CONFIGS[self.part]
        try:
            with _from_hub(self.name):
                return file_exists(self.name, name, revision=self.revision)
        except InputError:
            return isinstance(try_to_load_from_cache(self.name, name, revision=self.revision), str)

    def files(self) -> dict[str, int]:
        """Return the size in bytes of each file that is read."""
        from huggingface_hub import list_repo_tree

        folder = self.config.parent
        try:
            with _from_hub(self.name):
                entries = list_repo_tree(self.name, revision=self.revision)
                listed = {entry.path: getattr(entry, "size", 0) for entry in entries}
        except InputError:
            present = in_folder(self.part, folder)
            has_weights = self.part == "tokenizer" or not all(name.endswith(SMALL_FILES) for name in present)
            if has_weights and all((folder / name).is_file() for name in present):
                return present
            raise
        return _needed(self.part, listed, self.file)
