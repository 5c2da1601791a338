"""Feed a worker what a plan lacks, and write the results to the store."""

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from depthcal import datasets
from depthcal.datasets.selection import Task, select
from depthcal.errors import InputError
from depthcal.measure import cluster, repeats, saving
from depthcal.measure.plan import Plan, Request, make
from depthcal.measure.workers import Batch, LocalWorker, Worker, require_engine
from depthcal.records import Listener, RunInfo, Skipped
from depthcal.store import Store, rows
from depthcal.store.states import BYTES_PER_VALUE

STATES_BUDGET_GB = 8.0  # per run, under --states auto; DEPTHCAL_STATES_GB overrides it
WRITE_EVERY = 2.0  # seconds; the most that a kill costs, beside the batch under way
_SKIP_ADVICE = {
    "too long": "are longer than the model's context",
    "not finite": "gave NaN or infinity (try --dtype float32)",
}


@dataclass(slots=True, kw_only=True)
class Report:
    run: str
    computed: int = 0
    cached: int = 0
    skipped: int = 0
    tokens: int = 0
    seconds: float = 0.0


def _states_fit(needed: int, store: Store, run: str, listener: Listener) -> bool:
    try:
        budget = float(os.environ.get("DEPTHCAL_STATES_GB", STATES_BUDGET_GB)) * 1e9
    except ValueError as error:
        raise InputError("DEPTHCAL_STATES_GB must be a number of gigabytes, such as 20.") from error
    room = min(budget - store.states(run).bytes_used(), shutil.disk_usage(store.nearest_folder).free / 2)
    if needed > room:
        listener.notice(
            f"Hidden states are not kept: they would take {needed / 1e9:.1f} GB, and the budget "
            f"leaves {max(room, 0) / 1e9:.1f} GB. Add --states all to keep them."
        )
    return needed <= room


def _windows(tasks: list[Task], size: int) -> Iterator[list[Task]]:
    for _, group in groupby(tasks, key=lambda task: task.question.language):
        same = list(group)
        yield from (same[start : start + size] for start in range(0, len(same), size))


def _worker(request: Request, plan: Plan) -> AbstractContextManager[Worker]:
    loading: dict[str, Any] = {"device": request.device, "trust_remote_code": request.trust_remote_code}
    if request.ray:
        return cluster.connect(request.ray, request.workers, plan.source, plan.spec, **loading)
    return nullcontext(LocalWorker(plan.source, plan.spec, **loading))


def feed(worker: Worker, request: Request, plan: Plan, store: Store, listener: Listener) -> Report:
    """Measure a plan's missing tasks on a loaded worker."""
    facts = worker.facts()
    started = written = time.monotonic()
    spec, total = plan.spec, len(plan.missing)
    info = RunInfo(
        run=spec.key,
        model=plan.source.name,
        benchmark=spec.benchmark,
        layers=facts.pop("layers"),
        spec=spec.settings(),
        details=facts | ({"rule": plan.benchmark.rule} if spec.max_new_tokens else {}),
    )
    keep_states = request.states != "none" and not info.short_answer
    if keep_states and request.states == "auto":
        keep_states = _states_fit(
            total * info.layers * facts["width"] * BYTES_PER_VALUE, store, info.run, listener
        )
    report = Report(run=info.run)
    reasons: Counter[str] = Counter()
    waiting: Batch = []
    listener.progress(0, total)
    try:
        for batch in worker.work(
            _windows(plan.missing, worker.window), keep_states=keep_states, samples=request.samples
        ):
            waiting += batch
            for _, result in batch:
                if isinstance(result, Skipped):
                    reasons[result.reason] += 1
                else:
                    report.computed += 1
                    report.tokens += result.tokens
            if time.monotonic() - written > WRITE_EVERY:
                done, waiting = waiting, []
                saving.save(store, info, plan, done)
                written = time.monotonic()
            listener.progress(report.computed + reasons.total(), total, report.tokens)
    finally:  # also on Ctrl-C
        if waiting:
            saving.save(store, info, plan, waiting)
    report.skipped, report.seconds = reasons.total(), time.monotonic() - started
    for reason, count in reasons.items():
        listener.notice(f"{count} prompt(s) {_SKIP_ADVICE[reason]} and were skipped.")
    return report


def _attach(store: Store, run: str, tasks: list[Task]) -> int:
    texts = [rows.question_row(task.question, task.digest) for task in tasks]
    count = store.attach_text(run, rows.table(texts))
    if count and (shots := saving.shots(tasks)):
        store.save_results(run, shots)
    return count


def attach(store: Store, info: RunInfo, data: Path | None) -> int:
    """Give a run that was shared without its text the text of the user's copy of the benchmark."""
    if info.imported:
        raise InputError(f"The run {info.run} was imported from a table, and has no benchmark to attach.")
    own_file = data is not None and data.is_file() and info.benchmark not in datasets.BENCHMARKS
    benchmark = datasets.open_benchmark(str(data) if own_file else info.benchmark, data)
    offered = [code for code in info.languages if code in benchmark.languages()]
    tasks = select(benchmark, offered, limit=None, shots=info.spec["shots"], seed=info.spec["seed"])
    return _attach(store, info.run, tasks)


def run(request: Request, store: Store, listener: Listener | None = None) -> Report:
    """Measure what the store lacks of a request. With nothing lacking, no model is loaded."""
    listener = listener or Listener()
    require_engine()
    key = repeats.key(request, store)
    if known := repeats.recall(store, key):
        for notice in known["notices"]:
            listener.notice(notice)
        return Report(run=known["run"], cached=known["cached"], skipped=known["skipped"])
    plan = make(request, store)
    for notice in plan.notices:
        listener.notice(notice)
    report = Report(run=plan.spec.key)
    if plan.missing:
        store.check_writable()
        with _worker(request, plan) as worker:
            report = feed(worker, request, plan, store, listener)
    report.cached, report.skipped = len(plan.cached), report.skipped + plan.skipped
    if plan.textless:
        _attach(store, report.run, plan.textless)
    if plan.removed:
        listener.notice(f"{len(plan.removed)} question(s) left the file, and so leave the run.")
    if plan.removed or plan.cached:
        dropped = rows.table([dict(zip(rows.KEY, key, strict=True)) for key in plan.removed])
        store.write(store.find(report.run), dropped=dropped, remember=plan.remember)
    done = report.computed + report.cached
    if done and not any(row["not_finite"] for row in store.tallies(report.run)):  # those are tried again
        repeats.remember(store, key, report.run, cached=done, skipped=report.skipped, notices=plan.notices)
    return report
