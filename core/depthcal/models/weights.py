"""Load a model's weights and tokenizer from their files. torch is imported only at that point."""

import gc

from depthcal.models import locating
from depthcal.models.base import DeviceOptions, require_engine
from depthcal.models.checkpoints import CONFIGS
from depthcal.models.locating import ModelSource
from depthcal.records.runs import Dtype


def load(source: ModelSource, dtype: Dtype, machine: DeviceOptions) -> tuple[object, object]:
    """Return the model and its tokenizer, after downloading any missing files.

    The tokenizer is the one that the user named, or else the adapter's, or else the model's.
    """
    require_engine()
    source_folder = locating.fetch(source)
    model_folder = locating.fetch(source.base) if source.base else source_folder
    if source.tokenizer:
        tokenizer_folder = locating.fetch(source.tokenizer)
    elif (source_folder / CONFIGS["tokenizer"]).is_file():
        tokenizer_folder = source_folder
    else:
        tokenizer_folder = model_folder
    from depthcal.models.engine import loading

    gc.collect()  # reference cycles keep a discarded model in memory until a collection
    return loading.load(
        model_folder,
        source.name,
        dtype,
        loading.pick_device(machine.device),
        trust_remote_code=machine.trust_remote_code,
        adapter=source_folder if source.base else None,
        tokenizer_folder=tokenizer_folder,
    )
