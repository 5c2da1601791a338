"""Where a batch is computed: in this process, or on a Ray cluster."""

from contextlib import AbstractContextManager, nullcontext

from depthcal.backends import cluster, local
from depthcal.backends.base import Backend, Machine
from depthcal.backends.models import ModelSource
from depthcal.records.runs import RunSpec


def connect(source: ModelSource, spec: RunSpec, machine: Machine) -> AbstractContextManager[Backend]:
    """The backend that `machine` asks for, with the model loaded on it."""
    if machine.ray:
        return cluster.connect(source, spec, machine)
    return nullcontext(local.LocalBackend(source, spec, machine))
