"""What grows with a run's size: python benchmarks/scale.py

Peak memory at two sizes, and how many items the driver and the store can take.
"""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from common import LAYERS, SMALL, command, seconds
from numpy.typing import NDArray

from depthcal.ingest.measuring import plan, runner
from depthcal.ingest.measuring.request import Request
from depthcal.models import locating
from depthcal.models.base import Batch
from depthcal.records.listeners import Listener
from depthcal.records.questions import Task
from depthcal.records.results import LayerReadings, Scored, States
from depthcal.records.runs import KeepStates, ModelInfo
from depthcal.store import Store

WIDTH, HEADS = 4096, 32  # with 32 layers, the shape of Llama-3-8B


class Instant:
    """Stands for any number of GPUs: results arrive at once, serialized as Ray would send them."""

    window = 512

    def __init__(self, keep_states: bool) -> None:
        rng = np.random.default_rng(0)
        noise: Any = partial(rng.random, dtype=np.float32)

        def half(shape: tuple[int, ...]) -> NDArray:
            return noise(shape).astype(np.float16)

        def reading() -> LayerReadings:
            return LayerReadings(
                logprobs=-noise((LAYERS, 4)),
                entropy=noise(LAYERS),
                top_tokens=rng.integers(20_000, size=(LAYERS, 5)).astype(str).tolist(),
                top_probs=noise((LAYERS, 5)),
                top_label=np.zeros(LAYERS, dtype=np.int16),
            )

        results = [
            Scored(
                prompt=rng.bytes(300).hex(),
                tokens=150,
                unknown_tokens=0,
                readings={"normed": reading(), "raw": reading()},
                states=States(half((LAYERS, WIDTH)), noise((LAYERS, 1))) if keep_states else None,
                attention=half((LAYERS, HEADS, 4, 4)) if keep_states else None,
            )
            for _ in range(self.window)
        ]
        self.message = pickle.dumps(results)

    def model_info(self) -> ModelInfo:
        """The shape of the model that it stands for."""
        return ModelInfo(layers=LAYERS, width=WIDTH, heads=HEADS)

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """The same results for every window."""
        for tasks in windows:
            yield list(zip(tasks, pickle.loads(self.message), strict=False))


def dump(message: bytes, path: Path) -> None:
    """Write a message durably."""
    with path.open("wb") as file:
        file.write(message)
        file.flush()
        os.fsync(file.fileno())


def driver(folder: Path, states: KeepStates, limit: int) -> None:
    """The peer writes the same messages to a file, and looks at nothing."""
    store, worker = Store(folder / f"driver-{states}.duckdb"), Instant(states == "all")
    request = Request(model=SMALL, limit=limit, states=states, dtype="float32")
    planned = plan.make(request, store)
    taken = seconds(partial(runner.feed, worker, request, [planned], store, Listener()))
    peer = median(seconds(partial(dump, worker.message, folder / "dump")) for _ in range(3))
    print(
        f"Driver, states {states}: {len(planned.missing) / taken:,.0f} items/s; "
        f"a plain file takes {worker.window / peer:,.0f}"
    )


def main() -> None:
    """Print each figure."""
    size = locating.sizes(locating.locate(SMALL)).total / 1e9
    with tempfile.TemporaryDirectory() as folder:
        run = ("run", "--model", SMALL, "--store", Path(folder, "store.duckdb"))
        for seed, limit in enumerate((100, 1000)):
            peak = command(*run, "--languages", "en", "--limit", limit, "--seed", seed)[1]
            print(f"{limit} questions: {peak:.2f} GB at the peak, for a checkpoint of {size:.2f} GB")
        driver(Path(folder), "none", 1000)
        driver(Path(folder), "all", 400)


if __name__ == "__main__":
    main()
