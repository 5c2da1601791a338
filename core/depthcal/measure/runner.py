"""Feed the engine what a plan lacks, and write the results to the store."""

from __future__ import annotations

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from depthcal import prompts
from depthcal.datasets.selection import Task
from depthcal.errors import DepthcalError
from depthcal.measure import models
from depthcal.measure.plan import Plan, Request, make
from depthcal.records import Measurement, RunInfo, RunSpec, Skipped
from depthcal.store import Store, rows
from depthcal.store.states import BYTES_PER_VALUE

if TYPE_CHECKING:
    from depthcal.engine.scoring import Engine

STATES_BUDGET_GB = 8.0  # per run, under --states auto; DEPTHCAL_STATES_GB overrides it
_WINDOW = 2048  # prompts tokenized and sorted together, which keeps memory flat
_WRITE_EVERY = 2.0  # seconds; the most that a kill costs, beside the batch under way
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


class Listener:
    """Follows a run. This one stays silent."""

    def notice(self, text: str) -> None: ...

    def progress(self, done: int, total: int, tokens: int) -> None: ...


def load_engine(
    source: models.ModelSource,
    spec: RunSpec,
    *,
    device: str | None = None,
    trust_remote_code: bool = False,
) -> Engine:
    folder = models.fetch(source)
    from depthcal.engine import loading
    from depthcal.engine.scoring import Engine

    model, tokenizer = loading.load(
        str(folder),
        source.name,
        spec.dtype,
        loading.pick_device(device),
        trust_remote_code=trust_remote_code,
    )
    return Engine(model, tokenizer, name=source.name, lens=spec.lens, chat=spec.chat, pack=True)


def _describe(plan: Plan, engine: Engine) -> RunInfo:
    details = {
        "versions": {name: version(name) for name in ("depthcal", "torch", "transformers")},
        "linear_head": engine.linear_head,
        "chat_template": engine.encoder.chat,
        "vocabulary": engine.vocabulary,
        "width": engine.width,
    }
    return RunInfo(
        run=plan.spec.key,
        model=plan.source.name,
        benchmark=plan.spec.benchmark,
        layers=engine.layers,
        spec=plan.spec.settings(),
        details=details,
    )


def _keeps_states(request: Request, plan: Plan, engine: Engine, store: Store, listener: Listener) -> bool:
    if request.states != "auto":
        return request.states == "all"
    needed = len(plan.missing) * engine.layers * engine.width * BYTES_PER_VALUE
    budget = float(os.environ.get("DEPTHCAL_STATES_GB", STATES_BUDGET_GB)) * 1e9
    disk = next(folder for folder in store.path.parents if folder.exists())
    room = min(budget - store.states(plan.spec.key).bytes_used(), shutil.disk_usage(disk).free / 2)
    if needed > room:
        listener.notice(
            f"Hidden states are not kept: they would take {needed / 1e9:.1f} GB, and the budget "
            f"leaves {max(room, 0) / 1e9:.1f} GB. Add --states all to keep them."
        )
    return needed <= room


def _windows(tasks: list[Task]) -> Iterator[list[Task]]:
    for _, group in groupby(tasks, key=lambda task: task.question.language):
        same = list(group)
        for start in range(0, len(same), _WINDOW):
            yield same[start : start + _WINDOW]


def _save(store: Store, info: RunInfo, plan: Plan, done: list[tuple[Task, Any]]) -> None:
    measured = [(task, result) for task, result in done if isinstance(result, Measurement)]
    items = [
        rows.question_row(task.question, task.digest) | rows.measurement_row(result)
        for task, result in measured
    ]
    if states := [result.states for _, result in measured if result.states is not None]:
        try:
            name = store.states(info.run).write(np.stack(states))
        except OSError as error:
            raise DepthcalError(
                f"Could not save hidden states beside {store.path} ({error.strerror}). What was "
                "stored is safe. Free some disk space, or run again with --states none."
            ) from error
        for index, item in enumerate(items):
            item |= {"state_file": name, "state_row": index}
    skipped = [
        rows.question_row(task.question, task.digest) | {"reason": result.reason}
        for task, result in done
        if isinstance(result, Skipped)
    ]
    store.write(
        info,
        items=rows.table(items),
        skipped=rows.table(skipped, rows.SKIPPED),
        remember=plan.remember,
    )


def _compute(request: Request, plan: Plan, store: Store, report: Report, listener: Listener) -> None:
    spec = plan.spec
    engine = load_engine(
        plan.source, spec, device=request.device, trust_remote_code=request.trust_remote_code
    )
    started = written = time.monotonic()
    info = _describe(plan, engine)
    keep_states = _keeps_states(request, plan, engine, store, listener)
    reasons: Counter[str] = Counter()
    waiting: list[tuple[Task, Measurement | Skipped]] = []
    listener.progress(0, len(plan.missing), 0)
    try:
        for window in _windows(plan.missing):
            asked = [
                prompts.build(task.question, task.shots, system=spec.system, template=spec.template)
                for task in window
            ]
            for batch in engine.measure(asked, keep_states=keep_states):
                for index, result in batch:
                    waiting.append((window[index], result))
                    if isinstance(result, Skipped):
                        reasons[result.reason] += 1
                    else:
                        report.computed += 1
                        report.tokens += result.tokens
                if time.monotonic() - written > _WRITE_EVERY:
                    done, waiting = waiting, []
                    _save(store, info, plan, done)
                    written = time.monotonic()
                listener.progress(report.computed + reasons.total(), len(plan.missing), report.tokens)
    finally:  # also on Ctrl-C
        if waiting:
            _save(store, info, plan, waiting)
    report.skipped += reasons.total()
    report.seconds = time.monotonic() - started
    for reason, count in reasons.items():
        listener.notice(f"{count} prompt(s) {_SKIP_ADVICE[reason]} and were skipped.")


def run(request: Request, store: Store, listener: Listener | None = None) -> Report:
    """Measure what the store lacks of a request. With nothing lacking, no model is loaded."""
    listener = listener or Listener()
    plan = make(request, store)
    for notice in plan.notices:
        listener.notice(notice)
    report = Report(run=plan.spec.key, cached=len(plan.cached), skipped=plan.skipped)
    if plan.missing:
        _compute(request, plan, store, report, listener)
    if plan.textless:
        texts = [rows.question_row(task.question, task.digest) for task in plan.textless]
        store.attach_text(report.run, rows.table(texts))
    if plan.removed:
        listener.notice(f"{len(plan.removed)} question(s) left the file, and so leave the run.")
    dropped = rows.table([dict(zip(rows.KEY, key, strict=True)) for key in plan.removed])
    store.write(store.find(report.run), dropped=dropped, remember=plan.remember)
    return report
