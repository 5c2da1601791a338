"""Feed a backend what a plan lacks, and write the results to the store."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

from depthcal.ingest.measuring import swaps
from depthcal.ingest.measuring.plan import Plan
from depthcal.ingest.measuring.request import Request
from depthcal.ingest.measuring.skips import Skips
from depthcal.models import backends
from depthcal.models.base import Backend, Batch
from depthcal.questions import grading
from depthcal.records.errors import InputError, setting
from depthcal.records.listeners import Listener
from depthcal.records.questions import ItemKey, Task
from depthcal.records.results import Generated, Result, Skipped
from depthcal.records.runs import ModelInfo
from depthcal.store import Store, side_files, writing
from depthcal.store.writing import Outcome

STATES_BUDGET_GB = 8.0  # per run, where states are kept automatically; DEPTHCAL_STATES_GB overrides it
WRITE_EVERY = 2.0  # seconds; the most that a kill costs, beside the batch under way
_MOST_WAITING = 2048  # results; with an 8B model's states they take 0.6 GB


@dataclass(slots=True, kw_only=True)
class Report:
    """What one request did."""

    run: str
    computed: int = 0
    cached: int = 0
    skipped: int = 0
    tokens: int = 0
    seconds: float = 0.0
    device: str | None = None  # None for a served model, and where it was not recorded
    dtype: str | None = None


def _states_fit(plan: Plan, model_info: ModelInfo, store: Store, listener: Listener) -> bool:
    try:
        budget = float(os.environ.get("DEPTHCAL_STATES_GB", STATES_BUDGET_GB)) * 1e9
    except ValueError as error:
        raise InputError("DEPTHCAL_STATES_GB must be a number of gigabytes, such as 20.") from error
    needed = sum(side_files.bytes_per_item(model_info, len(task.question.options)) for task in plan.missing)
    unspent = budget - store.side_folder(plan.info.run).bytes_used()
    room = min(unspent, shutil.disk_usage(store.nearest_folder).free / 2)
    if needed > room:
        listener.notice(
            f"Hidden states and attention are not kept: they would take {needed / 1e9:.1f} GB, and the "
            f"budget leaves {max(room, 0) / 1e9:.1f} GB. Add {setting('states', 'all')} to keep them."
        )
    return needed <= room


def _keeps_states(
    request: Request, plans: Sequence[Plan], model_info: ModelInfo, store: Store, listener: Listener
) -> bool:
    spec = plans[0].spec
    if request.states == "none" or not spec.reads_one_state:
        return False
    keeps = request.states == "all" or all(_states_fit(plan, model_info, store, listener) for plan in plans)
    if keeps and not model_info.heads and spec.lens is None:
        listener.notice(
            "Attention is not recorded: this model has none, or what was recorded on loading differed from "
            "its own weights. The attention lens and `attention-heads` will say so."
        )
    return keeps


def _machine_notice(plan: Plan, model_info: ModelInfo) -> str:
    if plan.spec.endpoint:
        return f"Measuring {plan.info.model} through {plan.spec.endpoint}."
    said = f"Measuring {plan.info.model} on {model_info.device} in {plan.spec.dtype}."
    if dropped := [name for name, passed in model_info.shortcuts.items() if not passed]:
        said += (
            " These shortcuts do not give the plain pass's result here, and are dropped: "
            f"{', '.join(dropped)}."
        )
    return said


def _outcome(plan: Plan, task: Task, result: Result) -> Outcome:
    if not isinstance(result, Generated):
        return Outcome(task, result)
    return Outcome(
        task, result, grading.mark(task.question, result, lists_options=plan.benchmark.lists_options)
    )


def _update_list(plan: Plan, store: Store, listener: Listener) -> None:
    store.put_metadata(plan.metadata)
    writing.update_list(store, plan.info, listed=plan.relisted, borrowed=plan.borrowed, dropped=plan.dropped)
    if plan.dropped:
        listener.notice(
            f"{len(plan.dropped)} question(s) were edited or removed. Their old versions leave the run, and "
            "stay cached."
        )


class _Writer:
    """Saves results in a thread of its own, while the backend computes the next ones."""

    def __init__(self, plan: Plan, store: Store, listener: Listener) -> None:
        self._plan, self._store, self._listener = plan, store, listener
        self._thread = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None
        self._waiting: list[Outcome] = []
        self._written = time.monotonic()

    def add(self, outcomes: list[Outcome]) -> None:
        self._waiting += outcomes
        is_due = time.monotonic() - self._written > WRITE_EVERY or len(self._waiting) >= _MOST_WAITING
        if is_due and self._waiting:
            self._save()

    def _save(self) -> None:
        """Save the pending results. A run that fails before its first result leaves the store untouched."""
        done, self._waiting = self._waiting, []
        if self._saving:
            self._saving.result()
        else:
            if self._plan.info.stamp:  # the plan counts on what the run held then
                writing.require_run(self._store, self._plan.info)
            _update_list(self._plan, self._store, self._listener)
        self._saving = self._thread.submit(writing.save, self._store, self._plan.info, done)
        self._written = time.monotonic()

    def close(self) -> None:
        """Save what is left, and raise what any saving has raised."""
        with self._thread:
            if self._waiting:
                self._save()
            if self._saving:
                self._saving.result()


def _merged(plans: Sequence[Plan]) -> list[Task]:
    """Return each task that any plan lacks once, with the budgets of those plans, sorted by language."""
    tasks: dict[ItemKey, Task] = {}
    for plan in plans:
        for task in plan.missing:
            known = tasks.get(task.key, task)
            budgets = (*known.budgets, plan.info.think)
            tasks[task.key] = replace(task, budgets=budgets, thought=task.thought or known.thought)
    order = list(dict.fromkeys(language for language, _, _ in tasks))
    return sorted(tasks.values(), key=lambda task: order.index(task.question.language))


class _Filling:
    """One run while its results arrive."""

    def __init__(self, plan: Plan, model_info: ModelInfo, store: Store, listener: Listener) -> None:
        layer_numbers = tuple(range(1, model_info.layers + 1))
        plan.info = replace(plan.info, layer_numbers=layer_numbers, model_info=model_info)
        self._plan, self.writer = plan, _Writer(plan, store, listener)
        self.report, self.skips = Report(run=plan.info.run, device=model_info.device or None), Skips()
        # A served run is not begun until one reply can be read. Till then its skipped prompts wait.
        self.is_begun = not plan.info.served or bool(plan.cached or plan.info.items)
        self._unsaved: list[Outcome] = []

    def add(self, batch: Batch) -> None:
        """Count and save those results of a batch that are of this run's budget."""
        for task, result in batch:
            if task.budgets != (self._plan.info.think,):
                continue
            self._unsaved.append(_outcome(self._plan, task, result))
            if isinstance(result, Skipped):
                self.skips.add(task, result)
            else:
                self.is_begun = True
                self.report.computed += 1
                self.report.tokens += result.tokens
        if self.is_begun:
            self.writer.add(self._unsaved)
            self._unsaved = []


