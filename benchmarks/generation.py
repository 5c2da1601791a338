"""Short answers against a one-at-a-time `generate` loop: python benchmarks/generation.py [MODEL] [N]

Both give the answer, P(True) and the stated confidence, from the same prompts in float32. depthcal
also scores them at every layer.
"""

import sys
from functools import partial

import torch
from common import SMALL, seconds

from depthcal import questions
from depthcal.models import locating
from depthcal.models.engine import devices, loading
from depthcal.models.engine.answering import Answerer
from depthcal.models.engine.scoring import Engine
from depthcal.questions import prompts
from depthcal.questions.selection import select
from depthcal.records.results import Generated

NAME = sys.argv[1] if len(sys.argv) > 1 else SMALL
COUNT = int(sys.argv[2]) if len(sys.argv) > 2 else 32
NEW_TOKENS = 24

folder = locating.fetch(locating.locate(NAME))
load = partial(loading.load, folder, NAME, "float32", devices.pick_device(), trust_remote_code=False)
engine, (model, tokenizer) = Engine(*load(), name=NAME, pack=True), load()
tasks = select(questions.open_benchmark("atlas-open"), ["en"], limit=COUNT, shots=0, seed=0)
asked = [prompts.build(task.question) for task in tasks]
ours: dict[int, str] = {}
theirs: dict[int, str] = {}


def batched() -> None:
    """depthcal's way."""
    for batch in Answerer(engine, max_new_tokens=NEW_TOKENS).answer(asked):
        ours.update({index: result.answer for index, result in batch if isinstance(result, Generated)})


def generate(text: str, limit: int) -> str:
    """The first line of the model's greedy reply."""
    inputs = tokenizer(text, add_special_tokens=not engine.encoder.chat, return_tensors="pt").to(model.device)
    start = 0 if model.config.is_encoder_decoder else inputs.input_ids.shape[1]

    def reply(ids: torch.Tensor) -> str:
        return tokenizer.decode(ids[0, start:], skip_special_tokens=True).lstrip()

    stop = [lambda ids, *_, **__: torch.tensor(["\n" in reply(ids)], device=ids.device)]
    return (
        reply(model.generate(**inputs, max_new_tokens=limit, do_sample=False, stopping_criteria=stop))
        .partition("\n")[0]
        .strip()
    )


def one_at_a_time() -> None:
    """The usual way."""
    for index, prompt in enumerate(asked):
        theirs[index] = generate(engine.encoder.render(prompt), NEW_TOKENS)
        for follow_up, limit in zip(
            prompts.follow_ups(prompt, theirs[index]), (1, prompts.VERBAL_TOKENS), strict=True
        ):
            generate(engine.encoder.render(follow_up), limit)


fast, slow = seconds(batched), seconds(one_at_a_time)
same = sum(ours[index] == answer for index, answer in theirs.items())
print(
    f"depthcal {fast:.1f} s, generate {slow:.1f} s: {slow / fast:.1f} times as fast. {same} of {COUNT} "
    "answers are equal."
)
