"""Find a model's blocks, and decode any block's state through the model's own unembedding.

The unembedding is all that the model computes after its last block. "Final norm, then lm_head" is wrong for
many architectures: some scale the logits, cap them or project the state first. So it is never rebuilt here.
The blocks are swapped for stubs that emit the wanted state, and the model's own forward does the rest.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from depthcal.records.settings import RecordedLens

TokenIndex = tuple[Tensor, ...]  # the rows and the positions of some tokens


@contextmanager
def swapped(model: nn.Module, path: str, module: nn.Module) -> Iterator[None]:
    """Replace the submodule at `path` with `module` for the length of a `with` block."""
    original = model.get_submodule(path)
    model.set_submodule(path, module)
    try:
        yield
    finally:
        model.set_submodule(path, original)


def block_state(output: Any) -> Tensor:
    """Return the hidden state from a block's output, which may be a tuple."""
    return output if isinstance(output, Tensor) else output[0]


class StandIn(nn.Module):
    """A stub that runs a function in place of a module, and exposes that module's attributes."""

    def __init__(self, original: nn.Module, function: Any) -> None:
        super().__init__()
        self.__dict__["original"] = original  # not a submodule
        self.function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["original"], name)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function."""
        return self.function(*args, **kwargs)


def find_blocks(model: Any) -> nn.ModuleList:
    """Return the decoder's list of modules that has the most weights; on a tie, the outermost."""
    lists = [module for module in model.get_decoder().modules() if isinstance(module, nn.ModuleList)]
    if not lists:
        raise LookupError("it has no stack of blocks")
    return max(lists, key=lambda blocks: sum(weight.numel() for weight in blocks.parameters()))


