"""Load a model's weights and tokenizer from their files. torch is imported only at that point."""

import gc
from pathlib import Path

from depthcal.models import locating
from depthcal.models.base import DeviceOptions, require_engine
from depthcal.models.checkpoints import CONFIGS
from depthcal.models.locating import ModelSource
from depthcal.records.runs import Dtype


def _tokenizer_folder(source: ModelSource) -> Path:
    """Return the folder of the tokenizer that the user named, or else the adapter's, or else the model's."""
    folder = locating.fetch(source.tokenizer or source, weights=False)
    if source.base and not (folder / CONFIGS["tokenizer"]).is_file():
        return locating.fetch(source.base, weights=False)
    return folder


def load_tokenizer(source: ModelSource, machine: DeviceOptions) -> object:
    """Return a model's tokenizer, without downloading its weights."""
    require_engine()
    from depthcal.models.engine import loading

    folder = _tokenizer_folder(source)
    return loading.load_tokenizer(folder, source.name, trust_remote_code=machine.trust_remote_code)


def load(
    source: ModelSource, dtype: Dtype, machine: DeviceOptions, layers: int | None = None
) -> tuple[object, object]:
    """Return the model and its tokenizer, after downloading any missing files."""
    require_engine()
    source_folder = locating.fetch(source)
    model_folder = locating.fetch(source.base) if source.base else source_folder
    from depthcal.models.engine import devices, loading

    gc.collect()  # reference cycles keep a discarded model in memory until a collection
    return loading.load(
        model_folder,
        source.name,
        dtype,
        devices.pick_device(machine.device),
        trust_remote_code=machine.trust_remote_code,
        adapter=source_folder if source.base else None,
        tokenizer_folder=_tokenizer_folder(source),
        layers=layers,
    )
