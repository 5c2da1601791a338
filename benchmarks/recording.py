"""What the second tail and the attention cost: python benchmarks/recording.py [--data MMMLU_FOLDER]

The peer is the same engine when it records one tail and the states alone. They take turns.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import median

from common import LARGE, SMALL, seconds

from depthcal import questions
from depthcal.models import locating
from depthcal.models.engine import devices, loading
from depthcal.models.engine.scoring import Engine
from depthcal.questions import prompts
from depthcal.questions.selection import select
from depthcal.records.questions import Prompt
from depthcal.records.settings import RecordedLens

# The model, the benchmark and the questions.
CASES = [
    (SMALL, "mmmlu", 24),
    (SMALL, "atlas", 64),
    (LARGE, "mmmlu", 4),
    (LARGE, "atlas", 12),
]
ROUNDS = 5


def measure(engine: Engine, asked: list[Prompt], recorded_lens: RecordedLens | None) -> None:
    """With a `recorded_lens`, nothing but that and the states is recorded."""
    list(engine.measure(asked, recorded_lens=recorded_lens, keep_states=True))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path)
data, device = parser.parse_args().data, devices.pick_device()
for name, benchmark, count in CASES:
    folder, dtype = locating.fetch(locating.locate(name)), devices.native_dtype(device)
    engine = Engine(*loading.load(folder, name, dtype, device, trust_remote_code=False), name=name, pack=True)
    tasks = select(questions.open_benchmark(benchmark, data), ["en"], limit=count, shots=0, seed=0)
    timed = partial(measure, engine, [prompts.build(task.question) for task in tasks])
    costs = [1 - seconds(partial(timed, "normed")) / seconds(partial(timed, None)) for _ in range(ROUNDS)]
    print(
        f"{name} on {count} of {benchmark}, {dtype}: {median(costs):.1%} of the speed "
        f"({min(costs):.1%} to {max(costs):.1%})",
        flush=True,
    )
