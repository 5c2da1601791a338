"""Mixes of layers over the whole vocabulary, from saved hidden states and the model's head."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from depthcal.engine.scoring import Engine
from depthcal.records.questions import spelled_label
from depthcal.records.runs import StateForm
from depthcal.records.trajectories import Mix
from depthcal.records.views import Tail

_LOGITS_AT_ONCE = 2**23


def layers_of(mixes: Sequence[Mix]) -> list[int]:
    """The layers that any of the mixes takes."""
    return sorted({layer for mix in mixes for layer in mix.layers})


def _received(engine: Engine, states: Tensor, layer: int, tail: Tail) -> Tensor:
    """What the head receives from a block's output."""
    anatomy = engine.anatomy
    states = states.to(anatomy.model.dtype)
    if tail == "raw" and layer < engine.layers - 1:
        return anatomy.narrowed(states).float()
    return anatomy.decode(states, anatomy.tensor([0]), only=True)[1].float()


def _logits(engine: Engine, states: Tensor, layer: int, tail: Tail) -> Tensor:
    if tail == "raw" and layer < engine.layers - 1:
        return engine.anatomy.project(states.to(engine.anatomy.model.dtype))
    return engine.anatomy.apply_head(states, engine.block_width)


def _mixed(engine: Engine, mix: Mix, states: dict[int, Tensor], logprobs: dict[int, Tensor]) -> Tensor:
    def weighted(values: dict[int, Tensor]) -> Tensor:
        return sum(weight * values[layer] for layer, weight in zip(mix.layers, mix.weights, strict=True))

    if mix.kind == "prob":
        return weighted({layer: logprobs[layer].exp() for layer in mix.layers}).clamp(1e-38).log()
    if mix.kind == "hidden" and not engine.linear_head:
        return engine.anatomy.apply_head(weighted(states), engine.block_width).log_softmax(-1)
    return weighted(logprobs).log_softmax(-1)


@torch.inference_mode()
def apply(
    engine: Engine,
    states: NDArray,
    mixes: Sequence[Mix],
    labels: Sequence[int],
    n_options: NDArray,
    *,
    tail: Tail,
    form: StateForm,
) -> list[dict[str, NDArray]]:
    """Each mix's top_label, top_prob and label_logprobs.

    Args:
        states: (items, `layers_of(mixes)`, width).
        labels: The token of each option's label.
        n_options: (items,) how many of the labels each item has.
        tail: Under which the layers are read.
        form: Which states these are.
    """
    layers = layers_of(mixes)
    parts: list[dict[str, list[NDArray]]] = [defaultdict(list) for _ in mixes]
    step = max(1, _LOGITS_AT_ONCE // engine.vocabulary // max(1, len(layers) // 4))
    for chunk in torch.from_numpy(states).split(step):
        own = dict(zip(layers, chunk.to(engine.anatomy.device).unbind(1), strict=True))
        if form == "block":
            own = {layer: _received(engine, state, layer, tail) for layer, state in own.items()}
        logprobs = {
            layer: _logits(engine, state, layer, tail).log_softmax(-1) for layer, state in own.items()
        }
        for mix, part in zip(mixes, parts, strict=True):
            mixed = _mixed(engine, mix, own, logprobs)
            top = mixed.max(-1)
            spelled = [spelled_label(engine.token_text(token)) for token in top.indices.tolist()]
            part["top_label"].append(np.array(spelled, dtype=np.int8))
            part["top_prob"].append(top.values.exp().clamp(max=1).cpu().numpy())
            part["label_logprobs"].append(mixed[:, list(labels)].cpu().numpy())
    results = [{name: np.concatenate(arrays) for name, arrays in part.items()} for part in parts]
    for result in results:
        result["top_label"][result["top_label"] >= n_options] = -1
        result["label_logprobs"][np.arange(len(labels)) >= n_options[:, None]] = -np.inf
    return results
