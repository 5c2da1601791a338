"""LoRA and other PEFT adapters."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from depthcal.records.errors import InputError, needs_extra


def _saved_vocabulary_size(folder: Path, width: int) -> int:
    """Return the number of rows in the embeddings that an adapter saved, or 0 if it saved none."""
    if not (path := folder / "adapter_model.safetensors").is_file():
        return 0
    with safe_open(path, "pt") as file:
        names = [
            name
            for name in file.keys()  # noqa: SIM118
            if any(part in name for part in ("embed_tokens", "wte", "shared", "lm_head"))
        ]
        shapes = [
            file.get_slice(name).get_shape()
            for name in names
            if "lora_" not in name and "trainable" not in name
        ]
    return max((shape[0] for shape in shapes if len(shape) == 2 and shape[1] == width), default=0)


def attach(model: Any, tokenizer: Any, folder: Path) -> Any:
    """Apply the adapter in a folder to a model, and make room for any tokens that the adapter added."""
    with needs_extra("peft", "A PEFT adapter"):
        from peft import PeftModel

    rows, width = model.get_input_embeddings().weight.shape
    if (wanted := _saved_vocabulary_size(folder, width) or max(rows, len(tokenizer))) != rows:
        with torch.random.fork_rng():  # any new row that the adapter does not fill must be the same each time
            torch.manual_seed(0)
            model.resize_token_embeddings(wanted)
    return PeftModel.from_pretrained(model, str(folder))


def unwrapped(model: Any, name: str) -> Any:
    """Return the Transformers model inside a PEFT one. Its layers keep the adapter's weights, unmerged."""
    if not hasattr(model, "get_base_model"):
        return model
    config = model.active_peft_config
    adds_tokens = config.is_prompt_learning or config.is_adaption_prompt
    if (
        adds_tokens
        or getattr(config, "alora_invocation_tokens", None)
        or config.peft_type in ("XLORA", "POLY")
    ):
        raise InputError(
            f"The adapter {name} is of the kind {config.peft_type.value}, which acts on the prompt and not "
            "on the weights alone, so its layers cannot be read. Use one such as LoRA, DoRA or IA3."
        )
    return model.get_base_model()
