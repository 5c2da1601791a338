"""Causal attention on a CPU, a few queries at a time.

torch's CPU kernel scores every query against every key and then masks, so nearly half of its work is
thrown away. Here a slice of queries is shown only the keys up to its own last position.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

STEP = 64  # queries at a time


def _sliced(
    step: int, module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **settings: Any
) -> tuple[Tensor, None]:
    length, earlier = query.shape[2], key.shape[2] - query.shape[2]
    if length <= step:
        return sdpa_attention_forward(module, query, key, value, mask, **settings)
    if mask is None:
        mask = torch.ones((length, earlier + length), dtype=torch.bool).tril(earlier)
    parts = []
    for start in range(0, length, step):
        asked, seen = slice(start, start + step), slice(earlier + start + step)
        part = torch.nn.functional.scaled_dot_product_attention(
            query[:, :, asked],
            key[:, :, seen],
            value[:, :, seen],
            attn_mask=mask[..., asked, seen],
            scale=settings.get("scaling"),
            enable_gqa=True,
        )
        parts.append(part.transpose(1, 2))
    return torch.cat(parts, dim=1), None


def applies(model: Any) -> bool:
    config = model.config
    return (
        model.device.type == "cpu" and config._attn_implementation == "sdpa" and not config.is_encoder_decoder
    )


def use(model: Any, step: int | None) -> None:
    """With no step, go back to torch's own."""
    name = f"sliced_{step}" if step else "sdpa"
    if step:
        AttentionInterface.register(name, partial(_sliced, step))
        AttentionMaskInterface.register(name, sdpa_mask)
    model.set_attn_implementation(name)
