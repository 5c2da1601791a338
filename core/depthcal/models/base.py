"""The interface that every backend implements, and the check that the engine is installed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol

from depthcal.models import installing
from depthcal.records.errors import InputError
from depthcal.records.questions import Task
from depthcal.records.results import Result
from depthcal.records.runs import ModelInfo

Batch = list[tuple[Task, Result]]


def has_engine() -> bool:
    """Return whether this installation can run a model."""
    return installing.state() is None and bool(find_spec("torch") and find_spec("transformers"))


def no_engine() -> str:
    """Return a message that says why this installation cannot run a model, and what to do."""
    if (state := installing.state()) is None:
        return (
            "This installation can show and import results, but cannot run a model. Add the engine with "
            "`python3 start.py` in a checkout, or `pip install torch transformers accelerate sentencepiece`."
        )
    if state.is_running:
        return f"The engine that runs models is still being installed. {state.last_line}"
    return (
        f"The engine that runs models could not be installed. {state.last_line} `python3 start.py` tries "
        "again."
    )


def require_engine() -> None:
    """Raise an InputError that says how to install the engine, if it is missing."""
    if not has_engine():
        raise InputError(no_engine())


@dataclass(frozen=True, slots=True, kw_only=True)
class DeviceOptions:
    """Where a model runs. None of this changes a run's identity."""

    device: str | None = None
    trust_remote_code: bool = False
    ray: str | None = None  # a cluster's address, or "local"
    workers: int | None = None  # Ray actors, or concurrent requests to a server


class Backend(Protocol):
    """A loaded model that turns tasks into results."""

    window: int  # the preferred number of tasks in each window given to `work`

    def model_info(self) -> ModelInfo:
        """Return the model's dimensions and capabilities."""

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Yield batches of (task, result) pairs, in any order.

        A task with several budgets comes back once for each, with that budget alone.
        """
