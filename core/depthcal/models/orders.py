"""Ask each question under several orders of its options, on any backend."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from depthcal.models.base import Backend, Batch
from depthcal.records.questions import ItemKey, Task
from depthcal.records.results import LayerReadings, Result, Scored
from depthcal.records.runs import ModelInfo


def _rotated(task: Task, shift: int) -> Task:
    """Return the task with its first `shift` options moved to the end. Few-shot examples stay unchanged."""
    options = task.question.options
    question = replace(task.question, options=options[shift:] + options[:shift], gold=None)
    return replace(task, question=question, digest=f"{task.digest}/{shift}")


def _unrotated(reading: LayerReadings, shift: int) -> LayerReadings:
    """Undo `_rotated`: return the reading with the options in their original order."""
    n_options = reading.logprobs.shape[-1]
    top_label = np.where(reading.top_label < 0, -1, (reading.top_label + shift) % n_options)
    return replace(
        reading,
        logprobs=np.roll(reading.logprobs, shift, axis=-1),
        top_label=top_label.astype(np.int16),
    )


def _combined(results: Sequence[Result]) -> Result:
    """Combine the results of all orders into one. If any order was skipped, so is the question."""
    scored = [result for result in results if isinstance(result, Scored)]
    if len(scored) < len(results):
        return next(result for result in results if not isinstance(result, Scored))
    rotated = tuple(
        {recorded_lens: _unrotated(reading, shift) for recorded_lens, reading in result.readings.items()}
        for shift, result in enumerate(scored[1:], 1)
    )
    return replace(
        scored[0],
        rotated=rotated,
        tokens=sum(result.tokens for result in scored),
        unknown_tokens=sum(result.unknown_tokens for result in scored),
    )


class InOrders:
    """A `Backend` that asks another in several option orders, at most as many as there are options."""

    def __init__(self, backend: Backend, orders: int) -> None:
        self._backend, self._orders = backend, orders
        self.window = max(1, backend.window // orders)

    def model_info(self) -> ModelInfo:
        """Return the model's dimensions and capabilities."""
        return self._backend.model_info()

    def _order_count(self, task: Task) -> int:
        return min(self._orders, len(task.question.options))

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Yield each task with its result once all its orders are done. No hidden states are kept."""
        origins: dict[ItemKey, tuple[Task, int]] = {}
        arrived: dict[ItemKey, dict[int, Result]] = defaultdict(dict)

        def in_every_order(tasks: Sequence[Task]) -> list[Task]:
            pairs = [(task, shift) for task in tasks for shift in range(self._order_count(task))]
            asked = [_rotated(*pair) for pair in pairs]
            origins.update(zip((task.key for task in asked), pairs, strict=True))
            return asked

        for batch in self._backend.work(map(in_every_order, windows), keep_states=False, samples=samples):
            done: Batch = []
            for asked, result in batch:
                task, shift = origins.pop(asked.key)
                arrived[task.key][shift] = result
                if len(arrived[task.key]) == self._order_count(task):
                    results = arrived.pop(task.key)
                    done.append((task, _combined([results[shift] for shift in sorted(results)])))
            yield done
