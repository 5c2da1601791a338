"""What a model will cost to download and to run, worked out without loading it."""

import json
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from depthcal import questions
from depthcal.backends import models
from depthcal.measuring.request import Request
from depthcal.questions.selection import choose_languages, select

_BYTES_PER_TOKEN = 2.5  # between English, at about 4, and scripts that are spelled byte by byte
_TOKENS_AROUND = 25  # option letters and the chat template
_EFFICIENCY = 0.7


@dataclass(frozen=True, slots=True)
class Estimate:
    """The size of a request, and of the machine that it would run on."""

    items: int
    download_bytes: int
    memory_bytes: float
    free_bytes: int
    cpu_seconds: float


@cache
def _cpu_speed() -> float:
    """Floating-point operations per second."""
    matrix = np.ones((768, 768), dtype=np.float32)
    times = []
    for _ in range(3):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(times)


def _parameters(config: Path, weight_bytes: int) -> float:
    try:
        saved = json.loads(config.read_text(encoding="utf-8"))
        return weight_bytes / (2 if "16" in str(saved.get("dtype") or saved.get("torch_dtype")) else 4)
    except (OSError, ValueError, AttributeError):
        return weight_bytes / 2


def estimate(request: Request) -> Estimate:
    """For float32 on this CPU, with nothing cached. It is right within a factor of about two."""
    benchmark = questions.open_benchmark(request.benchmark, request.data, request.file)
    chosen = choose_languages(benchmark, request.languages)
    tasks = select(benchmark, chosen, limit=request.limit, shots=request.shots, seed=request.seed)
    text = sum(
        len("".join([t.question.context, t.question.text, *t.question.options]).encode()) for t in tasks
    )
    tokens = text / _BYTES_PER_TOKEN + len(tasks) * _TOKENS_AROUND * (5 if benchmark.short_answer else 1)
    sizes = models.sizes(models.locate(request.model))
    parameters = _parameters(sizes.folder / "config.json", sizes.total)
    return Estimate(
        items=len(tasks),
        download_bytes=sizes.missing,
        memory_bytes=4 * parameters + 1.5e9,
        free_bytes=psutil.virtual_memory().available,
        cpu_seconds=15 + 2 * parameters * tokens / (_cpu_speed() * _EFFICIENCY),
    )
