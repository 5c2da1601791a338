"""Multiple choice at every layer, against other tools and against the arithmetic's own limit.

    pip install "lm-eval>=0.4.13" "nnsight<0.7" "nnterp>=1.3"
    pip install -e .
    python benchmarks/engine.py [--data MMMLU_FOLDER]

Install in that order, in an environment of its own: the harness brings an older chardet than depthcal needs.

A case's questions are dealt into three turns. In each, all contenders get the same prompts, model, dtype and
threads, and none is timed while it loads. depthcal's time includes tokenizing, and writing both tails, the
hidden states and the attention to a new store.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from common import LARGE, SMALL, seconds, spread
from numpy.typing import NDArray
from peers import Peers
from plain import products

from depthcal.ingest.measuring import plan, runner
from depthcal.ingest.measuring.request import Request
from depthcal.models import locating
from depthcal.models.base import Backend, DeviceOptions
from depthcal.models.local import LocalBackend, native_dtype
from depthcal.models.orders import InOrders
from depthcal.questions import prompts
from depthcal.records.listeners import Listener
from depthcal.records.questions import Task
from depthcal.records.runs import Scoring
from depthcal.store import Store

BATCH_SIZES = (1, 4)  # on a CPU, larger ones are no faster
TURNS = 3


class ItemTrace(NamedTuple):
    """One row of the table."""

    model: str
    language: str
    questions: int
    shots: int = 0
    scoring: Scoring = "letters"
    orders: int = 1


CASES = [
    ItemTrace(SMALL, "en", 240),
    ItemTrace(SMALL, "zh", 120),
    ItemTrace(SMALL, "en", 72, shots=5),
    ItemTrace(SMALL, "en", 72, scoring="text"),
    ItemTrace(SMALL, "en", 72, orders=4),
    ItemTrace(LARGE, "en", 12),
    ItemTrace(LARGE, "zh", 6),
]
Contenders = dict[str, Callable[[], object]]


def depthcal(backend: Backend, request: Request, planned: plan.Plan) -> NDArray:
    """A whole run into a new store. Returns the last layer's option log-probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "store.duckdb"))
        runner.feed(backend, request, [planned], store, Listener())
        rows = store.query("SELECT item, logprobs FROM choices WHERE tail = 'normed' AND rotation = 0")
    last = {row["item"]: row["logprobs"][-1] for row in rows.to_pylist()}
    return np.array([last[task.question.id] for task in planned.missing])


class Race:
    """One case's contenders."""

    def __init__(self, request: Request, peers: Peers, backend: LocalBackend | None) -> None:
        self.request, self.peers, self.planned = request, peers, self._plan(request)
        self.backend = backend or LocalBackend(self.planned.source, self.planned.spec, request.device_options)
        self.backend.spec = self.planned.spec
        self._batches: dict[str, int] = {}

    @staticmethod
    def _plan(request: Request) -> plan.Plan:
        with tempfile.TemporaryDirectory() as folder:
            return plan.make(request, Store(Path(folder, "store.duckdb")))

    def _at_best_batch(self, name: str, peer: Callable[..., NDArray], asked: Sequence[object]) -> Contenders:
        """The peer at whichever batch size suits it on the first few prompts."""
        if name not in self._batches:
            peer(asked[:1], 1)
            self._batches[name] = min(BATCH_SIZES, key=lambda size: seconds(partial(peer, asked[:4], size)))
        return {f"{name}, batch {self._batches[name]}": partial(peer, asked, self._batches[name])}

    def contenders(self, tasks: list[Task]) -> tuple[Contenders, int]:
        """What each does in a turn on these tasks, and how many tokens their prompts have."""
        request, engine, spec = self.request, self.backend.engine, self.planned.spec
        asked = [prompts.of_task(task, spec) for task in tasks]
        items = (engine.encoder.encode_continuations if spec.by_text else engine.encoder.encode)(asked)
        tokens, planned = sum(len(item.read) for item in items), replace(self.planned, missing=tasks)
        found: Contenders = {"depthcal": partial(depthcal, self.backend, request, planned)}
        if request.orders > 1:
            single = replace(request, orders=1)
            return {
                "depthcal": partial(depthcal, InOrders(self.backend, request.orders), request, planned),
                "one order": partial(
                    depthcal, self.backend, single, replace(self._plan(single), missing=tasks)
                ),
            }, tokens
        endings = [[engine.encoder.tokenizer.decode(label) for label in item.labels] for item in items]
        texts = [item.text for item in items]
        found |= self._at_best_batch("harness", self.peers.harness, list(zip(texts, endings, strict=True)))
        if not (request.shots or spec.by_text):
            found |= self._at_best_batch("nnterp", self.peers.nnterp, texts)
            found["limit"] = partial(products, engine.anatomy.blocks, tokens)
        return found, tokens

    def run(self) -> None:
        """Time every contender in each turn, and print the ratios."""
        speeds: dict[str, list[float]] = defaultdict(list)
        gaps: dict[str, float] = defaultdict(float)
        tasks = self.planned.missing
        size = len(tasks) // TURNS
        for turn in range(TURNS):
            contenders, tokens = self.contenders(tasks[turn * size : (turn + 1) * size])
            results = {}
            for name, contender in contenders.items():
                started = time.perf_counter()
                results[name] = contender()
                speeds[name].append(tokens / (time.perf_counter() - started))
                if isinstance(found := results[name], np.ndarray):
                    gaps[name] = max(gaps[name], np.abs(found - results["depthcal"]).max())
        for name, speed in speeds.items():
            ratios = [ours / theirs for ours, theirs in zip(speeds["depthcal"], speed, strict=True)]
            line = f"  {name:18} {np.median(speed):7,.0f} tokens/s; depthcal is {spread(ratios)}x"
            print(line + (f"; log-likelihoods within {gaps[name]:.1e}" if gaps.get(name) else ""), flush=True)
        assert max(gaps.values()) < (2e-3 if self.planned.spec.dtype == "float32" else 1)


def main() -> None:
    """Run the cases that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--dtype", help="Default: bfloat16 where it is native.")
    parser.add_argument("--case", type=int, action="append", choices=range(len(CASES)))
    arguments = parser.parse_args()
    dtype = arguments.dtype or native_dtype(DeviceOptions(device="cpu"))
    chosen = [CASES[index] for index in arguments.case or range(len(CASES))]
    for model, cases in groupby(chosen, key=lambda case: case.model):
        peers, backend = Peers(str(locating.fetch(locating.locate(model))), dtype), None
        for case in cases:
            print(f"{case}, in {dtype} on {torch.get_num_threads()} threads", flush=True)
            request = Request(
                model=model,
                benchmark="mmmlu",
                data=arguments.data,
                languages=[case.language],
                limit=case.questions,
                shots=case.shots,
                scoring=case.scoring,
                orders=case.orders,
                dtype=dtype,
                device="cpu",
            )
            race = Race(request, peers, backend)
            race.run()
            backend = race.backend


if __name__ == "__main__":
    main()
