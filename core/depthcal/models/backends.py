"""Where a batch is computed: in this process, on a Ray cluster, or by a server."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import groupby

from depthcal.models import cluster, endpoint, local
from depthcal.models.base import Backend, DeviceOptions
from depthcal.models.checkpoints import CONFIGS, read_config
from depthcal.models.locating import ModelSource
from depthcal.models.orders import InOrders
from depthcal.models.sources import Served, Source
from depthcal.records.errors import worded
from depthcal.records.listeners import Listener
from depthcal.records.questions import Task
from depthcal.records.runs import Dtype, RunSpec
from depthcal.records.settings import RecordedLens

# The starts of the model types whose hidden states are known to grow past the largest float16.
_OVERFLOW_FLOAT16 = ("gemma2", "gemma3", "gemma4", "glm4", "plamo2", "t5", "mt5", "umt5", "longt5")


class _Warner(Listener):
    """Gives each notice as a warning, where no front end listens."""

    def notice(self, text: str) -> None:
        warnings.warn(worded(text), stacklevel=2)


def windows(tasks: Iterable[Task], size: int) -> Iterator[list[Task]]:
    """Split tasks that are sorted by language into lists of one language and at most `size` tasks."""
    for _, group in groupby(tasks, key=lambda task: task.question.language):
        same_language = list(group)
        yield from (same_language[start : start + size] for start in range(0, len(same_language), size))


def in_orders(backend: Backend, spec: RunSpec) -> Backend:
    """Wrap a backend so that it asks in as many option orders as the run does."""
    return InOrders(backend, spec.orders) if spec.orders else backend


def here(
    source: Source,
    spec: RunSpec,
    machine: DeviceOptions,
    *,
    layers: int | None = None,
    only_lens: RecordedLens | None = None,
) -> local.LocalBackend | endpoint.Endpoint:
    """Return a backend for single questions. It asks in one option order, and needs no closing."""
    if isinstance(source, Served):
        return endpoint.Endpoint(source, spec, machine, _Warner())
    return local.LocalBackend(source, spec, machine, layers=layers, only_lens=only_lens)


@contextmanager
def connect(source: Source, spec: RunSpec, machine: DeviceOptions, listener: Listener) -> Iterator[Backend]:
    """Open the backend for a whole run: a server, a Ray cluster or this process."""
    connection: AbstractContextManager[Backend]
    if isinstance(source, Served):
        connection = endpoint.connect(source, spec, machine, listener)
    elif machine.ray:
        connection = cluster.connect(source, spec, machine)
    else:
        connection = nullcontext(local.LocalBackend(source, spec, machine))
    with connection as backend:
        yield in_orders(backend, spec)


def _overflows_float16(source: Source) -> bool:
    assert isinstance(source, ModelSource)  # any other has its dtype already
    model = source.base or source
    config = model.folder / CONFIGS["model"] if model.folder else model.on_hub.config
    return str(read_config(config, "model_type")).startswith(_OVERFLOW_FLOAT16)


def native_dtype(source: Source, machine: DeviceOptions) -> Dtype:
    """Return the dtype that suits a model on the device on which it will run."""
    is_remote = machine.ray and machine.ray != "local"
    dtype = cluster.native_dtype(machine) if is_remote else local.native_dtype(machine)
    return "float32" if dtype == "float16" and _overflows_float16(source) else dtype
