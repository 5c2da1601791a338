"""What thinking costs: python benchmarks/budgets.py [MODEL] [QUESTIONS] [BUDGETS] [REPEATS] [DTYPE]

All budgets together should take at most 1.3 times as long as the largest alone, and that no longer than
one batch of `generate`. Both sample by the model's generation config from the same prompts.
`generate` only writes the thoughts. depthcal also reads every layer after them, with states and attention.
"""

import sys
from functools import partial
from typing import cast

import numpy as np
import torch
from common import SMALL, seconds, spread

from depthcal import questions
from depthcal.models import locating
from depthcal.models.engine import devices, loading
from depthcal.models.engine.scoring import Engine
from depthcal.models.engine.thinking import Thinker, Topic
from depthcal.questions import prompts
from depthcal.questions.selection import select
from depthcal.records.results import Scored
from depthcal.records.runs import Dtype

NAME = sys.argv[1] if len(sys.argv) > 1 else SMALL
COUNT = int(sys.argv[2]) if len(sys.argv) > 2 else 32
BUDGETS = tuple(map(int, (sys.argv[3] if len(sys.argv) > 3 else "0,64,256").split(",")))
REPEATS = int(sys.argv[4]) if len(sys.argv) > 4 else 3
DTYPE = cast(Dtype, sys.argv[5] if len(sys.argv) > 5 else "float32")

folder = locating.fetch(locating.locate(NAME))
load = partial(loading.load, folder, NAME, DTYPE, devices.pick_device(), trust_remote_code=False)
engine, (model, tokenizer) = Engine(*load(), name=NAME, pack=True), load()
thinker = Thinker(engine)
tasks = select(questions.open_benchmark("atlas"), ["en"], limit=COUNT, shots=0, seed=0)
asked = [prompts.build(task.question) for task in tasks]
blocks = [engine.encoder.think_block(prompt) for prompt in asked]
written: dict[str, int] = {}


def ours(budgets: tuple[int, ...]) -> None:
    """Think, and read every layer at each budget."""
    batches = thinker.measure(
        [Topic(prompt, budgets) for prompt in asked], partial(engine.measure, keep_states=True)
    )
    last = [results[-1] for batch in batches for _, results in batch]
    written["depthcal"] = sum(
        each.thought.length or 0 for each in last if isinstance(each, Scored) and each.thought
    )


def generate() -> None:
    """Write the thoughts as one left-padded batch, which ends them where depthcal does."""
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer(
        [block.opening for block in blocks],
        add_special_tokens=not engine.encoder.chat,
        padding=True,
        padding_side="left",
        return_tensors="pt",
    ).to(model.device)
    start = 1 if model.config.is_encoder_decoder else inputs.input_ids.shape[1]
    end = blocks[0].end

    def has_ended(ids: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        endings = tokenizer.batch_decode(ids[:, start:][:, -len(end) :])
        return torch.tensor([end in ending for ending in endings], device=ids.device)

    ids = model.generate(**inputs, max_new_tokens=max(BUDGETS), use_cache=True, stopping_criteria=[has_ended])
    written["generate"] = int((ids[:, start:] != tokenizer.pad_token_id).sum())


works = (partial(ours, tuple(sorted(BUDGETS))), partial(ours, (max(BUDGETS),)), generate)
first = seconds(works[1])  # on a CPU, this prepares a kernel for each number of rows
together, alone, theirs = np.array([[seconds(work) for work in works] for _ in range(REPEATS)]).T
print(f"All budgets {spread(together)} s, the largest alone {spread(alone)} s, generate {spread(theirs)} s.")
print(f"The first pass of the largest, which is left out, took {first:.2f} s.")
print(f"All budgets against the largest: {spread(together / alone)} times as long.")
print(f"The largest against generate: {spread(theirs / alone)} times as fast.")
print(f"depthcal wrote {written['depthcal']:,} tokens of thought, and generate {written['generate']:,}.")
