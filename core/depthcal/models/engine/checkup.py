"""Try every shortcut on this machine, with a tiny model that is built on the spot."""

from dataclasses import dataclass
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from depthcal.models.engine.devices import native_dtype, pick_device, unused_card
from depthcal.models.engine.scoring import Engine
from depthcal.models.engine.shortcuts import Check
from depthcal.records.runs import Dtype


@dataclass(frozen=True, slots=True)
class Checkup:
    """The device and dtype that a run would use here, and the check of each shortcut."""

    device: str
    hardware: str
    dtype: Dtype
    checks: list[Check]
    unused_card: str  # why a card in this machine is not used, or ""


def _tokenizer() -> Any:
    """Build a tokenizer in which every byte is a token."""
    tokens = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")


def _model(vocabulary: int) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.1,  # so that attention is sharp, and a wrong mask shows
        bos_token_id=0,
        eos_token_id=1,
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return ", ".join(torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count()))
    if device.type == "cpu":
        return f"{torch.get_num_threads()} thread(s), {torch.backends.cpu.get_cpu_capability()}"
    return device.type


def check_up(device: str | None = None, dtype: Dtype | None = None) -> Checkup:
    """Check every shortcut, by default on the device and in the dtype that a new run would use."""
    transformers.logging.set_verbosity_error()
    chosen, tokenizer = pick_device(device), _tokenizer()
    dtype = dtype or native_dtype(chosen)
    model = _model(len(tokenizer)).to(chosen, getattr(torch, dtype))
    engine = Engine(model, tokenizer, name="a tiny Llama", chat=False, pack=True)
    _ = engine.decoder  # creating it checks the generation shortcuts
    return Checkup(engine.devices, _hardware(chosen), dtype, engine.trials.checks, unused_card())
