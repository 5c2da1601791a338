"""The attention function that the model runs under, through Transformers' `AttentionInterface`.

It wraps the model's own attention, with two additions: a `Recorder` may record each call, and an
`Attender` may decide which token attends to which.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from depthcal.models.engine import recording, tree

WRAPPABLE = ("sdpa", "eager")


def _grouped_sdpa(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **settings: Any
) -> tuple[Tensor, None]:
    """Attend with torch's fused kernel. Heads that share their keys go in as one longer run of queries."""
    _, heads, length, width = query.shape
    groups = heads // key.shape[1]
    if settings.get("position_bias") is not None:
        raise NotImplementedError("a bias by distance does not fit a tree")
    output = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(1, -1, groups * length, width),
        key,
        value,
        attn_mask=mask.repeat(1, 1, groups, 1),
        scale=settings.get("scaling"),
    )
    return output.reshape(1, heads, length, -1).transpose(1, 2), None


def _attend(
    implementation: str,
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **settings: Any,
) -> tuple[Tensor, Tensor | None]:
    """Run one attention call: through the active tree, or else through the model's `implementation`."""
    if in_tree := tree.ACTIVE.get():
        if attention_mask is not None:
            raise NotImplementedError("this attention makes a mask of its own")
        in_tree.window = min(in_tree.window, settings.get("sliding_window") or in_tree.window)
        kernel = recording.eager_function(module) if implementation == "eager" else _grouped_sdpa
        return in_tree.attend(kernel, module, query, key, value, **settings), None
    arguments = (module, query, key, value, attention_mask)
    if recorder := recording.ACTIVE.get():
        recorder.record(*arguments, **settings)
    kernel = recording.eager_function(module) if implementation == "eager" else sdpa_attention_forward
    return kernel(*arguments, **settings)


def _mask(implementation: str, *arguments: Any, **settings: Any) -> Tensor | None:
    """Build the model's attention mask. A tree has its own masks, and only notes the sliding window."""
    if in_tree := tree.ACTIVE.get():
        in_tree.window = min(in_tree.window, settings.get("local_size") or in_tree.window)
        return None
    return AttentionMaskInterface()[implementation](*arguments, **settings)


def wrap(model: Any, implementation: str) -> None:
    """Route the model's attention `implementation`, "sdpa" or "eager", through `_attend`."""
    name = f"depthcal_{implementation}"
    AttentionInterface.register(name, partial(_attend, implementation))
    AttentionMaskInterface.register(name, partial(_mask, implementation))
    model.set_attn_implementation(name)


def wraps_sdpa(model: Any) -> bool:
    """Return whether the model's attention is wrapped, and is torch's fused kernel."""
    return model.config.get_text_config(decoder=True)._attn_implementation == "depthcal_sdpa"
