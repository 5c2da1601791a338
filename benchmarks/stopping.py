"""A calibrator that stops early, against lm-evaluation-harness on the whole model.

    pip install "lm-eval>=0.4.13"
    pip install -e .
    python benchmarks/stopping.py [--data MMMLU_FOLDER] [--max-layer N] [--store FILE]

Install in that order, in an environment of its own: the harness brings an older chardet than depthcal needs.

The calibrator and the harness's temperature are fitted on the same English questions. Both then answer other
questions, in three turns, with the same prompts, dtype and threads. Each has a process of its own, and
neither is timed while it loads. The harness runs at the best of a few batch sizes.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
import torch
from common import LARGE, spread
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

import depthcal
from depthcal.calibration import metrics
from depthcal.calibration.fitting.logistic import fit_temperature
from depthcal.ingest.measuring import plan
from depthcal.ingest.measuring.request import Request
from depthcal.models import locating
from depthcal.models.engine.tokens import Encoder
from depthcal.questions import prompts
from depthcal.records.questions import LETTERS, Prompt, Question
from depthcal.store import Store

BATCH_SIZES = (1, 4, 16)
TURNS = 3
T = TypeVar("T")
Timed = tuple[float, NDArray]  # seconds, and a row for each question


class Contender:
    """A process in which a model stays loaded. `peak` is its most memory so far, without mapped files."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process, self.peak = psutil.Process(self._pool.submit(os.getpid).result()), 0

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function in that process, and watch its memory."""
        future = self._pool.submit(function, *arguments)
        while wait([future], timeout=0.05).not_done:
            memory = self._process.memory_info()
            self.peak = max(self.peak, memory.rss - getattr(memory, "shared", 0))
        return future.result()

    def close(self) -> None:
        """End the process."""
        self._pool.shutdown()


@cache
def _calibrator(path: Path, model: str) -> depthcal.Calibrator:
    return depthcal.load_calibrator(path, model, device="cpu")


def ask_calibrator(path: Path, model: str, questions: Sequence[Question]) -> Timed:
    """Each question's confidence, and whether its answer is right."""
    asked = [{"question": each.text, "options": each.options, "subject": each.subject} for each in questions]
    started = time.perf_counter()
    answers = _calibrator(path, model).answer_many(asked)
    elapsed = time.perf_counter() - started
    pairs = zip(answers, questions, strict=True)
    return elapsed, np.array(
        [(said.confidence, LETTERS.index(said.answer) == each.gold) for said, each in pairs]
    )


@cache
def _harness(folder: str, dtype: str) -> Any:
    from lm_eval.models.huggingface import HFLM

    return HFLM(folder, dtype=dtype, device="cpu", add_bos_token=False)


def ask_harness(folder: str, dtype: str, asked: Sequence[Prompt], batch: int) -> Timed:
    """Each question's option log-likelihoods. For one-token endings, the harness reads a prompt once."""
    from lm_eval.api.instance import Instance

    harness = _harness(folder, dtype)
    harness.batch_size_per_gpu = batch
    requests = [
        Instance("loglikelihood", {}, (item.text, harness.tokenizer.decode(label)), 0)
        for item in Encoder(harness.tokenizer, harness.model, chat=True).encode(asked)
        for label in item.labels
    ]
    started = time.perf_counter()
    scored = harness.loglikelihood(requests, disable_tqdm=True)
    return time.perf_counter() - started, np.array([score for score, _ in scored]).reshape(len(asked), -1)


def report_losses(ours: NDArray, probabilities: NDArray, gold: NDArray) -> None:
    """Print both answer losses, and their paired difference."""
    theirs = np.column_stack([probabilities.max(axis=1), probabilities.argmax(axis=1) == gold])
    losses = [metrics.item_losses(each[:, 0], each[:, 1].astype(bool)) for each in (ours, theirs)]
    mine, peer = metrics.Resampler(np.arange(len(gold))).means(slice(None), np.column_stack(losses))
    low, high = (mine - peer).interval()
    print(f"Accuracy: {ours[:, 1].mean():.1%}, against the harness's {theirs[:, 1].mean():.1%}")
    print(f"Answer loss: {mine.value:.1%}, against {peer.value:.1%} (difference {low:+.1%} to {high:+.1%})")


