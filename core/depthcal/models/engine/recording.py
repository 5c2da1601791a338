"""Record each head's attention from the answer position to the options.

The full attention matrix is never built. The architecture's own eager function is called once more
with the answer position's query alone, so that soft caps, sinks and position biases are the model's.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from depthcal.models.engine.tokens import OptionPlaces
from depthcal.records.results import PLACES

ACTIVE: ContextVar["Recorder | None"] = ContextVar("recorder", default=None)
_SMALLEST = 1e-12


def eager_function(module: nn.Module) -> Any:
    """The plain attention function of the file that defines this attention module."""
    return sys.modules[type(module).__module__].eager_attention_forward


def selectors(places: Sequence[Sequence[OptionPlaces]], paths: Sequence[NDArray], length: int) -> Tensor:
    """(rows, tokens, options * places): ones on the tokens that make up each place of each option.

    `paths` say where among the `length` tokens each row's own ones lie.
    """
    chosen = np.zeros((len(places), length, max(map(len, places)), len(PLACES)), dtype=np.float32)
    for row, (options, path) in enumerate(zip(places, paths, strict=True)):
        for option, (label, last, line_end) in enumerate(options):
            ends = (label, last, min(line_end, len(path) - 1))
            for place, tokens in enumerate([*(path[at] for at in ends), path[label : last + 1]]):
                chosen[row, tokens, option, place] = 1
    return torch.from_numpy(chosen).flatten(2)


class Recorder:
    """Collects one forward pass. A block's last attention call counts, which is any cross-attention."""

    def __init__(
        self, layer_of: dict[nn.Module, int], chosen: Tensor, positions: Tensor | None = None
    ) -> None:
        """`chosen` comes from `selectors`. `positions` are the answer's, for rows that lie side by side."""
        self._layer_of, self._chosen = layer_of, chosen
        self._positions = torch.empty(0) if positions is None else positions
        self.by_layer: dict[int, Tensor] = {}  # (rows, heads, options * places)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Record the attention calls of this thread."""
        token = ACTIVE.set(self)
        try:
            yield
        finally:
            ACTIVE.reset(token)

    def _at_answer(self, values: Tensor) -> Tensor:
        """(rows or 1, heads or 1, queries or 1, n) to (rows, heads or 1, 1, n)."""
        positions = self._positions.to(values.device).clamp(max=values.shape[2] - 1)
        rows = torch.arange(len(positions), device=values.device)
        return values.expand(len(rows), -1, -1, -1)[rows, :, positions][:, :, None]

    def _mask(self, query: Tensor, key: Tensor, mask: Tensor | None, *, causal: bool) -> Tensor | None:
        """The answer position's row of the mask, as the eager functions add it to their scores."""
        if mask is not None:
            mask = self._at_answer(mask)[..., : key.shape[2]]
        elif causal:
            last = self._positions.to(key.device) + key.shape[2] - query.shape[2]
            mask = (torch.arange(key.shape[2], device=key.device) <= last[:, None])[:, None, None]
        if mask is None or mask.dtype != torch.bool:
            return mask
        return torch.zeros_like(mask, dtype=query.dtype).masked_fill(~mask, torch.finfo(query.dtype).min)

    def see(
        self,
        module: nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,
        **settings: Any,
    ) -> None:
        """Take the arguments of one attention call."""
        if module not in self._layer_of:  # an encoder's
            return
        causal = settings.get("is_causal")
        causal = getattr(module, "is_causal", True) if causal is None else causal
        if settings.get("position_bias") is not None:
            settings["position_bias"] = self._at_answer(settings["position_bias"])
        own_mask = self._mask(query, key, mask, causal=causal)
        # Only the weights are wanted, so one coordinate of the values will do.
        _, weights = eager_function(module)(
            module, self._at_answer(query), key, value[..., :1], own_mask, **settings
        )
        # The cache of a sliding window holds the last tokens alone.
        chosen = self._chosen[:, -weights.shape[-1] :].to(weights.device)
        self.by_layer[self._layer_of[module]] = weights[:, :, 0].float() @ chosen

    def see_rows(
        self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **settings: Any
    ) -> None:
        """Take one attention call of a tree, with each row's last query alone."""
        _, weights = eager_function(module)(module, query, key, value[..., :1], mask, **settings)
        self.by_layer[self._layer_of[module]] = weights[0].transpose(0, 1).float() @ self._chosen.to(
            weights.device
        )

    def logarithms(self, layers: int) -> Tensor:
        """(rows, layers, heads, options, places). A layer without attention is the same for all options."""
        some = next(iter(self.by_layer.values()))
        found = [self.by_layer.get(layer, torch.ones_like(some)).to(some.device) for layer in range(layers)]
        return torch.stack(found, dim=1).clamp(min=_SMALLEST).log().unflatten(-1, (-1, len(PLACES)))
