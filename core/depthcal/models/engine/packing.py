"""Matrix products on a CPU through oneDNN, with the weights laid out for it once.

torch's default lays them out again for every batch, and is slow on AMD processors.
"""

import ctypes
import platform
from functools import partial

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 256


def _product(layer: nn.Linear, state: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(state, layer.weight, layer.bias, "none", [], "")


def applies(model: nn.Module) -> bool:
    """Return whether oneDNN has kernels for this machine and the model's dtype."""
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if not (model.device.type == "cpu" and on_x86 and torch.backends.mkldnn.is_available()):
        return False
    return model.dtype == torch.float32 or (
        model.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _return_freed_memory() -> None:
    """Give freed memory back to the system. glibc would keep that of all the weights that were replaced."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def pack(model: nn.Module) -> None:
    """Send every linear layer through oneDNN, with its weights reordered for it.

    The head's weights keep their layout: they are often the embeddings, and are read by row.
    """
    head = model.get_output_embeddings()
    for layer in model.modules():
        if type(layer) is nn.Linear and "forward" not in vars(layer):
            if layer is not head:
                packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _TYPICAL_ROWS)
                del layer.weight
                layer.weight = packed
                _return_freed_memory()
            layer.forward = partial(_product, layer)


def unpack(model: nn.Module) -> None:
    """Undo `pack`."""
    for layer in model.modules():
        if getattr(layer.forward, "func", None) is _product:
            del layer.forward
            if layer.weight.is_mkldnn:
                layer.weight = nn.Parameter(layer.weight.to_dense(), requires_grad=False)
