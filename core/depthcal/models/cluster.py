"""Spread a run over Ray actors, one model each. Only the driver writes to the store."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from unittest.mock import patch

from depthcal.models import local
from depthcal.models.base import Batch, DeviceOptions
from depthcal.models.sources import Source
from depthcal.records.errors import DepthcalError, InputError, needs_extra, setting
from depthcal.records.questions import Task
from depthcal.records.runs import Dtype, ModelInfo, RunSpec

RESTARTS = 3  # how often a dead worker is restarted; its unfinished work is repeated


class _Actor:
    """One Ray worker, with its own copy of the model."""

    def __init__(self, source: Source, spec: RunSpec, machine: DeviceOptions) -> None:
        self._arguments = source, spec, machine

    @cached_property
    def _backend(self) -> local.LocalBackend:
        """The model. It loads on first use, since a constructor's errors do not reach the user intact."""
        return local.LocalBackend(*self._arguments)

    def model_info(self) -> ModelInfo:
        return self._backend.model_info()

    def work(self, tasks: Sequence[Task], keep_states: bool, samples: int) -> Batch:
        batches = self._backend.work([tasks], keep_states=keep_states, samples=samples)
        return [pair for batch in batches for pair in batch]


def _get(ray: Any, reference: Any) -> Any:
    """Wait for a remote result, and turn a worker's failure into a DepthcalError."""
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), DepthcalError):
            raise cause from None
        raise DepthcalError(
            f"A Ray worker failed ({str(error).strip().splitlines()[-1][:300]}). What was "
            "measured is saved; run the same command again to resume."
        ) from error


class Cluster:
    """A `Backend` of Ray actors, each with its own copy of the model."""

    def __init__(self, ray: Any, source: Source, spec: RunSpec, machine: DeviceOptions) -> None:
        self._ray = ray
        resources = ray.cluster_resources()
        gpus, cpus = int(resources.get("GPU", 0)), int(resources.get("CPU", 1))
        count = machine.workers or gpus or max(2, len(ray.nodes()))
        if gpus and count > gpus:
            raise InputError(f"The cluster has {gpus} GPU(s), so {setting('workers')} can be {gpus} at most.")
        per_actor = {"num_gpus": gpus // count} if gpus else {"num_cpus": cpus // count or cpus / count}
        remote = ray.remote(max_restarts=RESTARTS, max_task_retries=RESTARTS, **per_actor)(_Actor)
        self.actors = [remote.remote(source, spec, machine) for _ in range(count)]
        self.window = 512 if gpus else 64  # the most tasks that a killed worker or driver loses

    def model_info(self) -> ModelInfo:
        """Load the model on every actor, and return its dimensions and capabilities."""
        return _get(self._ray, [actor.model_info.remote() for actor in self.actors])[0]

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Give each free actor a window of tasks, and yield the results as they arrive."""
        waiting = iter(windows)
        free = deque(self.actors * 2)  # each has its next window queued while the driver writes
        running: dict[Any, Any] = {}
        while True:
            while free and (tasks := next(waiting, None)):
                actor = free.popleft()
                running[actor.work.remote(tasks, keep_states, samples)] = actor
            if not running:
                return
            [done], _ = self._ray.wait(list(running))
            free.append(running.pop(done))
            yield _get(self._ray, done)


@contextmanager
def _ray_session(address: str | None) -> Iterator[Any]:
    """Join a Ray cluster, or start a local one."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    settings: dict[str, Any] = {}
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps Ray on loopback, on any system
        settings = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    with needs_extra("ray", setting("ray")):
        import ray
    try:
        # Ray's API server asks the clouds' metadata addresses where it runs, even with the dashboard and
        # usage statistics off, and no setting stops that. Actors do not need it, so it is not started.
        with patch("ray._private.services.start_api_server", return_value=(None, None)):
            ray.init(address, log_to_driver=False, logging_level="ERROR", **settings)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address}. Check `ray status`, or use {setting('ray', 'local')}."
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()


@contextmanager
def connect(source: Source, spec: RunSpec, machine: DeviceOptions) -> Iterator[Cluster]:
    """Start actors on the cluster that `machine` names, and disconnect afterwards."""
    with _ray_session(machine.ray) as ray:
        yield Cluster(ray, source, spec, machine)


def native_dtype(machine: DeviceOptions) -> Dtype:
    """Return the dtype that suits a worker's device. The driver often has no GPU."""
    with _ray_session(machine.ray) as ray:
        on_a_worker = ray.remote(num_gpus=1 if ray.cluster_resources().get("GPU") else 0)(local.native_dtype)
        return _get(ray, on_a_worker.remote(machine))
