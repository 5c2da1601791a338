"""The attention function that the model runs under, through Transformers' `AttentionInterface`.

It is the model's own, with two additions: a `Recorder` may see each call, and a `TreePass` may say which
token attends to which.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from depthcal.models.engine import recording, tree

WRAPPABLE = ("sdpa", "eager")


def _grouped(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **settings: Any
) -> tuple[Tensor, None]:
    """torch's fused kernel. The heads that share their keys go in as one longer run of queries."""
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
    own: str,
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **settings: Any,
) -> tuple[Tensor, Tensor | None]:
    if in_tree := tree.ACTIVE.get():
        if attention_mask is not None:
            raise NotImplementedError("this attention makes a mask of its own")
        in_tree.window = min(in_tree.window, settings.get("sliding_window") or in_tree.window)
        kernel = recording.eager_function(module) if own == "eager" else _grouped
        return in_tree.attend(kernel, module, query, key, value, **settings), None
    arguments = (module, query, key, value, attention_mask)
    if recorder := recording.ACTIVE.get():
        recorder.see(*arguments, **settings)
    return (recording.eager_function(module) if own == "eager" else sdpa_attention_forward)(
        *arguments, **settings
    )


def _mask(own: str, *arguments: Any, **settings: Any) -> Tensor | None:
    """A tree brings its own masks, and only notes how far the model's would have reached."""
    if in_tree := tree.ACTIVE.get():
        in_tree.window = min(in_tree.window, settings.get("local_size") or in_tree.window)
        return None
    return AttentionMaskInterface()[own](*arguments, **settings)


def wrap(model: Any, own: str) -> None:
    """Run the model's `own` implementation through `_attend`."""
    name = f"depthcal_{own}"
    AttentionInterface.register(name, partial(_attend, own))
    AttentionMaskInterface.register(name, partial(_mask, own))
    model.set_attn_implementation(name)
