"""Choose a device and a dtype, and find out how much memory is free there."""

import os
from typing import Any

import psutil
import torch

from depthcal.models import nvidia
from depthcal.records.errors import InputError, setting
from depthcal.records.runs import Dtype

_WEIGHTS_SHARE = 0.8  # of one card's free memory; the rest is for the batches
_FAST_FLOAT16 = (7, 0)  # the compute capability from which cards have tensor cores


def _computes(device: str | torch.device) -> bool:
    """Return whether torch can compute on a device. It also lists cards for which it has no code."""
    try:
        torch.ones(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        return "out of memory" in str(error)  # a full card works, and is reported when the model is loaded
    return True


def pick_device(wanted: str | None = None) -> torch.device:
    """Return the device that the user named, or else the best one present."""
    if wanted is None:
        best = torch.accelerator.current_accelerator(check_available=True)
        return best if best and _computes(best) else torch.device("cpu")
    if not _computes(wanted):
        raise InputError(
            f"The device {wanted!r} is not available here. Use cpu, cuda or mps, "
            f"or leave {setting('device')} out to have one chosen. {unused_card()}".rstrip()
        )
    return torch.device(wanted)  # without an index, cuda means whichever cards the model needs


def unused_card() -> str:
    """Return a message if this machine has an NVIDIA card that torch cannot use, and else ""."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or _computes("cuda") or (card := nvidia.find_card()) is None:
        return ""
    return card.why_unused(torch.__version__.partition("+")[0])


def native_dtype(device: torch.device) -> Dtype:
    """Return a 16-bit dtype if the hardware computes in one, or else float32.

    Emulated bfloat16 is several times slower.
    """
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        if not native and torch.cuda.get_device_capability(device) >= _FAST_FLOAT16:  # as on a T4 or a V100
            return "float16"
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def free_memory(device: torch.device) -> int:
    """Return how many more bytes torch can use on a device, counting what it has reserved but not filled."""
    if device.type == "cpu":
        return psutil.virtual_memory().available
    if device.type == "mps":  # it shares the system's memory, and swaps before it raises an error
        reserved = torch.mps.driver_allocated_memory()
        limit = min(torch.mps.recommended_max_memory(), reserved + psutil.virtual_memory().available)
        return limit - torch.mps.current_allocated_memory()
    backend = torch.get_device_module(device)
    unfilled = backend.memory_reserved(device) - backend.memory_allocated(device)
    return backend.mem_get_info(device)[0] + unfilled


def least_free_memory(model: Any) -> int:
    """Return the free bytes on the fullest of the devices that hold a model's weights."""
    used = {weight.device for weight in model.parameters() if not weight.is_meta}
    return min(map(free_memory, used or {torch.device("cpu")}))


def placement(device: torch.device, weight_bytes: float) -> torch.device | str:
    """Return the `device_map` for a model: the emptiest card if it fits there, or else "auto".

    A model that is spread over cards is slower, since they take turns.
    """
    if device.type != "cuda" or device.index is not None:
        return device
    cards = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    free = {card: free_memory(card) for card in cards if _computes(card)}
    emptiest = max(free, key=free.__getitem__)
    return emptiest if weight_bytes <= _WEIGHTS_SHARE * free[emptiest] else "auto"
