"""Notice that another model has taken a served model's name, by asking some cached questions again."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.special import softmax

from depthcal.ingest.measuring.plan import Plan, make
from depthcal.ingest.measuring.request import Request
from depthcal.models.endpoint import Endpoint
from depthcal.models.sources import Served
from depthcal.records.errors import DepthcalError
from depthcal.records.listeners import Listener
from depthcal.records.measurements import Choices, ShortAnswers
from depthcal.records.questions import Task
from depthcal.records.results import Generated, Result, Scored
from depthcal.store import Store, reading
from depthcal.store.snapshot import Snapshot

QUESTIONS = 8  # that are asked again
CLEAR_CHANGE = 0.1  # in probability
_RETRIES = 2  # few, since the cached run can be used without the check


def _answer_distance(old: Generated, new: Generated) -> float:
    """Return how far a token's probability has moved at least, up to where two answers part.

    So two answers that were nearly tied can trade places, and still be close.
    """
    before, after = np.exp(old.token_logprobs[-1]), np.exp(new.token_logprobs[-1])
    if np.isnan(before).any() or np.isnan(after).any():
        return float(old.answer != new.answer)
    moved = 0.0
    for old_token, new_token, p, q in zip(old.answer_tokens, new.answer_tokens, before, after, strict=False):
        moved = max(moved, abs(p - q))
        if old_token != new_token:
            return max(moved, p + q - 1)
    return moved


def _distance(old: Result, new: Result) -> float:
    """Return how far two results for one question lie apart, from 0 to 1."""
    if isinstance(old, Scored) and isinstance(new, Scored):
        before, after = (softmax(result.readings["normed"].logprobs[-1]) for result in (old, new))
        return float(np.abs(before - after).sum() / 2)
    if isinstance(old, Generated) and isinstance(new, Generated):
        return _answer_distance(old, new)
    return float(type(old) is not type(new))


def _least_sure(snapshot: Snapshot) -> list[tuple[Task, Result]]:
    """Return a run's least confident items that have their text. Models agree on the easy questions."""
    measured = reading.measurements(snapshot, "normed")
    if isinstance(measured, Choices):
        sureness = softmax(measured.logprobs[:, -1], axis=1).max(axis=1)
    else:
        assert isinstance(measured, ShortAnswers)
        sureness = measured.logprob[:, -1]
    rows, shots = np.argsort(sureness, kind="stable")[:QUESTIONS], reading.examples(snapshot)
    items = [reading.item(snapshot, measured.language[row], measured.item[row]) for row in rows]
    return [
        (Task(item.question, shots.get((item.question.language, item.question.subject), ())), item.result)
        for item in items
        if item.result and item.question.text
    ]


def _ask(backend: Endpoint, tasks: Sequence[Task]) -> list[Result]:
    batches = backend.work([tasks], keep_states=False, samples=0)
    results = {task: result for batch in batches for task, result in batch}
    return [results[task] for task in tasks]


def _has_changed(backend: Endpoint, snapshot: Snapshot) -> bool:
    """Return whether the server's answers differ from a run's by clearly more than from each other."""
    if not (sample := _least_sure(snapshot)):
        raise DepthcalError("The run holds no questions' text.")
    tasks, cached = zip(*sample, strict=True)
    fresh = _ask(backend, tasks)
    moved = np.array(list(map(_distance, cached, fresh)))
    if moved.mean() <= CLEAR_CHANGE or (moved > CLEAR_CHANGE).sum() < min(2, len(tasks)):
        return False
    noise = np.mean(list(map(_distance, fresh, _ask(backend, tasks))))
    return bool(moved.mean() > CLEAR_CHANGE + 2 * noise)


def _runs_relied_on(plan: Plan) -> list[str]:
    """Return the runs whose measurements the plan's run holds or would take over."""
    lenders = sorted({item.run for item in plan.borrowed.values() if not item.skipped} - {plan.info.run})
    return [plan.info.run, *lenders] if plan.info.items else lenders


def _is_outdated(plan: Plan, request: Request, store: Store) -> bool:
    """Return whether the plan relies on another model's measurements. If that cannot be told, it says so."""
    assert isinstance(plan.source, Served)
    try:
        backend = Endpoint(plan.source, plan.spec, request.device_options, Listener(), _RETRIES)
        with closing(backend.server) as server:
            server.check_reachable()
            return any(_has_changed(backend, Snapshot(store, run)) for run in _runs_relied_on(plan))
    except DepthcalError as error:
        plan.notices.append(
            f"The cached measurements are used, without a check that {plan.info.model} is still the same "
            f"model. {error.message}"
        )
        return False


def current_plan(request: Request, store: Store) -> Plan:
    """Plan a request. With a server, take the run of the model that it serves now, or start a new one."""
    first = make(request, store)
    if not isinstance(first.source, Served):
        return first
    specs = [info.spec for info in store.runs() if info.spec]  # the last used first
    known = dict.fromkeys(spec.swap for spec in specs if replace(spec, swap=None).measures_like(first.spec))
    outdated: dict[int, str] = {}
    for swap in known:
        plan = make(request, store, swap) if swap else first
        if relied_on := _runs_relied_on(plan):
            if not _is_outdated(plan, request, store):
                return plan
            outdated[swap or 0] = relied_on[0]
    if not outdated:
        return first
    plan = make(request, store, next(swap for swap in count() if swap not in outdated) or None)
    plan.notices.append(
        f"The server answers clearly differently than in run {next(iter(outdated.values()))}, so another "
        f"model seems to have the name {plan.info.model} now. A new run is started, and the old one stays."
    )
    return plan
