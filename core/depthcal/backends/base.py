"""What every backend offers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from depthcal.records.questions import Task
from depthcal.records.results import Result
from depthcal.records.runs import Facts

Batch = list[tuple[Task, Result]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Machine:
    """Where a model runs. None of this changes a run's identity."""

    device: str | None = None
    trust_remote_code: bool = False
    ray: str | None = None  # a cluster's address, or "local"
    workers: int | None = None


class Backend(Protocol):
    """A loaded model that turns tasks into results."""

    window: int  # how many tasks it likes at a time

    def facts(self) -> Facts:
        """What is known of the model."""

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Each task with its result, batch by batch and in any order."""
