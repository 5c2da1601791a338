"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from depthcal import languages
from depthcal.datasets.predictions import Predictions
from depthcal.measure import importing
from depthcal.store import Store

QUESTIONS, LAYERS = 14_042, 32


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one `depthcal` command.

    Mapped files, such as libraries and a checkpoint, are the system's cache, and are left out on Linux.
    """
    started, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, "-m", "depthcal", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            memory = child.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
    assert child.returncode == 0
    return time.perf_counter() - started, peak / 1e9


def paper_scale(path: Path) -> Store:
    """A synthetic run of 15 languages, 14,042 questions and 32 layers. It is made once."""
    store = Store(path)
    if store.runs():
        return store
    rng, codes = np.random.default_rng(0), sorted(languages.PAPER_LANGUAGES)
    true = 2 * rng.standard_normal((QUESTIONS, 4), dtype=np.float32)
    gold = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
    sharpness = np.linspace(0, 1.3, LAYERS, dtype=np.float32)[:, None] ** 3
    logits = np.tile(true, (len(codes), 1))[:, None] * sharpness
    logits += rng.standard_normal(logits.shape, dtype=np.float32) * (0.2 + sharpness / 2)
    items = pd.DataFrame(
        {
            "language": np.repeat(codes, QUESTIONS),
            "item": [f"q{index:05}" for index in range(QUESTIONS)] * len(codes),
            "subject": "",
            "gold": np.tile(np.array(list("ABCD"))[gold], len(codes)),
        }
    )
    numbers = list(range(1, LAYERS + 1))
    importing.save(
        store,
        Predictions(
            model="synthetic", benchmark="paper scale", items=items, layer_numbers=numbers, logprobs=logits
        ),
    )
    return store
