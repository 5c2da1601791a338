"""Multiple choice at every layer, against other tools and against the arithmetic's own limit.

    pip install -e ".[peers]"
    python benchmarks/engine.py [--data MMMLU_FOLDER]

All contenders take turns on the same prompts, model, dtype and threads, and none is timed while it
loads. depthcal's time includes tokenizing, and writing results and hidden states to a new store.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from common import seconds
from numpy.typing import NDArray
from peers import Peers
from plain import one_at_a_time, products

from depthcal import prompts
from depthcal.backends import models
from depthcal.backends.base import Machine
from depthcal.backends.local import LocalBackend
from depthcal.measuring import plan, runner
from depthcal.measuring.request import Request
from depthcal.records.listeners import Listener
from depthcal.store import Store

SMALL, LARGER = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
# The model, the language, the shots and the questions.
CASES = [
    (SMALL, "en", 0, 32),
    (SMALL, "ja", 0, 12),
    (LARGER, "en", 0, 16),
    (LARGER, "ja", 0, 6),
    (SMALL, "en", 5, 24),
]
BATCH_SIZES = (1, 4, 16)
ROUNDS = 3


def depthcal(backend: LocalBackend, request: Request, planned: plan.Plan) -> NDArray:
    """A whole run into a new store. Returns the last layer's option log-probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "store.duckdb"))
        runner.feed(backend, request, planned, store, Listener())
        found = store.query("SELECT item, logprobs FROM choices WHERE tail = 'normed'").to_pylist()
    last = {row["item"]: row["logprobs"][-1] for row in found}
    return np.array([last[task.question.id] for task in planned.missing])


def at_best_batch(peer: Callable[..., NDArray], texts: Sequence[str]) -> partial[NDArray]:
    """The peer at whichever batch size suits it."""
    peer(texts[:1], 1)
    return min((partial(peer, texts, size) for size in BATCH_SIZES), key=seconds)


def case(request: Request) -> None:
    """Time every contender on one request, and print the ratios."""
    with tempfile.TemporaryDirectory() as folder:
        planned = plan.make(request, Store(Path(folder, "store.duckdb")))
    backend = LocalBackend(planned.source, planned.spec, request.machine)
    peers = Peers(str(models.fetch(models.locate(str(request.model)))), planned.spec.dtype)
    items = backend.engine.encoder.encode([prompts.of_task(task, planned.spec) for task in planned.missing])
    texts, tokens = [item.text for item in items], sum(len(item.read) for item in items)
    harness = at_best_batch(peers.harness, texts)
    contenders: dict[str, Callable[[], object]] = {
        "depthcal": partial(depthcal, backend, request, planned),
        f"harness, batch {harness.args[1]}": harness,
    }
    if not request.shots:
        nnterp = at_best_batch(peers.nnterp, texts)
        contenders |= {
            f"nnterp, batch {nnterp.args[1]}": nnterp,
            "plain loop": partial(one_at_a_time, peers.lm.model, [i.decoder for i in items], peers.labels),
            "limit": partial(products, backend.engine.anatomy.blocks, tokens),
        }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    results: dict[str, object] = {}
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            started = time.perf_counter()
            results[name] = contender()
            times[name].append(time.perf_counter() - started)

    print(
        f"\n{request.model}, {planned.spec.dtype}, {torch.get_num_threads()} threads: {len(texts)} questions "
        f"in {request.languages}, {request.shots} shots, {tokens:,} tokens"
    )
    for name, taken in times.items():
        ratio = median(theirs / ours for theirs, ours in zip(taken, times["depthcal"], strict=True))
        line = f"  {name:18} {tokens / median(taken):7,.0f} tokens/s; depthcal is {ratio:.2f}x"
        if isinstance(found := results[name], np.ndarray):
            gap = np.abs(found - results["depthcal"]).max()
            line += f"; log-likelihoods within {gap:.1e}"
            assert gap < (1e-3 if planned.spec.dtype == "float32" else 1), line
        print(line, flush=True)


def main() -> None:
    """Run the cases that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--dtype", help="Default: bfloat16 where it is native.")
    parser.add_argument("--case", type=int, action="append", choices=range(len(CASES)))
    arguments = parser.parse_args()
    for index in arguments.case or range(len(CASES)):
        model, language, shots, limit = CASES[index]
        case(
            Request(
                model=model,
                benchmark="mmmlu",
                data=arguments.data,
                languages=[language],
                shots=shots,
                limit=limit,
                dtype=arguments.dtype,
                machine=Machine(device="cpu"),
            )
        )


if __name__ == "__main__":
    main()
