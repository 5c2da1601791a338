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
    def metadata(self) -> dict[str, str]:
        """Nothing of it outlives the process."""
        return {}


@dataclass(frozen=True, slots=True)
class Served:
    """A model behind an OpenAI-compatible server, which says nothing of its weights."""

    name: str
    url: str

    @property
    def revision(self) -> str:
        """All that is known of it."""
        return f"served-{fingerprint(self.name, self.url)}"

    @property
    def address(self) -> str:
        """Its URL without any key in the path, for storing and showing."""
        return public_address(self.url)

    @property
    def metadata(self) -> dict[str, str]:
        """The URL, as a sign that the user of this store has named it. One that is private is not kept."""
        is_public = self.address == self.url and public_name(self.name) == self.name
        return {f"place {self.revision}": self.url} if is_public else {}


Source = ModelSource | Loaded | Served


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRef:
    """What a user says of where a model is."""

    model: object = None  # an id, a folder or a loaded model
    tokenizer: object = None  # likewise
    endpoint: str | None = None


def _as_text(given: object) -> str | None:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else None


def _served(name: object, url: str) -> Served:
    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_address = False
    # The address is stored with the run, so it must hold no secret. Nor is it repeated here.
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
    return Served(
        name,
        f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/chat/completions') or '/v1'}",
    )


def _loaded(model: object, tokenizer: object) -> Loaded:
    require_engine()
    from depthcal.models.engine import loaded, loading

    name, dtype = loaded.described(model)
    if tokenizer is None or _as_text(tokenizer):
        try:
            files = locating.find(_as_text(tokenizer) or name, part="tokenizer")
        except InputError as error:
            raise InputError(f"Give the loaded model's {setting('tokenizer')}. {error.message}") from error
        tokenizer = loading.load_tokenizer(locating.fetch(files), name)
    name = Path(name).name if Path(name).is_dir() and name else name or type(model).__name__
    loading.check_fit(name, model, tokenizer)
    revision = loaded.revision(model, tokenizer)
    _MEASURED[model] = tokenizer, revision
    return Loaded(name, revision, dtype, model, tokenizer)


def identify(where: ModelRef, lookup: Lookup, revision: str | None = None) -> Source:
    """The model that a user names."""
    if where.endpoint is not None:
        return _served(where.model, where.endpoint)
    if (name := _as_text(where.model)) is None:
        return _loaded(where.model, where.tokenizer)
    if where.tokenizer is not None and _as_text(where.tokenizer) is None:
        raise InputError(f"For a model that is not loaded, {setting('tokenizer')} is an id or a folder.")
    return locating.locate(name, lookup, revision, _as_text(where.tokenizer))


def _loaded_again(info: RunInfo, spec: RunSpec, where: ModelRef, machine: DeviceOptions) -> Loaded:
    model, tokenizer = where.model, where.tokenizer
    if model is None:
        alive = ((model, own) for model, (own, revision) in _MEASURED.items() if revision == spec.revision)
        model, tokenizer = next(alive, (None, None))
    if model is None:
        raise InputError(
            f"{info.model} was measured in memory, and is not there now. Give it, or the folder in which it "
            f"is saved, as the {setting('model')}."
        )
    if name := _as_text(model):
        files = locating.locate(name, tokenizer=_as_text(tokenizer))
        model, own = weights.load(files, spec.dtype, machine)
        tokenizer = own if tokenizer is None or _as_text(tokenizer) else tokenizer
    if (found := _loaded(model, tokenizer)).revision != spec.revision:
        raise InputError(
            f"This is not the {info.model} that was measured: its weights or its tokenizer have changed. Use "
            "that one, or measure and calibrate this one."
        )
    return found


def find_again(
    info: RunInfo,
    where: ModelRef | None = None,
    lookup: Lookup = locating.nothing,
    machine: DeviceOptions | None = None,
) -> Source:
    """The very model that a run measured."""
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
        return _loaded_again(info, spec, where, machine or DeviceOptions())
    if where.model is not None and _as_text(where.model) is None:
        raise InputError(
            f"{info.model} was measured from its files. Give {setting('model')} its id or folder."
        )
    source = locating.relocate(info.model, spec.revision, lookup, _as_text(where.model))
    if spec.base:
        source = replace(source, base=locating.relocate_base(source, info.model_info.base, spec.base, lookup))
    if spec.tokenizer:
        given = _as_text(where.tokenizer)
        source = replace(
            source,
            tokenizer=locating.relocate(
                info.model_info.tokenizer, spec.tokenizer, lookup, given, "tokenizer"
            ),
        )
    return source
