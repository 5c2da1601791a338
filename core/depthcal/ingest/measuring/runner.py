"""Feed a backend what a plan lacks, and write the results to the store."""

import os
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from depthcal.ingest.measuring import swaps
from depthcal.ingest.measuring.plan import Plan
from depthcal.ingest.measuring.request import Request
from depthcal.ingest.measuring.skips import Skips
from depthcal.models import backends
from depthcal.models.base import Backend
from depthcal.questions import grading
from depthcal.records.errors import InputError, setting
from depthcal.records.listeners import Listener
from depthcal.records.questions import Task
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
    request: Request, plan: Plan, model_info: ModelInfo, store: Store, listener: Listener
) -> bool:
    if request.states == "none" or not plan.spec.reads_one_state:
        return False
    keeps = request.states == "all" or _states_fit(plan, model_info, store, listener)
    if keeps and not model_info.heads and plan.spec.lens is None:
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


def feed(backend: Backend, request: Request, plan: Plan, store: Store, listener: Listener) -> Report:
    """Measure a plan's missing tasks on a loaded backend."""
    model_info = backend.model_info()
    for warning in model_info.warnings:
        listener.notice(warning)
    model_info = replace(model_info, local_copy=request.data is not None, warnings=())
    started = time.monotonic()
    plan.info = replace(
        plan.info, layer_numbers=tuple(range(1, model_info.layers + 1)), model_info=model_info
    )
    listener.notice(_machine_notice(plan, model_info))
    keep_states = _keeps_states(request, plan, model_info, store, listener)
    report, total = Report(run=plan.info.run, device=model_info.device or None), len(plan.missing)
    # A served run is not begun until one reply can be read. Till then its skipped prompts wait.
    is_begun = not plan.info.served or bool(plan.cached or plan.info.items)
    skips, unsaved = Skips(), list[Outcome]()
    listener.progress(0, total)
    with closing(_Writer(plan, store, listener)) as writer:  # also on Ctrl-C
        windows = backends.windows(plan.missing, backend.window)
        for batch in backend.work(windows, keep_states=keep_states, samples=request.samples):
            for task, result in batch:
                unsaved.append(_outcome(plan, task, result))
                if isinstance(result, Skipped):
                    skips.add(task, result)
                else:
                    is_begun = True
                    report.computed += 1
                    report.tokens += result.tokens
            if is_begun:
                writer.add(unsaved)
                unsaved = []
            elif skips.model_keeps_thinking:
                break
            listener.progress(report.computed + len(skips), total, report.tokens)
    if not is_begun:
        raise skips.nothing_measured()
    report.skipped, report.seconds = len(skips), time.monotonic() - started
    for notice in skips.notices():
        listener.notice(notice)
    return report


def _fulfil(request: Request, store: Store, listener: Listener) -> Report:
    plan = swaps.current_plan(request, store)
    listener.filling(plan.info.run)
    for notice in plan.notices:
        listener.notice(notice)
    report = Report(run=plan.info.run)
    if plan.missing:
        store.check_writable()
        with backends.connect(plan.source, plan.spec, request.device_options, listener) as backend:
            report = feed(backend, request, plan, store, listener)
    elif plan.info.layers:  # a shard can be empty
        _update_list(plan, store, listener)
    report.cached, report.skipped = plan.cached, report.skipped + plan.skipped
    return report


def run(request: Request, store: Store, listener: Listener | None = None) -> Report:
    """Measure what the store lacks of a request. With nothing lacking, no model is loaded."""
    report = _fulfil(request, store, listener or Listener())
    info = next((info for info in store.runs() if info.run == report.run), None)  # a shard can be empty
    if info and info.spec and not info.served:
        report.device, report.dtype = report.device or info.model_info.device or None, info.spec.dtype
    if info and request.name is not None and request.name.strip() != info.name:
        store.rename(info.run, request.name)
    return report
