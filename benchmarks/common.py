"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from depthcal.ingest.importers import importing
from depthcal.ingest.importers.imported import Predictions
from depthcal.records import languages
from depthcal.records.measurements import Choices
from depthcal.store import Store

SMALL, LARGE = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QUESTIONS, LAYERS = 14_042, 32


def seconds(work: Callable[[], object]) -> float:
    """How long some work takes."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def spread(figures: Sequence[float], form: str = ".2f") -> str:
    """Their median, with the lowest and the highest."""
    return f"{median(figures):{form}} ({min(figures):{form}} to {max(figures):{form}})"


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
    measurements = Choices(
        layer_numbers=tuple(range(1, LAYERS + 1)),
        language=np.repeat(np.array(codes, dtype=object), QUESTIONS),
        item=np.array([f"q{index:05}" for index in range(QUESTIONS)] * len(codes), dtype=object),
        subject=np.full(len(logits), "", dtype=object),
        gold=np.tile(gold, len(codes)),
        n_options=np.full(len(logits), 4),
        logprobs=logits,
    )
    importing.save(store, Predictions(model="synthetic", benchmark="paper scale", measurements=measurements))
    return store