class Anatomy:
    """A model seen as a stack of blocks and an unembedding, such as a final norm and output head."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.blocks = find_blocks(model)
        self.head = model.get_output_embeddings()
        if self.head is None:
            raise LookupError("it has no language-model head")
        paths = {module: path for path, module in model.named_modules()}
        self.blocks_path, self._head_path = paths[self.blocks], paths[self.head]
        self.has_encoder = bool(model.config.is_encoder_decoder)
        self.device = model.device
        self._shifts_logits = hasattr(model, "final_logits_bias")  # as BART does, token by token
        takes_state = "state" in inspect.signature(model.forward).parameters  # as RWKV does
        self.cache_name = "state" if takes_state else "cache"
        self._learn_block_output()

    def tensor(self, ids: Any) -> Tensor:
        """Put integers on the model's device, without waiting for the work that is queued there."""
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
        """Find how many extra values a block returns, and its state's row and position axes."""
        output, larger = self._last_block_output(1, 1), self._last_block_output(2, 3)
        self._extra_outputs = None if isinstance(output, Tensor) else len(output) - 1
        sizes = list(zip(block_state(output).shape, block_state(larger).shape, strict=True))
        if (1, 2) not in sizes or (1, 3) not in sizes:
            raise LookupError("its blocks do not give one state for each token")
        self._axes = (sizes.index((1, 2)), sizes.index((1, 3)))
        self._token_shape = [size for axis, (size, _) in enumerate(sizes) if axis not in self._axes]

    def run(self, where: TokenIndex, **inputs: Any) -> tuple[Tensor, Any]:
        """Run one forward pass without the output head.

        Returns every block's output at the tokens `where`, as (tokens, layers, width), and the model's
        output, which has its cache.
        """
        states: list[Tensor] = []

        def keep(_: nn.Module, __: Any, output: Any) -> None:
            state = block_state(output).movedim(self._axes, (0, 1))
            states.append(state[tuple(index.to(state.device) for index in where)].flatten(1).to(self.device))

        hooks = [block.register_forward_hook(keep) for block in self.blocks]
        try:
            with self._head_replaced_by(lambda state: state[..., :1]):
                output = self.model(**inputs)
        finally:
            for hook in hooks:
                hook.remove()
        return torch.stack(states, dim=1), output

    def _head_replaced_by(self, function: Any) -> Any:
        return swapped(self.model, self._head_path, StandIn(self.head, function))

    def _unembed(self, states: Tensor, head: Any) -> Tensor:
        """Run the model's unembedding on (rows, width) block outputs, with `head` as its output head."""
        state = states.unflatten(1, self._token_shape)[:, None].movedim((0, 1), self._axes)
        output = state if self._extra_outputs is None else (state, *[None] * self._extra_outputs)
        stubs = nn.ModuleList(StandIn(block, lambda *_, **__: output) for block in self.blocks)
        with swapped(self.model, self.blocks_path, stubs), self._head_replaced_by(head):
            inputs = self._blank_inputs(len(states))
            # Given no cache, Transformers looks for packed sequences, and waits for the device to do so.
            empty_cache = self._extra_outputs is None and not self.has_encoder
            return self.model(**inputs, use_cache=empty_cache).logits[:, 0].float()

    def project(self, state: Tensor, exact: Tensor | None = None, *, only: bool = False) -> Tensor:
        """Apply the output head alone to (..., width) states, and return float32 logits.

        In 16 bits logits often tie, so those of the `exact` tokens are computed in float32 throughout. With
        `only`, just those tokens' logits are returned.
        """
        dtype = self.head.weight.dtype
        # A quantized or adapted head cannot be read by row.
        readable = type(self.head) is nn.Linear and dtype == self.model.dtype
        if exact is None or not readable or (dtype == torch.float32 and not only):
            logits = self.head(state).float()
            return logits[..., exact.to(logits.device)] if only and exact is not None else logits
        with align_module_device(self.head):  # loads the weights of a head that is offloaded
            weight, bias = self.head.weight, self.head.bias
            device, exact = weight.device, exact.to(weight.device)
            exact_logits = state.to(device).float() @ weight[exact].float().T
            exact_logits = exact_logits if bias is None else exact_logits + bias[exact].float()
        if only:
            return exact_logits
        return self.head(state).float().to(device).index_copy_(-1, exact, exact_logits)

    def decode(
        self, states: Tensor, exact: Tensor | None = None, *, only: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Turn (rows, width) block outputs into (rows, vocabulary) logits and the head's inputs.

        See `project` for `exact` and `only`.
        """
        head_inputs: list[Tensor] = []

        def head(state: Tensor) -> Tensor:
            head_inputs.append(state[:, 0].to(self.device))
            return self.project(state, exact, only=only and not self._shifts_logits)

        logits = self._unembed(states, head).to(self.device)
        return logits[:, exact] if only and self._shifts_logits else logits, head_inputs[0]

    def apply_head(self, head_inputs: Tensor, width: int) -> Tensor:
        """Return (rows, vocabulary) logits for states past the final norm. `width` is the blocks'."""
        blank = torch.ones((len(head_inputs), width), dtype=self.model.dtype, device=self.device)
        state = head_inputs.to(self.device, self.model.dtype)[:, None]
        return self._unembed(blank, lambda _: self.project(state))

    def to_head_width(self, states: Tensor) -> Tensor:
        """Bring block outputs to the head's width, with no norm. OPT-350m, for one, has a narrower head."""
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
        """Apply `decode` to (rows, layers, width) states, through the normed or the raw lens.

        Under either lens, the last layer gives the model's real output.
        """
        if recorded_lens == "normed":
            logits, head_inputs = self.decode(states.flatten(0, 1), exact, only=only)
            return logits.unflatten(0, states.shape[:2]), head_inputs.unflatten(0, states.shape[:2])
        last_logits, last = self.decode(states[:, -1], exact, only=only)
        early = self.to_head_width(states[:, :-1])
        logits = self.project(early, exact, only=only).to(self.device)
        return torch.cat([logits, last_logits[:, None]], 1), torch.cat([early, last[:, None]], 1)
