"""The model behind a calibrator, asked in the way that its run asked."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import NDArray

from depthcal.api.calibrator.file import CalibratorFile
from depthcal.models import asking, backends, sources
from depthcal.models.base import DeviceOptions
from depthcal.models.endpoint import Endpoint
from depthcal.models.local import LocalBackend
from depthcal.models.sources import ModelRef
from depthcal.records.errors import InputError
from depthcal.records.questions import Question, Task
from depthcal.records.results import Result
from depthcal.records.settings import RecordedLens
from depthcal.records.trajectories import Mix, Trajectories


@dataclass(frozen=True, slots=True)
class ModelAccess:
    """Where the model is, and on which device it is to run."""

    where: ModelRef = field(default_factory=ModelRef)
    machine: DeviceOptions = field(default_factory=DeviceOptions)
    metadata: Mapping[str, str] = field(default_factory=dict)  # of the store that the run is in


class Model:
    """A calibrator's model, loaded on first use. Hold the lock `turn` while using it.

    If the calibrator stops early, the blocks above its last layer are neither loaded nor run.
    """

    def __init__(self, file: CalibratorFile, access: ModelAccess) -> None:
        self._file, self._access = file, access
        self._backend: LocalBackend | Endpoint | None = None
        self._source: sources.Source | None = None
        self.turn = threading.Lock()

    def find(self) -> sources.Source:
        """Find the very model that was measured, and refuse any other."""
        access = self._access
        if self._source is None:
            self._source = sources.find_again(
                self._file.info, access.where, access.metadata.get, access.machine
            )
        return self._source

    def _loaded(self) -> LocalBackend | Endpoint:
        file, spec = self._file, self._file.info.spec
        assert spec is not None
        if self._backend is None:
            asking.check_repeatable(spec)
            self._backend = backends.here(
                self.find(),
                spec,
                self._access.machine,
                layers=file.view.max_layer,
                only_lens=file.recorded_lens,
            )
        return self._backend

    def mix(
        self, recorded_lens: RecordedLens, data: Trajectories, mixes: Sequence[Mix]
    ) -> list[dict[str, NDArray]]:
        """Return mixes of hidden states, through the model's head."""
        backend = self._loaded()
        assert isinstance(backend, LocalBackend)
        return backend.mix(recorded_lens, data, mixes)

    def _shots(self, question: Question) -> tuple[Question, ...]:
        if not self._file.shots:
            return ()
        by_subject = self._file.shots.get(question.language)
        if by_subject is None:
            raise InputError(
                f"This calibrator's prompt has solved examples, and none in {question.language!r}. "
                f"Ask in one of: {', '.join(self._file.shots)}."
            )
        return by_subject.get(question.subject) or next(iter(by_subject.values()))

    def results(self, questions: Sequence[Question], *, keep_states: bool) -> Iterator[tuple[int, Result]]:
        """Yield each question's position and result, in any order."""
        spec = self._file.info.spec
        assert spec is not None
        tasks = [Task(replace(asked, id=str(at)), self._shots(asked)) for at, asked in enumerate(questions)]
        tasks.sort(key=lambda task: task.question.language)
        backend = backends.in_orders(self._loaded(), spec)
        windows = backends.windows(tasks, backend.window)
        for batch in backend.work(
            windows, keep_states=keep_states and spec.reads_one_state, samples=self._file.samples
        ):
            yield from ((int(task.question.id), result) for task, result in batch)
