"""A model in this process. torch is imported only when one is loaded."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from depthcal import prompts
from depthcal.backends import models
from depthcal.backends.base import Batch, Machine, require_engine
from depthcal.backends.checkpoints import CONFIGS
from depthcal.backends.models import ModelSource
from depthcal.backends.sources import Loaded, Source
from depthcal.records.questions import LETTERS, Question, Task
from depthcal.records.results import Result, Skipped
from depthcal.records.runs import Dtype, Facts, RunSpec
from depthcal.records.trajectories import Mix, Trajectories
from depthcal.records.views import Tail

if TYPE_CHECKING:
    from depthcal.engine.scoring import Engine


def native_dtype(machine: Machine) -> Dtype:
    """The dtype that suits the device which this process would use."""
    require_engine()
    from depthcal.engine import loading

    return loading.native_dtype(loading.pick_device(machine.device))


def load(source: ModelSource, dtype: Dtype, machine: Machine) -> tuple[object, object]:
    """The model and its tokenizer. An adapter brings its own tokenizer, if it has one."""
    require_engine()
    own = models.fetch(source)
    folder = models.fetch(source.base) if source.base else own
    tokenizer = own if (own / CONFIGS["tokenizer"]).is_file() else folder
    from depthcal.engine import loading

    gc.collect()  # a model that was let go is held by reference cycles until then
    return loading.load(
        folder,
        source.name,
        dtype,
        loading.pick_device(machine.device),
        trust_remote_code=machine.trust_remote_code,
        adapter=own if source.base else None,
        tokenizer_folder=models.fetch(source.tokenizer) if source.tokenizer else tokenizer,
    )


def _engine(source: Source, spec: RunSpec, machine: Machine) -> Engine:
    require_engine()
    from depthcal.engine import adapters, batching, loaded
    from depthcal.engine.scoring import Engine

    with batching.all_or_nothing(f"while loading {source.name}"):
        if isinstance(source, Loaded):
            model = adapters.unwrapped(loaded.twin(source.model), source.name)
            return Engine(model, source.tokenizer, name=source.name, chat=spec.chat)
        assert isinstance(source, ModelSource)
        return Engine(*load(source, spec.dtype, machine), name=source.name, chat=spec.chat, pack=True)


def _is_not_finite(result: Result) -> bool:
    return isinstance(result, Skipped) and result.reason == "not finite"


class LocalBackend:
    """A `Backend` that asks as `spec` says. `spec` may be swapped for one of the same model and chat."""

    window = 2048  # prompts tokenized and sorted together, which keeps memory flat

    def __init__(self, source: Source, spec: RunSpec, machine: Machine | None = None) -> None:
        self._source, self.spec = source, spec
        self.engine = _engine(source, spec, machine or Machine())

    def facts(self) -> Facts:
        """What is known of the model."""
        engine, both_tails, source = self.engine, self.spec.lens is None, self._source
        if self.spec.max_new_tokens:
            _ = engine.decoder  # which tries its own shortcuts
        base, tokenizer = (source.base, source.tokenizer) if isinstance(source, ModelSource) else (None, None)
        return Facts(
            versions={name: version(name) for name in ("depthcal", "torch", "transformers")},
            layers=engine.layers,
            width=engine.block_width if both_tails else engine.width,
            vocabulary=engine.vocabulary,
            heads=engine.heads if both_tails else 0,
            linear_head=engine.linear_head,
            norm_centres=engine.norm_centres,
            chat_template=engine.encoder.chat,
            device=engine.devices,
            shortcuts={check.name: check.passed for check in engine.trials.checks},
            base=base.name if base else "",
            tokenizer=tokenizer.name if tokenizer else "",
        )

    def _batches(self, tasks: Sequence[Task], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        from depthcal.engine import continuations
        from depthcal.engine.answering import Answerer

        spec, tail = self.spec, self.spec.lens or "normed"
        asked = [prompts.of_task(task, spec) for task in tasks]
        batches: Iterator[Sequence[tuple[int, Result]]]
        if spec.max_new_tokens:
            batches = Answerer(
                self.engine, max_new_tokens=spec.max_new_tokens, tail=tail, samples=samples, seed=spec.seed
            ).answer(asked)
        elif spec.by_text:
            batches = continuations.measure(self.engine, asked, tail)
        else:
            batches = self.engine.measure(asked, tail=spec.lens, keep_states=keep_states)
        return ([(tasks[index], result) for index, result in batch] for batch in batches)

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Each task with its result, batch by batch and in any order."""
        for tasks in windows:
            doubtful = []  # within a tree, one prompt's NaN reaches the others
            for batch in self._batches(tasks, keep_states=keep_states, samples=samples):
                doubtful += [task for task, result in batch if _is_not_finite(result)]
                yield [(task, result) for task, result in batch if not _is_not_finite(result)]
            for task in doubtful:
                yield from self._batches([task], keep_states=keep_states, samples=samples)

    def mix(self, tail: Tail, data: Trajectories, mixes: Sequence[Mix]) -> list[dict[str, NDArray]]:
        """One language's items under each mix of their stored states, through the model's head."""
        from depthcal.engine import mixing

        assert data.inside is not None
        options = tuple(LETTERS[: data.option_logprobs.shape[-1]])
        any_question = Question(id="", language=data.languages[0], text="?", options=options)
        [encoded] = self.engine.encoder.encode([prompts.of_task(Task(any_question), self.spec)])
        return mixing.apply(
            self.engine,
            data.inside.files.states(data.row, mixing.layers_of(mixes)),
            mixes,
            [label[0] for label in encoded.labels],
            data.n_options,
            tail=tail,
            form="head" if self.spec.lens else "block",
        )
