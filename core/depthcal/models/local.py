"""The backend that runs a model in this process. torch is imported only when a model is loaded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from depthcal.models import weights
from depthcal.models.base import Batch, DeviceOptions, require_engine
from depthcal.models.locating import ModelSource
from depthcal.models.sources import Loaded, Source
from depthcal.questions import prompts
from depthcal.records.questions import LETTERS, Prompt, Question, Task
from depthcal.records.results import Result, Skipped
from depthcal.records.runs import Dtype, ModelInfo, RunSpec
from depthcal.records.settings import RecordedLens
from depthcal.records.trajectories import Mix, Trajectories

if TYPE_CHECKING:
    from depthcal.models.engine.scoring import Engine
    from depthcal.models.engine.thinking import Thinker

_SUSPECT_TOKENIZER = (
    "Transformers warns that this tokenizer may split words by the wrong pattern. It is used as it is, "
    "since it does not look like Mistral's own. If it is, set fix_mistral_regex to true in its "
    "tokenizer_config.json."
)


def native_dtype(machine: DeviceOptions) -> Dtype:
    """Return the dtype that suits the device which this process would use."""
    require_engine()
    from depthcal.models.engine import devices

    return devices.native_dtype(devices.pick_device(machine.device))


def _load_engine(source: Source, spec: RunSpec, machine: DeviceOptions, layers: int | None) -> Engine:
    require_engine()
    from depthcal.models.engine import adapters, batching, cutting, loaded, tekken
    from depthcal.models.engine.scoring import Engine

    with batching.explain_out_of_memory(f"while loading {source.name}"):
        if isinstance(source, Loaded):
            model, tokenizer = adapters.unwrapped(loaded.twin(source.model), source.name), source.tokenizer
        else:
            assert isinstance(source, ModelSource)
            model, tokenizer = weights.load(source, spec.dtype, machine, layers)
        tokenizer = tekken.corrected(tokenizer) if spec.rendering else tokenizer
        with cutting.cut_to_run(model, layers, source.name):
            return Engine(
                model, tokenizer, name=source.name, chat=spec.chat, pack=not isinstance(source, Loaded)
            )


def _is_not_finite(result: Result) -> bool:
    return isinstance(result, Skipped) and result.reason == "not finite"


class LocalBackend:
    """A `Backend` in this process, which builds its prompts from `spec`.

    `spec` may be replaced by another with the same model, `chat` and `rendering`. With `layers`, the model
    ends after so many blocks. With `only_lens`, the layers are not read through the other recorded lens.
    """

    window = 2048  # prompts tokenized and sorted together, which keeps memory flat

    def __init__(
        self,
        source: Source,
        spec: RunSpec,
        machine: DeviceOptions | None = None,
        *,
        layers: int | None = None,
        only_lens: RecordedLens | None = None,
    ) -> None:
        self._source, self.spec, self._machine = source, spec, machine or DeviceOptions()
        self.engine = _load_engine(source, spec, self._machine, layers)
        self._only_lens = only_lens

    @cached_property
    def _thinker(self) -> Thinker:
        from depthcal.models.engine.thinking import Thinker

        return Thinker(self.engine)

    def _warnings(self) -> Iterator[str]:
        from depthcal.models.engine import devices, tekken

        if tekken.is_suspect(self.engine.encoder.tokenizer):
            yield _SUSPECT_TOKENIZER
        if self._machine.device is None and (unused_card := devices.unused_card()):
            yield unused_card

    def model_info(self) -> ModelInfo:
        """Return the model's dimensions and capabilities."""
        engine, both_lenses, source = self.engine, self.spec.lens is None, self._source
        if self.spec.max_new_tokens:
            _ = engine.decoder  # creating it checks the generation shortcuts
        if self.spec.think:
            _ = self._thinker
        base, tokenizer = (source.base, source.tokenizer) if isinstance(source, ModelSource) else (None, None)
        return ModelInfo(
            versions={name: version(name) for name in ("depthcal", "torch", "transformers")},
            layers=engine.layers,
            width=engine.block_width if both_lenses else engine.width,
            vocabulary=engine.vocabulary,
            heads=engine.heads if both_lenses else 0,
            linear_head=engine.linear_head,
            norm_centres=engine.norm_centres,
            chat_template=engine.encoder.chat,
            device=engine.devices,
            shortcuts={check.name: check.passed for check in engine.trials.checks},
            base=base.name if base else "",
            tokenizer=tokenizer.name if tokenizer else "",
            warnings=tuple(self._warnings()),
        )

    def _read(
        self, task_prompts: Sequence[Prompt], *, keep_states: bool, samples: int
    ) -> Iterator[Sequence[tuple[int, Result]]]:
        """Measure prompts as `spec` says: by a short answer, the options' texts or their letters."""
        from depthcal.models.engine import continuations
        from depthcal.models.engine.answering import Answerer

        spec, recorded_lens = self.spec, self.spec.lens or "normed"
        if spec.max_new_tokens:
            return Answerer(
                self.engine,
                max_new_tokens=spec.max_new_tokens,
                recorded_lens=recorded_lens,
                samples=samples,
                seed=spec.seed,
            ).answer(task_prompts)
        if spec.by_text:
            return continuations.measure(self.engine, task_prompts, recorded_lens)
        return self.engine.measure(
            task_prompts, recorded_lens=spec.lens, keep_states=keep_states, only_lens=self._only_lens
        )

    def _budgets(self, task: Task) -> tuple[int, ...]:
        return task.budgets or (self.spec.think or 0,)

    def _batches(self, tasks: Sequence[Task], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Measure tasks, after a thought where they have a budget for one."""
        from depthcal.models.engine.thinking import Topic

        spec, read = self.spec, partial(self._read, keep_states=keep_states, samples=samples)
        if plain := [task for task in tasks if not any(self._budgets(task))]:
            for batch in read([prompts.of_task(task, spec) for task in plain]):
                yield [(plain[index], result) for index, result in batch]
        if thinking := [task for task in tasks if any(self._budgets(task))]:
            topics = [
                Topic(prompts.of_task(task, spec), self._budgets(task), task.thought) for task in thinking
            ]
            for finished in self._thinker.measure(topics, read, spec.seed):
                yield [
                    (replace(thinking[index], budgets=(budget,)), result)
                    for index, results in finished
                    for budget, result in zip(topics[index].budgets, results, strict=True)
                ]

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Yield batches of (task, result) pairs, in any order."""
        for tasks in windows:
            retry_alone = []  # in a prefix tree, one prompt's NaN spreads to the others
            for batch in self._batches(tasks, keep_states=keep_states, samples=samples):
                retry_alone += [task for task, result in batch if _is_not_finite(result)]
                yield [(task, result) for task, result in batch if not _is_not_finite(result)]
            for task in retry_alone:
                yield from self._batches([task], keep_states=keep_states, samples=samples)

    def mix(
        self, recorded_lens: RecordedLens, data: Trajectories, mixes: Sequence[Mix]
    ) -> list[dict[str, NDArray]]:
        """Apply each layer mix to one language's stored hidden states, through the model's output head."""
        from depthcal.models.engine import mixing

        assert data.activations is not None
        options = tuple(LETTERS[: data.option_logprobs.shape[-1]])
        any_question = Question(id="", language=data.languages[0], text="?", options=options)
        [encoded] = self.engine.encoder.encode([prompts.of_stand_in(any_question, self.spec)])
        return mixing.apply(
            self.engine,
            data.activations.files.states(data.row, mixing.layers_of(mixes)),
            mixes,
            [label[0] for label in encoded.labels],
            data.n_options,
            raw_layers=range(data.layers - 1 if recorded_lens == "raw" else 0),
            form="head" if self.spec.lens else "block",
        )
