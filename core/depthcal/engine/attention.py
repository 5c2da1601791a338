"""The attention function that the model runs under, through Transformers' `AttentionInterface`.

It is the model's own, with two additions. It lets a `Recorder` see each call. And on a CPU it takes a
few queries at a time: torch's kernel there scores every query against every key and then masks, so
nearly half of its work is thrown away, while a slice is shown only the keys up to its own last position.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from depthcal.engine import recording

STEP = 64  # queries at a time
WRAPPABLE = ("sdpa", "eager")


def _sliced(
    step: int, module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **settings: Any
) -> tuple[Tensor, None]:
    length, earlier = query.shape[2], key.shape[2] - query.shape[2]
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


def _attend(
    own: str,
    step: int | None,
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **settings: Any,
) -> tuple[Tensor, Tensor | None]:
    arguments = (module, query, key, value, attention_mask)
    if recorder := recording.ACTIVE.get():
        recorder.see(*arguments, **settings)
    if own == "eager":
        return recording.eager_function(module)(*arguments, **settings)
    if step and query.shape[2] > step:
        return _sliced(step, *arguments, **settings)
    return sdpa_attention_forward(*arguments, **settings)


def can_slice(model: Any, own: str) -> bool:
    """Whether slices could be quicker for a model whose own implementation is `own`."""
    return model.device.type == "cpu" and own == "sdpa" and not model.config.is_encoder_decoder


def wrap(model: Any, own: str, step: int | None = None) -> None:
    """Run the model's `own` implementation through `_attend`; with a `step`, in slices."""
    name = f"depthcal_{own}_{step}"
    AttentionInterface.register(name, partial(_attend, own, step))
    AttentionMaskInterface.register(name, AttentionMaskInterface()[own])
    model.set_attn_implementation(name)
