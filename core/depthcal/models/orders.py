"""Ask each question under several orders of its options, on any backend."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from depthcal.models.base import Backend, Batch
from depthcal.records.questions import ItemKey, Task
from depthcal.records.results import LayerReadings, Result, Scored
from depthcal.records.runs import ModelInfo


def _rotated(task: Task, places: int) -> Task:
    """The task with its first options moved to the end. The solved examples stay as they are."""
    options = task.question.options
    question = replace(task.question, options=options[places:] + options[:places], gold=None)
    return replace(task, question=question, digest=f"{task.digest}/{places}")


def _put_back(reading: LayerReadings, places: int) -> LayerReadings:
    options = reading.logprobs.shape[-1]
    return replace(
        reading,
        logprobs=np.roll(reading.logprobs, places, axis=-1),
        top_label=np.where(reading.top_label < 0, -1, (reading.top_label + places) % options).astype(
            np.int16
        ),
    )


def _joined(results: Sequence[Result]) -> Result:
    """One result of all the orders' own. If one order gave none, the question has none."""
    scored = [result for result in results if isinstance(result, Scored)]
    if len(scored) < len(results):
        return next(result for result in results if not isinstance(result, Scored))
    rotated = tuple(
        {recorded_lens: _put_back(reading, places) for recorded_lens, reading in result.readings.items()}
        for places, result in enumerate(scored[1:], 1)
    )
    return replace(
        scored[0],
        rotated=rotated,
        tokens=sum(result.tokens for result in scored),
        unknown_tokens=sum(result.unknown_tokens for result in scored),
    )


class InOrders:
    """A `Backend` around another. A question has at most as many orders as options."""

    def __init__(self, backend: Backend, orders: int) -> None:
        self._backend, self._orders = backend, orders
        self.window = max(1, backend.window // orders)

    def model_info(self) -> ModelInfo:
        """What is known of the model."""
        return self._backend.model_info()

    def _count(self, task: Task) -> int:
        return min(self._orders, len(task.question.options))

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Each task with its result, once all its orders are done. No states are kept."""
        origins: dict[ItemKey, tuple[Task, int]] = {}
        arrived: dict[ItemKey, dict[int, Result]] = defaultdict(dict)

        def in_every_order(tasks: Sequence[Task]) -> list[Task]:
            pairs = [(task, places) for task in tasks for places in range(self._count(task))]
            asked = [_rotated(*pair) for pair in pairs]
            origins.update(zip((task.key for task in asked), pairs, strict=True))
            return asked

        for batch in self._backend.work(map(in_every_order, windows), keep_states=False, samples=samples):
            done: Batch = []
            for asked, result in batch:
                task, places = origins.pop(asked.key)
                arrived[task.key][places] = result
                if len(arrived[task.key]) == self._count(task):
                    results = arrived.pop(task.key)
                    done.append((task, _joined([results[places] for places in sorted(results)])))
            yield done
