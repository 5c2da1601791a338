"""Two yardsticks for the engine that need no other tool."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn


@torch.inference_mode()
def products(blocks: nn.Module, tokens: int, rows_at_once: int = 1024) -> None:
    """The blocks' matrix products and nothing else, through the engine's own kernels and weight layout."""
    layers = [layer for layer in blocks.modules() if isinstance(layer, nn.Linear)]
    like = {"dtype": layers[0].weight.dtype, "device": layers[0].weight.device}
    inputs = {width: torch.randn(rows_at_once, width, **like) for width in {x.in_features for x in layers}}
    for start in range(0, tokens, rows_at_once):
        for layer in layers:
            layer(inputs[layer.in_features][: tokens - start])


@torch.inference_mode()
def one_at_a_time(model: Any, rows: Sequence[Sequence[int]], labels: list[int]) -> NDArray:
    """The usual logit lens on a Llama. Returns the labels' log-probabilities at the last layer."""
    found = []
    for row in rows:
        ids = torch.tensor([row], device=model.device)
        output = model(ids, output_hidden_states=True, use_cache=False, logits_to_keep=1)
        states = torch.cat([state[:, -1] for state in output.hidden_states[1:]])
        normed = torch.cat([model.model.norm(states[:-1]), states[-1:]])
        found.append(model.lm_head(normed).float().log_softmax(-1)[-1, labels])
    return torch.stack(found).cpu().numpy()
