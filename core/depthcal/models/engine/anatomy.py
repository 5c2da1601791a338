"""Find a model's blocks, and decode any block's state through the model's own tail.

"Final norm, then lm_head" is wrong for many architectures: some scale the logits, cap them or
project the state first. So the tail is never rebuilt here. The blocks are swapped for stubs that
emit the wanted state, and the model's own forward does the rest.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from depthcal.records.settings import RecordedLens

Where = tuple[Tensor, ...]  # the rows and the positions of some tokens


@contextmanager
def swapped(model: nn.Module, path: str, module: nn.Module) -> Iterator[None]:
    """Put `module` in the place of a submodule for a while."""
    original = model.get_submodule(path)
    model.set_submodule(path, module)
    try:
        yield
    finally:
        model.set_submodule(path, original)


def block_state(output: Any) -> Tensor:
    """The hidden state among what a block returns."""
    return output if isinstance(output, Tensor) else output[0]


class StandIn(nn.Module):
    """Runs a function in a module's place, and answers for the module's attributes."""

    def __init__(self, original: nn.Module, function: Any) -> None:
        super().__init__()
        self.__dict__["original"] = original  # not a submodule
        self.function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["original"], name)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function."""
        return self.function(*args, **kwargs)


def _find_blocks(model: Any) -> nn.ModuleList:
    """The outermost list of modules under the decoder that holds the most weights."""
    lists = [module for module in model.get_decoder().modules() if isinstance(module, nn.ModuleList)]
    if not lists:
        raise LookupError("it has no stack of blocks")
    return max(lists, key=lambda blocks: sum(weight.numel() for weight in blocks.parameters()))


