"""The engine on a GPU, with a random model of Llama-3-8B's shape: python benchmarks/gpu.py

It downloads nothing, and needs about 24 GB on the card. `--tiny` tries the script itself on any device.
The peers are a plain `output_hidden_states` loop and the blocks' matrix products alone.
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from common import seconds
from plain import one_at_a_time, products
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from depthcal import questions
from depthcal.models.engine import devices
from depthcal.models.engine.scoring import Engine
from depthcal.questions import prompts
from depthcal.questions.selection import select

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "vocab_size")
LLAMA_3_8B, TINY = (4096, 14336, 32, 32, 128_256), (64, 128, 3, 8, 512)
ROUNDS = 3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tiny", action="store_true")
tiny, device = parser.parse_args().tiny, devices.pick_device()
if device.type == "cpu" and not tiny:
    parser.exit(1, "No GPU was found. Add --tiny to try the script on the CPU.\n")

shape = dict(zip(SIZES, TINY if tiny else LLAMA_3_8B, strict=True))
with device:
    config = LlamaConfig(**shape, num_key_value_heads=8, max_position_embeddings=8192)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)
atlas = questions.open_benchmark("atlas")
tasks = select(atlas, ["en", "sw", "ja", "bn"], limit=4 if tiny else 256, shots=0, seed=0)
asked = [prompts.build(task.question) for task in tasks]
# So small a vocabulary spells these short questions in about as many tokens as MMLU's take.
letters = ByteLevelBPETokenizer()
letters.train_from_iterator([" A B C D"] * 2, show_progress=False)
engine = Engine(model, PreTrainedTokenizerFast(tokenizer_object=letters._tokenizer), name="random")
rows = [item.decoder for item in engine.encoder.encode(asked)]
tokens = sum(map(len, rows))


def finished(work: Callable[[], object]) -> None:
    """Do some work, and wait until the device has done it too."""
    work()
    if device.type != "cpu":
        torch.accelerator.synchronize()


contenders: dict[str, Callable[[], object]] = {
    "depthcal": lambda: list(engine.measure(asked, keep_states=True)),
    "plain loop": partial(one_at_a_time, model, rows, [0]),
    "limit": partial(products, engine.anatomy.blocks, tokens, engine.forward.budget.tokens),
}
rounds = [
    {name: seconds(partial(finished, work)) for name, work in contenders.items()} for _ in range(ROUNDS)
]
print(f"{len(asked)} prompts, {tokens:,} tokens, on {device}")
for name in contenders:
    taken, ratio = median(r[name] for r in rounds), median(r[name] / r["depthcal"] for r in rounds)
    print(
        f"{name}: {tokens / taken:,.0f} tokens/s, {len(asked) / taken:,.0f} items/s; depthcal is {ratio:.2f}x"
    )
