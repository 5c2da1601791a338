"""A model that ends after its first blocks.

Its configuration stays that of the whole model, since some architectures scale or wire a block by the number
of blocks. So the blocks that remain compute what they do in the whole pass.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from depthcal.models.engine.anatomy import find_blocks
from depthcal.records.errors import InputError, setting


def cut(model: Any, layers: int) -> None:
    """Remove all but the first `layers` blocks from a model's decoder."""
    del find_blocks(model)[layers:]


@contextmanager
def cut_to_run(model: Any, layers: int | None, name: str) -> Iterator[None]:
    """Cut a model, unless `layers` is None. If the `with` block then refuses it, say that the cut is why."""
    if layers is not None:
        cut(model, layers)
    try:
        yield
    except InputError as error:
        if layers is None:
            raise
        raise InputError(
            f"The model {name} cannot be cut after layer {layers}: its architecture does not run without the "
            f"later blocks. Make the calibrator without {setting('max_layer')}."
        ) from error


def cut_class(auto_class: Any, config: Any, layers: int, *, trust_remote_code: bool) -> tuple[Any, Any]:
    """Return a model class that is cut before any weight is read, and the config that it takes."""
    with torch.device("meta"):
        skeleton = auto_class.from_config(config, trust_remote_code=trust_remote_code)
    whole: Any = type(skeleton)

    def build(model: Any, *arguments: Any, **settings: Any) -> None:
        whole.__init__(model, *arguments, **settings)
        cut(model, layers)

    # Transformers looks up how to load a class by its name and its module.
    return type(
        whole.__name__, (whole,), {"__init__": build, "__module__": whole.__module__}
    ), skeleton.config