class Anatomy:
    """A model seen as a stack of blocks and a tail."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.blocks = _find_blocks(model)
        self.head = model.get_output_embeddings()
        if self.head is None:
            raise LookupError("it has no language-model head")
        paths = {module: path for path, module in model.named_modules()}
        self.blocks_path, self._head_path = paths[self.blocks], paths[self.head]
        self.has_encoder = bool(model.config.is_encoder_decoder)
        self.device = model.device
        self._shifts_logits = hasattr(model, "final_logits_bias")  # as BART does, token by token
        self.cache_name = (
            "state" if "state" in inspect.signature(model.forward).parameters else "cache"
        )  # RWKV's
        self._learn_block_output()

    def tensor(self, ids: Any) -> Tensor:
        """Integers on the model's device, sent without waiting for the work that is queued there."""
        return torch.as_tensor(ids, dtype=torch.long).to(self.device, non_blocking=self.device.type == "cuda")

    def _blank_inputs(self, rows: int) -> dict[str, Any]:
        ids = torch.zeros((rows, 1), dtype=torch.long, device=self.device)
        if not self.has_encoder:
            return {"input_ids": ids}
        encoded = torch.zeros((rows, 1, self._encoder_width), dtype=self.model.dtype, device=self.device)
        return {"decoder_input_ids": ids, "encoder_outputs": BaseModelOutput(encoded)}

    def _last_block_output(self, rows: int, length: int) -> Any:
        seen: list[Any] = []
        ids = torch.zeros((rows, length), dtype=torch.long, device=self.device)
        decoder = {"decoder_input_ids": ids} if self.has_encoder else {}
        with self.blocks[-1].register_forward_hook(lambda _, __, output: seen.append(output)):
            output = self.model(input_ids=ids, use_cache=False, **decoder)
        if len(seen) != 1:
            raise LookupError("its blocks do not each run once")
        self._encoder_width = output.encoder_last_hidden_state.shape[-1] if self.has_encoder else 0
        return seen[0]

    def _learn_block_output(self) -> None:
        """What a block returns beside its state, and which axes of that are the rows and the positions."""
        output, larger = self._last_block_output(1, 1), self._last_block_output(2, 3)
        self._extra_outputs = None if isinstance(output, Tensor) else len(output) - 1
        sizes = list(zip(block_state(output).shape, block_state(larger).shape, strict=True))
        if (1, 2) not in sizes or (1, 3) not in sizes:
            raise LookupError("its blocks do not give one state for each token")
        self._axes = (sizes.index((1, 2)), sizes.index((1, 3)))
        self._token_shape = [size for at, (size, _) in enumerate(sizes) if at not in self._axes]

    def run(self, where: Where, **inputs: Any) -> tuple[Tensor, Any]:
        """One forward pass without the head.

        Returns each block's output at some tokens, as (tokens, layers, width), and the model's output, for
        its cache.
        """
        states: list[Tensor] = []

        def keep(_: nn.Module, __: Any, output: Any) -> None:
            state = block_state(output).movedim(self._axes, (0, 1))
            states.append(state[tuple(index.to(state.device) for index in where)].flatten(1).to(self.device))

        hooks = [block.register_forward_hook(keep) for block in self.blocks]
        try:
            with self._head_as(lambda state: state[..., :1]):
                output = self.model(**inputs)
        finally:
            for hook in hooks:
                hook.remove()
        return torch.stack(states, dim=1), output

    def _head_as(self, function: Any) -> Any:
        return swapped(self.model, self._head_path, StandIn(self.head, function))

    def _through_tail(self, states: Tensor, head: Any) -> Tensor:
        state = states.unflatten(1, self._token_shape)[:, None].movedim((0, 1), self._axes)
        output = state if self._extra_outputs is None else (state, *[None] * self._extra_outputs)
        stubs = nn.ModuleList(StandIn(block, lambda *_, **__: output) for block in self.blocks)
        with swapped(self.model, self.blocks_path, stubs), self._head_as(head):
            inputs = self._blank_inputs(len(states))
            # Given no cache, Transformers looks for packed sequences, and waits for the device to do so.
            empty_cache = self._extra_outputs is None and not self.has_encoder
            return self.model(**inputs, use_cache=empty_cache).logits[:, 0].float()

    def project(self, state: Tensor, exact: Tensor | None = None, *, only: bool = False) -> Tensor:
        """The head's logits in float32; with `only`, those of the `exact` tokens alone.

        In 16 bits logits often tie, so the `exact` tokens' are computed in float32 throughout.
        """
        weight, bias = self.head.weight, getattr(self.head, "bias", None)
        # A quantized, offloaded or adapted head cannot be read by row.
        readable = type(self.head) is nn.Linear and weight.dtype == self.model.dtype and not weight.is_meta
        if exact is None or not readable or (weight.dtype == torch.float32 and not only):
            logits = self.head(state).float()
            return logits[..., exact.to(logits.device)] if only and exact is not None else logits
        exact = exact.to(weight.device)
        redone = state.to(weight.device).float() @ weight[exact].float().T
        redone = redone if bias is None else redone + bias[exact].float()
        return redone if only else self.head(state).float().to(weight.device).index_copy_(-1, exact, redone)

    def decode(
        self, states: Tensor, exact: Tensor | None = None, *, only: bool = False
    ) -> tuple[Tensor, Tensor]:
        """(rows, width) block outputs to (rows, vocabulary) logits, and what the head received."""
        received: list[Tensor] = []

        def head(state: Tensor) -> Tensor:
            received.append(state[:, 0].to(self.device))
            return self.project(state, exact, only=only and not self._shifts_logits)

        logits = self._through_tail(states, head).to(self.device)
        return logits[:, exact] if only and self._shifts_logits else logits, received[0]

    def apply_head(self, received: Tensor, width: int) -> Tensor:
        """Logits for states that are already past the final norm."""
        blank = torch.ones((len(received), width), dtype=self.model.dtype, device=self.device)
        state = received.to(self.device, self.model.dtype)[:, None]
        return self._through_tail(blank, lambda _: self.project(state))

    def narrowed(self, states: Tensor) -> Tensor:
        """Block outputs at the head's width, with no norm. OPT-350m's head is narrower than its blocks."""
        projection = getattr(self.model.get_decoder(), "project_out", None)
        if projection is not None:
            return projection(states).to(self.device)
        width = getattr(self.head, "in_features", self._token_shape[-1])
        if states.shape[-1] == width or states.shape[-1] % width:
            return states
        # Of several residual streams, Gemma 3n's head reads the first, and other models' a mix of all.
        streams = states.unflatten(-1, (-1, width))
        return streams[..., 0, :] if self._axes[0] else streams.mean(-2)

    def decode_layers(
        self, states: Tensor, recorded_lens: RecordedLens, exact: Tensor | None = None, *, only: bool = False
    ) -> tuple[Tensor, Tensor]:
        """`decode` for (rows, layers, width). The last layer is the real output under either tail."""
        if recorded_lens == "normed":
            logits, received = self.decode(states.flatten(0, 1), exact, only=only)
            return logits.unflatten(0, states.shape[:2]), received.unflatten(0, states.shape[:2])
        last_logits, last = self.decode(states[:, -1], exact, only=only)
        early = self.narrowed(states[:, :-1])
        logits = self.project(early, exact, only=only).to(self.device)
        return torch.cat([logits, last_logits[:, None]], 1), torch.cat([early, last[:, None]], 1)
