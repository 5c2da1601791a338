"""A model that the user already has in memory."""

import copy
import hashlib
import json
from itertools import chain
from typing import Any, cast, get_args

import torch

from depthcal.records.errors import InputError, setting
from depthcal.records.runs import Dtype

# These say where a model came from or how it is run, and change none of its numbers.
_INCIDENTAL = ("transformers_version", "architectures", "dtype", "use_cache", "name_or_path")
_LIBRARIES = ("transformers", "accelerate", "peft", "torch")


def twin(model: Any) -> Any:
    """Copy a model's modules, hooks and configuration, and share its weights.

    The engine can then switch modes, add hooks and wrap the attention without changing the user's model.
    """
    shared = {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())}
    return copy.deepcopy(model, shared).eval()


def name_and_dtype(model: Any) -> tuple[str, Dtype]:
    """Return the id or folder from which a model was loaded ("" if none), and its dtype."""
    if not (isinstance(model, torch.nn.Module) and hasattr(model, "config") and hasattr(model, "generate")):
        raise InputError(
            f"{setting('model')} must be an id, a folder or a loaded Transformers model that generates "
            f"text, and cannot be a {type(model).__name__}."
        )
    dtype = str(model.dtype).removeprefix("torch.")
    if dtype not in get_args(Dtype):
        raise InputError(f"A {setting('model')} in {dtype} cannot be measured. Convert it with .float().")
    return model.name_or_path, cast(Dtype, dtype)


def _essential(settings: object) -> object:
    """Drop the config entries that change no numbers, at any depth."""
    if not isinstance(settings, dict):
        return settings
    return {
        str(key): _essential(value)
        for key, value in settings.items()
        if key not in _INCIDENTAL and str(key)[0] != "_"
    }


def _has_user_hooks(model: Any) -> bool:
    hooks = (
        hook
        for part in model.modules()
        for hook in chain(part._forward_hooks.values(), part._forward_pre_hooks.values())
    )
    return any(getattr(hook, "__module__", "").partition(".")[0] not in _LIBRARIES for hook in hooks)


@torch.inference_mode()
def revision(model: Any, tokenizer: Any) -> str:
    """Return a hash of the weights, the configuration and the tokenizer.

    Unlike a name, it tells two checkpoints of one training run apart.
    """
    description = [
        _essential(model.config.to_dict()),
        sorted(tokenizer.get_vocab().items()),
        tokenizer.chat_template,
    ]
    digest = hashlib.sha256(json.dumps(description, sort_keys=True, default=str).encode())
    tensors = sorted(model.state_dict().items())
    if _has_user_hooks(model) or hasattr(model, "peft_config"):
        # A hook or a disabled adapter changes the output but no weight, so hash an output too.
        ids = torch.arange(1, 9, device=model.device)[None]
        inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {})
        tensors.append(("output", twin(model)(**inputs).logits))
    for name, tensor in tensors:
        if tensor.is_meta:
            raise InputError(
                f"Some of the model's weights are offloaded. Give {setting('model')} its id or folder "
                "instead."
            )
        digest.update(name.encode())
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return f"weights-{digest.hexdigest()[:16]}"
