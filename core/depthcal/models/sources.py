"""The three places where a model can be: in files, in this process's memory, or on a server."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from depthcal.models import locating, weights
from depthcal.models.base import DeviceOptions, require_engine
from depthcal.models.locating import Lookup, ModelSource
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint
from depthcal.records.privacy import HIDDEN, public_address, public_name
from depthcal.records.runs import Dtype, RunInfo, RunSpec

# The loaded models that were measured and are still alive, each with its tokenizer and last revision.
_MEASURED: WeakKeyDictionary[object, tuple[object, str]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class Loaded:
    """A model that the user has in memory. Its revision is a hash of its weights."""

    name: str
    revision: str
    dtype: Dtype
    model: object = field(repr=False)
    tokenizer: object = field(repr=False)

    @property
    def sampling(self) -> str:
        """A hash of how its generation config samples, which a user can change without changing a weight."""
        from depthcal.models.engine import sampling

        return fingerprint(sampling.settings(self.model))

    @property
    def metadata(self) -> dict[str, str]:
        """Nothing to store, since a model in memory cannot be found from another process."""
        return {}


@dataclass(frozen=True, slots=True)
class Served:
    """A model behind an OpenAI-compatible server, which reveals nothing about its weights."""

    name: str
    url: str

    @property
    def revision(self) -> str:
        """A hash of the model's name and URL."""
        return f"served-{fingerprint(self.name, self.url)}"

    @property
    def address(self) -> str:
        """The URL without any API key in its path, which is safe to store and show."""
        return public_address(self.url)

    @property
    def metadata(self) -> dict[str, str]:
        """The URL to store, as proof that this store's user named the server. A private one is left out."""
        is_public = self.address == self.url and public_name(self.name) == self.name
        return {f"place {self.revision}": self.url} if is_public else {}


Source = ModelSource | Loaded | Served


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRef:
    """Where a model is, as the user gave it."""

    model: object = None  # an id, a folder or a loaded model
    tokenizer: object = None  # an id, a folder or a loaded tokenizer
    endpoint: str | None = None


def _as_text(given: object) -> str | None:
    """Return an id or a path as a string, and None for anything else."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else None


def _served(name: object, url: str) -> Served:
    """Check a served model's name and URL, and normalise the URL."""
    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_address = False
    # The address is stored with the run, so it must hold no secret. The error does not echo it.
    if not is_address or parts.username or parts.password or parts.query or parts.fragment:
        raise InputError(
            f"{setting('endpoint')} takes a plain address such as http://127.0.0.1:8000/v1. A key goes into "
            "the environment variable OPENAI_API_KEY."
        )
    if HIDDEN in parts.path.split("/"):
        raise InputError(
            f"A part of this address was hidden, since it could be a key. Give {setting('endpoint')} the "
            "whole address."
        )
    if not isinstance(name, str) or not name:
        raise InputError(f"With {setting('endpoint')}, {setting('model')} is the name that the server knows.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return Served(name, f"{parts.scheme}://{parts.netloc}{path}")


def _loaded(model: object, tokenizer: object) -> Loaded:
    """Identify a model in memory by its weights, and load its tokenizer if none was given."""
    require_engine()
    from depthcal.models.engine import loaded, loading

    name, dtype = loaded.name_and_dtype(model)
    if tokenizer is None or _as_text(tokenizer):
        try:
            files = locating.find(_as_text(tokenizer) or name, part="tokenizer")
        except InputError as error:
            raise InputError(f"Give the loaded model's {setting('tokenizer')}. {error.message}") from error
        tokenizer = loading.load_tokenizer(locating.fetch(files), name)
    if not name:
        name = type(model).__name__
    elif Path(name).is_dir():
        name = Path(name).name
    loading.check_fit(name, model, tokenizer)
    revision = loaded.revision(model, tokenizer)
    _MEASURED[model] = tokenizer, revision
    return Loaded(name, revision, dtype, model, tokenizer)


def identify(where: ModelRef, lookup: Lookup, revision: str | None = None) -> Source:
    """Resolve the model that a user names to its files, its server or its weights in memory."""
    if where.endpoint is not None:
        return _served(where.model, where.endpoint)
    if (name := _as_text(where.model)) is None:
        return _loaded(where.model, where.tokenizer)
    if where.tokenizer is not None and _as_text(where.tokenizer) is None:
        raise InputError(f"For a model that is not loaded, {setting('tokenizer')} is an id or a folder.")
    return locating.locate(name, lookup, revision, _as_text(where.tokenizer))


def _find_loaded_again(info: RunInfo, spec: RunSpec, where: ModelRef, machine: DeviceOptions) -> Loaded:
    """Return a model that was measured in memory, after checking that it is unchanged."""
    model, tokenizer = where.model, where.tokenizer
    if model is None:
        alive = ((model, used) for model, (used, revision) in _MEASURED.items() if revision == spec.revision)
        model, tokenizer = next(alive, (None, None))
    if model is None:
        raise InputError(
            f"{info.model} was measured in memory, and is not there now. Give it, or the folder in which it "
            f"is saved, as the {setting('model')}."
        )
    if name := _as_text(model):
        files = locating.locate(name, tokenizer=_as_text(tokenizer))
        model, saved_tokenizer = weights.load(files, spec.dtype, machine)
        tokenizer = saved_tokenizer if tokenizer is None or _as_text(tokenizer) else tokenizer
    if (source := _loaded(model, tokenizer)).revision != spec.revision:
        raise InputError(
            f"This is not the {info.model} that was measured: its weights or its tokenizer have changed. Use "
            "that one, or measure and calibrate this one."
        )
    if spec.sampling not in (None, source.sampling):
        raise InputError(
            f"The generation config of {info.model} has changed, so it would not think as it did when it was "
            "measured. Restore that config, or measure and calibrate it again."
        )
    return source


def find_again(
    info: RunInfo,
    where: ModelRef | None = None,
    lookup: Lookup = locating.nothing,
    machine: DeviceOptions | None = None,
) -> Source:
    """Find the model that a run measured, at the same revision."""
    spec, where = info.spec, where or ModelRef()
    assert spec is not None
    if spec.endpoint:
        # A bundle or a calibrator may come from anyone, and must not decide where a key is sent.
        if (url := where.endpoint or lookup(f"place {spec.revision}")) is None:
            raise InputError(
                f"{info.model} was measured through the server {spec.endpoint}. Name the server to ask with "
                f"{setting('endpoint')}."
            )
        return _served(where.model or info.model, url)
    if spec.revision.startswith("weights-"):
        return _find_loaded_again(info, spec, where, machine or DeviceOptions())
    if where.model is not None and _as_text(where.model) is None:
        raise InputError(
            f"{info.model} was measured from its files. Give {setting('model')} its id or folder."
        )
    source = locating.relocate(info.model, spec.revision, lookup, _as_text(where.model))
    if spec.base:
        source = replace(source, base=locating.relocate_base(source, info.model_info.base, spec.base, lookup))
    if spec.tokenizer:
        given = _as_text(where.tokenizer)
        tokenizer = locating.relocate(info.model_info.tokenizer, spec.tokenizer, lookup, given, "tokenizer")
        source = replace(source, tokenizer=tokenizer)
    return source