def feed(
    backend: Backend, request: Request, plans: Sequence[Plan], store: Store, listener: Listener
) -> list[Report]:
    """Measure the missing tasks of plans that differ only in their budget of thought, on a loaded backend."""
    model_info = backend.model_info()
    for warning in model_info.warnings:
        listener.notice(warning)
    model_info = replace(model_info, local_copy=request.data is not None, warnings=())
    started = time.monotonic()
    fillings = [_Filling(plan, model_info, store, listener) for plan in plans]
    listener.notice(_machine_notice(plans[0], model_info))
    keep_states = _keeps_states(request, plans, model_info, store, listener)
    done, total = 0, sum(len(plan.missing) for plan in plans)
    listener.progress(0, total)
    with ExitStack() as writers:
        for filling in fillings:
            writers.callback(filling.writer.close)  # also on Ctrl-C
        windows = backends.windows(_merged(plans), backend.window)
        for batch in backend.work(windows, keep_states=keep_states, samples=request.samples):
            for filling in fillings:
                filling.add(batch)
            if any(filling.skips.model_keeps_thinking and not filling.is_begun for filling in fillings):
                break
            done += len(batch)
            listener.progress(done, total, sum(filling.report.tokens for filling in fillings))
    for filling in fillings:
        if not filling.is_begun:
            raise filling.skips.nothing_measured()
        filling.report.skipped, filling.report.seconds = len(filling.skips), time.monotonic() - started
        for notice in filling.skips.notices():
            listener.notice(notice)
    return [filling.report for filling in fillings]


def _measure(request: Request, plans: Sequence[Plan], store: Store, listener: Listener) -> dict[str, Report]:
    """Measure what the plans lack, and return the reports by run. A local model thinks once for all."""
    together: dict[object, list[Plan]] = defaultdict(list)
    for plan in sorted(plans, key=lambda plan: plan.info.think):
        if plan.missing:
            together[plan.spec if plan.info.served else plan.spec.dtype].append(plan)
        elif plan.info.layers:  # a shard can be empty
            _update_list(plan, store, listener)
    reports: list[Report] = []
    for group in together.values():
        store.check_writable()
        with backends.connect(group[-1].source, group[-1].spec, request.device_options, listener) as backend:
            reports += feed(backend, request, group, store, listener)
        del backend  # frees this model before the next is loaded
    return {report.run: report for report in reports}


def _completed(report: Report, plan: Plan, name: str | None, store: Store) -> Report:
    """Name a run, and add to its report what the store had already."""
    report.cached, report.skipped = plan.cached, report.skipped + plan.skipped
    info = next((info for info in store.runs() if info.run == report.run), None)  # a shard can be empty
    if info and info.spec and not info.served:
        report.device, report.dtype = report.device or info.model_info.device or None, info.spec.dtype
    if info and name is not None and name.strip() != info.name:
        store.rename(info.run, name)
    return report


def run_budgets(request: Request, store: Store, listener: Listener | None = None) -> list[Report]:
    """Measure what the store lacks of a request, as a run for each of its budgets of thought.

    With nothing lacking, no model is loaded.
    """
    listener, requests = listener or Listener(), request.for_each_budget()
    plans = [swaps.current_plan(each, store) for each in requests]
    listener.filling(plans[-1].info.run)
    for notice in dict.fromkeys(notice for plan in plans for notice in plan.notices):
        listener.notice(notice)
    measured = _measure(request, plans, store, listener)
    for plan in plans if len(plans) > 1 else ():  # they are then listed in order, and the last is the default
        store.touch(plan.info.run)
    return [
        _completed(measured.get(plan.info.run, Report(run=plan.info.run)), plan, each.name, store)
        for plan, each in zip(plans, requests, strict=True)
    ]


def run(request: Request, store: Store, listener: Listener | None = None) -> Report:
    """Measure a request as `run_budgets` does, and return the report of its last budget."""
    return run_budgets(request, store, listener)[-1]
