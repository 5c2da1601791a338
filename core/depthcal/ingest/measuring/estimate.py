"""What a model will cost to download and to run, worked out without loading it."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import psutil

from depthcal import questions
from depthcal.ingest.measuring.request import Request
from depthcal.models import locating
from depthcal.questions.selection import choose_languages, select
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import Question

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


def _saved_config(folder: Path) -> JsonObject:
    try:
        return dict(json.loads((folder / "config.json").read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def _tokens(asked: Iterable[Question]) -> float:
    texts = ("".join([question.context, question.text, *question.options]) for question in asked)
    return sum(len(text.encode()) / _BYTES_PER_TOKEN + _TOKENS_AROUND for text in texts)


def estimate(request: Request) -> Estimate:
    """For float32 on this CPU, with nothing cached. It is right within a factor of about two."""
    benchmark = questions.open_benchmark(request.benchmark, request.data, request.file)
    chosen = choose_languages(benchmark, request.languages)
    benchmark.prepare(chosen)
    tasks = select(benchmark, chosen, limit=request.limit, shots=request.shots, seed=request.seed)
    sizes = locating.sizes(locating.locate(str(request.model)))
    config = _saved_config(sizes.folder)
    saved_dtype = str(config.get("dtype") or config.get("torch_dtype") or "float32")
    parameters = sizes.total / (2 if "16" in saved_dtype else 4)
    every_prompt = [task.shots for task in tasks]
    # A causal model computes the same solved examples once, and an encoder for every question.
    shots = every_prompt if config.get("is_encoder_decoder") else set(every_prompt)
    tokens = _tokens(task.question for task in tasks) * request.orders + _tokens(chain(*shots))
    if benchmark.short_answer:
        tokens += len(tasks) * _TOKENS_AROUND * (4 + request.samples)
    return Estimate(
        items=len(tasks),
        download_bytes=sizes.missing,
        memory_bytes=4 * parameters + 1.5e9,
        free_bytes=psutil.virtual_memory().available,
        cpu_seconds=15 + 2 * parameters * tokens / (_cpu_speed() * _EFFICIENCY),
    )
