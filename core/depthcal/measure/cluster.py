"""Spread a run over Ray actors, one model each. Only the driver writes to the store."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from depthcal.datasets.selection import Task
from depthcal.errors import DepthcalError, InputError
from depthcal.measure.models import ModelSource
from depthcal.measure.workers import Batch, LocalWorker
from depthcal.records import RunSpec

RESTARTS = 3  # of a worker that dies; what it was doing is done again


class _Actor:
    def __init__(self, source: ModelSource, spec: RunSpec, loading: dict[str, Any]) -> None:
        self._arguments = source, spec, loading
        self._worker: LocalWorker | None = None

    def _loaded(self) -> LocalWorker:
        """Loaded in a call and not in the constructor, so that its errors reach the user whole."""
        source, spec, loading = self._arguments
        self._worker = self._worker or LocalWorker(source, spec, **loading)
        return self._worker

    def facts(self) -> dict[str, Any]:
        return self._loaded().facts()

    def work(self, tasks: Sequence[Task], settings: dict[str, Any]) -> Batch:
        return [pair for batch in self._loaded().work([tasks], **settings) for pair in batch]


class Cluster:
    def __init__(self, ray: Any, count: int | None, *arguments: Any) -> None:
        self._ray = ray
        resources = ray.cluster_resources()
        gpus, cpus = int(resources.get("GPU", 0)), int(resources.get("CPU", 1))
        count = count or gpus or max(2, len(ray.nodes()))
        if gpus and count > gpus:
            raise InputError(f"The cluster has {gpus} GPU(s), so --workers can be {gpus} at most.")
        share = {"num_gpus": gpus // count} if gpus else {"num_cpus": cpus // count or cpus / count}
        remote = ray.remote(max_restarts=RESTARTS, max_task_retries=RESTARTS, **share)(_Actor)
        self.actors = [remote.remote(*arguments) for _ in range(count)]
        self.window = 512 if gpus else 64  # the most that a killed worker or driver loses

    def _get(self, reference: Any) -> Any:
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), DepthcalError):
                raise cause from None
            raise DepthcalError(
                f"A Ray worker failed ({str(error).strip().splitlines()[-1][:300]}). What was "
                "measured is saved; run the same command again to resume."
            ) from error

    def facts(self) -> dict[str, Any]:
        return self._get([actor.facts.remote() for actor in self.actors])[0]

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        settings = {"keep_states": keep_states, "samples": samples}
        waiting = iter(windows)
        free = deque(self.actors * 2)  # each has its next window queued while the driver writes
        running: dict[Any, Any] = {}
        while True:
            while free and (tasks := next(waiting, None)):
                actor = free.popleft()
                running[actor.work.remote(tasks, settings)] = actor
            if not running:
                return
            [done], _ = self._ray.wait(list(running))
            free.append(running.pop(done))
            yield self._get(done)


@contextmanager
def connect(
    address: str, count: int | None, source: ModelSource, spec: RunSpec, **loading: Any
) -> Iterator[Cluster]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    local: dict[str, Any] = {}
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps Ray on loopback, on any system
        local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray needs Ray. Install it with `pip install ray`.") from error
    try:
        # Ray's API server asks the clouds' metadata addresses where it runs, even with the dashboard and
        # usage statistics off, and no setting stops that. Actors do not need it, so it is not started.
        with patch("ray._private.services.start_api_server", return_value=(None, None)):
            ray.init(address, log_to_driver=False, logging_level="ERROR", **local)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address}. Check `ray status`, or use --ray local."
        ) from error
    try:
        yield Cluster(ray, count, source, spec, loading)
    finally:
        ray.shutdown()
