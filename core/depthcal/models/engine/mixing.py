"""Mix layers over the whole vocabulary, from saved hidden states and the model's output head."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from depthcal.models.engine.scoring import Engine
from depthcal.records.questions import spelled_label
from depthcal.records.runs import StateForm
from depthcal.records.trajectories import Mix

_ROWS_AT_ONCE = 128  # rows per product with the head, whose weights are then read once
_ROWS_IN_CACHE = 2  # rows of logits that fit a CPU's cache


def layers_of(mixes: Sequence[Mix]) -> list[int]:
    """Return the sorted layers that any of the mixes uses."""
    return sorted({layer for mix in mixes for layer in mix.layers})


def _head_input(engine: Engine, states: Tensor, *, raw: bool) -> Tensor:
    """Turn one layer's (items, width) block outputs into the output head's input: `raw`, or normed."""
    anatomy = engine.anatomy
    states = states.to(anatomy.model.dtype)
    if raw:
        return anatomy.to_head_width(states).float()
    return anatomy.decode(states, anatomy.tensor([0]), only=True)[1].float()


class _Chunk:
    """Some items' head inputs, by layer. Most of the time goes into the product with the head."""

    def __init__(self, engine: Engine, states: dict[int, Tensor], raw_layers: range) -> None:
        self._engine, self._states, self._raw_layers = engine, states, raw_layers
        self._logits = lru_cache(maxsize=2)(self._logits_of)  # a grid mixes two layers at many strengths

    def _is_raw(self, layer: int) -> bool:
        """Return whether a layer goes straight to the head. The last is always the model's real output."""
        return layer in self._raw_layers

    def _mean_state(self, weights: dict[int, float]) -> Tensor:
        return sum(weight * self._states[layer] for layer, weight in weights.items()) / sum(weights.values())

    def _head(self, states: Tensor, *, raw: bool) -> Tensor:
        """Return (items, vocabulary) logits. Unless `raw`, the model's scaling or soft cap applies."""
        anatomy = self._engine.anatomy
        if raw:
            return anatomy.project(states.to(anatomy.model.dtype)).to(anatomy.device)
        return anatomy.apply_head(states, self._engine.block_width).to(anatomy.device)

    def _logits_of(self, layer: int) -> Tensor:
        return self._head(self._states[layer], raw=self._is_raw(layer))

    def _terms(self, mix: Mix) -> list[tuple[float, Tensor]]:
        """Return (weight, logits) pairs whose sum is a "hidden" or "log" mix, up to a constant."""
        weights = dict(zip(mix.layers, mix.weights, strict=True))
        if mix.kind == "hidden" and not self._engine.linear_head:
            return [(1.0, self._head(self._mean_state(weights), raw=False))]
        if mix.kind == "log" or len(weights) <= 2:
            return [(weight, self._logits(layer)) for layer, weight in weights.items()]
        terms = []
        for raw in {self._is_raw(layer) for layer in weights}:  # a linear head is applied to their mean
            group = {layer: weight for layer, weight in weights.items() if self._is_raw(layer) == raw}
            terms.append((sum(group.values()), self._head(self._mean_state(group), raw=raw)))
        return terms

    def probabilities(self, mix: Mix) -> Iterator[Tensor]:
        """Yield the mix's (items, vocabulary) probabilities, a few items at a time."""
        rows = _ROWS_IN_CACHE if self._engine.anatomy.device.type == "cpu" else _ROWS_AT_ONCE
        if mix.kind != "prob":
            weights, logits = zip(*self._terms(mix), strict=True)
            for pieces in zip(*(each.split(rows) for each in logits), strict=True):
                yield _softmax(sum(weight * piece for weight, piece in zip(weights, pieces, strict=True)))
            return
        total = torch.zeros_like(self._logits(mix.layers[0]))
        for layer, weight in zip(mix.layers, mix.weights, strict=True):
            for summed, piece in zip(total.split(rows), self._logits(layer).split(rows), strict=True):
                summed.add_(_softmax(piece), alpha=weight)
        yield from total.split(rows)


def _softmax(logits: Tensor) -> Tensor:
    """Return the softmax over the last axis. The floor keeps exp clear of slow subnormal numbers."""
    weights = (logits - logits.amax(-1, keepdim=True)).clamp_(min=-70).exp_()
    return weights.div_(weights.sum(-1, keepdim=True))


@torch.inference_mode()
def apply(
    engine: Engine,
    states: NDArray,
    mixes: Sequence[Mix],
    labels: Sequence[int],
    n_options: NDArray,
    *,
    raw_layers: range,
    form: StateForm,
) -> list[dict[str, NDArray]]:
    """Return each mix's (items,) top_label and top_prob, and its (items, labels) label_logprobs.

    Args:
        states: (items, `layers_of(mixes)`, width) saved hidden states.
        labels: The token of each option's label.
        n_options: (items,) how many of the labels each item has.
        raw_layers: The layers that are read through the raw lens. The others pass the final norm.
        form: Whether the states are block outputs ("block") or the head's inputs ("head").
    """
    layers = layers_of(mixes)
    parts: list[dict[str, list[NDArray]]] = [defaultdict(list) for _ in mixes]
    for chunk in torch.from_numpy(states).split(_ROWS_AT_ONCE):
        by_layer = dict(zip(layers, chunk.to(engine.anatomy.device).unbind(1), strict=True))
        if form == "block":
            by_layer = {
                layer: _head_input(engine, state, raw=layer in raw_layers)
                for layer, state in by_layer.items()
            }
        mixing = _Chunk(engine, by_layer, raw_layers)
        for mix, part in zip(mixes, parts, strict=True):
            for piece in mixing.probabilities(mix):
                mixed = piece.cpu().numpy()  # NumPy finds the largest several times faster
                top = mixed.argmax(axis=-1)
                spelled = [spelled_label(engine.token_text(token)) for token in top.tolist()]
                part["top_label"].append(np.array(spelled, dtype=np.int8))
                part["top_prob"].append(mixed[np.arange(len(top)), top].clip(max=1))
                part["label_logprobs"].append(np.log(mixed[:, list(labels)]))
    results = [{name: np.concatenate(arrays) for name, arrays in part.items()} for part in parts]
    for result in results:
        result["top_label"][result["top_label"] >= n_options] = -1
        result["label_logprobs"][np.arange(len(labels)) >= n_options[:, None]] = -np.inf
    return results
