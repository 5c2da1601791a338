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
    """Return the eager attention function from the file that defines this attention module."""
    return sys.modules[type(module).__module__].eager_attention_forward


def selectors(places: Sequence[Sequence[OptionPlaces]], paths: Sequence[NDArray], length: int) -> Tensor:
    """Return a (rows, tokens, options * places) matrix with ones on each place of each option.

    The places are those in `PLACES`. `paths` give the indices of each row's tokens among all `length`.
    """
    matrix = np.zeros((len(places), length, max(map(len, places)), len(PLACES)), dtype=np.float32)
    for row, (options, path) in enumerate(zip(places, paths, strict=True)):
        for option, (label, last, line_end) in enumerate(options):
            ends = (label, last, min(line_end, len(path) - 1))
            for place, tokens in enumerate([*(path[position] for position in ends), path[label : last + 1]]):
                matrix[row, tokens, option, place] = 1
    return torch.from_numpy(matrix).flatten(2)


class Recorder:
    """The attention weights of one forward pass.

    Only a block's last attention call is kept, which is the cross-attention if the block has one.
    """

    def __init__(
        self, layer_of: dict[nn.Module, int], place_selectors: Tensor, positions: Tensor | None = None
    ) -> None:
        """Take the matrix from `selectors`, and for a padded batch each row's answer position."""
        self._layer_of, self._selectors = layer_of, place_selectors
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
        """Select the answer's query from (rows or 1, heads or 1, queries or 1, n) values.

        Returns (rows, heads or 1, 1, n).
        """
        positions = self._positions.to(values.device).clamp(max=values.shape[2] - 1)
        rows = torch.arange(len(positions), device=values.device)
        return values.expand(len(rows), -1, -1, -1)[rows, :, positions][:, :, None]

    def _mask(self, query: Tensor, key: Tensor, mask: Tensor | None, *, causal: bool) -> Tensor | None:
        """Return the answer position's row of the mask, in the additive form of the eager functions."""
        if mask is not None:
            mask = self._at_answer(mask)[..., : key.shape[2]]
        elif causal:
            last = self._positions.to(key.device) + key.shape[2] - query.shape[2]
            mask = (torch.arange(key.shape[2], device=key.device) <= last[:, None])[:, None, None]
        if mask is None or mask.dtype != torch.bool:
            return mask
        return torch.zeros_like(mask, dtype=query.dtype).masked_fill(~mask, torch.finfo(query.dtype).min)

    def record(
        self,
        module: nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,
        **settings: Any,
    ) -> None:
        """Record one attention call of a padded batch, given its arguments."""
        if module not in self._layer_of:  # an encoder's
            return
        causal = settings.get("is_causal")
        causal = getattr(module, "is_causal", True) if causal is None else causal
        if settings.get("position_bias") is not None:
            settings["position_bias"] = self._at_answer(settings["position_bias"])
        answer_mask = self._mask(query, key, mask, causal=causal)
        # Only the weights are wanted, so one coordinate of the values will do.
        _, weights = eager_function(module)(
            module, self._at_answer(query), key, value[..., :1], answer_mask, **settings
        )
        # The cache of a sliding window holds the last tokens alone.
        in_window = self._selectors[:, -weights.shape[-1] :].to(weights.device)
        self.by_layer[self._layer_of[module]] = weights[:, :, 0].float() @ in_window

    def record_tree(
        self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **settings: Any
    ) -> None:
        """Record one attention call of a prefix tree, given only each row's last query."""
        _, weights = eager_function(module)(module, query, key, value[..., :1], mask, **settings)
        by_row = weights[0].transpose(0, 1).float()  # (rows, heads, tokens)
        self.by_layer[self._layer_of[module]] = by_row @ self._selectors.to(weights.device)

    def log_weights(self, layers: int) -> Tensor:
        """Return (rows, layers, heads, options, places) log weights, 0 for a layer without attention."""
        like = next(iter(self.by_layer.values()))
        weights = [self.by_layer.get(layer, torch.ones_like(like)).to(like.device) for layer in range(layers)]
        return torch.stack(weights, dim=1).clamp(min=_SMALLEST).log().unflatten(-1, (-1, len(PLACES)))