def race(arguments: argparse.Namespace, folder: Path) -> None:
    """Fit both contenders, let them answer new questions in turns, and print how they did."""
    model, dtype, store = arguments.model, arguments.dtype, arguments.store or folder / "store.duckdb"
    source = {"benchmark": arguments.benchmark, "data": arguments.data, "languages": ["en"], "dtype": dtype}
    run = depthcal.measure(model, **source, limit=arguments.fit, states="all", device="cpu", store=store)
    calibrator = run.calibrator(arguments.method, max_layer=arguments.max_layer)
    calibrator.save(folder / "calibrator.json")
    # The run's last layer stands for the harness on the fitting questions. That they agree is checked below.
    fitting = run.data.option_logprobs[:, -1]
    temperature = fit_temperature(fitting, run.data.gold)
    wider = Request(model=model, **source, limit=len(fitting) + arguments.questions)
    planned = plan.make(wider, Store(store))
    tasks, known = planned.missing, plan.make(wider, Store(folder / "empty.duckdb")).missing
    known = [task for task in known if task.question.id in run.data.item][: max(BATCH_SIZES)]

    ours, peer = Contender(), Contender()
    depthcal_on = partial(ours.call, ask_calibrator, folder / "calibrator.json", model)
    harness_on = partial(peer.call, ask_harness, str(locating.fetch(locating.locate(model))), dtype)
    warm_up = [prompts.of_task(task, planned.spec) for task in known]
    depthcal_on([task.question for task in known[:2]])
    expected = fitting[[list(run.data.item).index(task.question.id) for task in known[:2]]]
    gap = np.abs(log_softmax(harness_on(warm_up[:2], 1)[1], axis=1) - expected).max()
    assert gap < (2e-3 if dtype == "float32" else 1), f"The harness differs from the run by {gap}."
    batch = min(BATCH_SIZES, key=lambda size: harness_on(warm_up, size)[0])
    peer.close()
    peer = Contender()  # anew, so that its memory is that of the chosen batch size
    harness_on = partial(peer.call, *harness_on.args)
    harness_on(warm_up[:2], batch)

    turns = []
    for rows in np.array_split(np.arange(len(tasks)), TURNS):
        asked = [tasks[row] for row in rows]
        mine = depthcal_on([task.question for task in asked])
        turns.append((*mine, *harness_on([prompts.of_task(task, planned.spec) for task in asked], batch)))
    ours.close()
    peer.close()
    our_seconds, outcomes, their_seconds, scores = zip(*turns, strict=True)
    print(f"{model} in {dtype} on {torch.get_num_threads()} threads, on {len(tasks)} new questions")
    print(f"Method: {calibrator.method}, up to layer {calibrator.max_layer or run.layers} of {run.layers}")
    speeds = np.divide(their_seconds, our_seconds).tolist()
    print(f"Speed: {spread(speeds)} times that of the harness at batch size {batch}")
    print(f"Peak memory: {ours.peak / 1e9:.2f} GB, against {peer.peak / 1e9:.2f} GB")
    gold = np.array([task.question.gold for task in tasks])
    report_losses(np.concatenate(outcomes), softmax(np.concatenate(scores) / temperature, axis=1), gold)


def main() -> None:
    """Run the race that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=LARGE)
    parser.add_argument("--benchmark", default="mmmlu")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--fit", type=int, default=1200, help="How many questions are fitted on.")
    parser.add_argument("--questions", type=int, default=150, help="How many others are timed and scored.")
    parser.add_argument("--max-layer", default="auto")
    parser.add_argument("--method", help="Default: the recommended one.")
    parser.add_argument("--store", type=Path, help="Keeps the fitting questions' measurements for next time.")
    with tempfile.TemporaryDirectory() as folder:
        race(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
