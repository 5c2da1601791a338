"""A model in this process. torch is imported only when one is loaded."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from importlib.util import find_spec

from numpy.typing import NDArray

from depthcal import prompts
from depthcal.backends import models
from depthcal.backends.base import Batch, Machine
from depthcal.errors import InputError
from depthcal.records.questions import LETTERS, Prompt, Question, Task
from depthcal.records.runs import Facts, RunSpec
from depthcal.records.trajectories import Mix, Trajectories
from depthcal.records.views import Tail

NO_ENGINE = (
    "This installation can show and import results, but cannot run a model. Add the engine with "
    "`python3 start.py` in a checkout, or `pip install torch transformers accelerate sentencepiece`."
)


def has_engine() -> bool:
    """Whether this installation can run a model."""
    return bool(find_spec("torch") and find_spec("transformers"))


def require_engine() -> None:
    """Say how to get the engine, if it is not installed."""
    if not has_engine():
        raise InputError(NO_ENGINE)


class LocalBackend:
    """A `Backend` that asks as `spec` says. `spec` may be swapped for one of the same model and chat."""

    window = 2048  # prompts tokenized and sorted together, which keeps memory flat

    def __init__(self, source: models.ModelSource, spec: RunSpec, machine: Machine | None = None) -> None:
        require_engine()
        machine = machine or Machine()
        folder = models.fetch(source)
        from depthcal.engine import loading
        from depthcal.engine.scoring import Engine

        gc.collect()  # a model that was let go is held by reference cycles until then
        device = loading.pick_device(machine.device)
        model, tokenizer = loading.load(
            str(folder), source.name, spec.dtype, device, trust_remote_code=machine.trust_remote_code
        )
        self.spec = spec
        self.engine = Engine(model, tokenizer, name=source.name, chat=spec.chat, pack=True)

    def facts(self) -> Facts:
        """What is known of the model."""
        engine, both_tails = self.engine, self.spec.lens is None
        return Facts(
            versions={name: version(name) for name in ("depthcal", "torch", "transformers")},
            layers=engine.layers,
            width=engine.block_width if both_tails else engine.width,
            vocabulary=engine.vocabulary,
            heads=engine.heads if both_tails else 0,
            linear_head=engine.linear_head,
            norm_centres=engine.norm_centres,
            chat_template=engine.encoder.chat,
        )

    def prompt(self, task: Task) -> Prompt:
        """How this run asks a task."""
        spec = self.spec
        return prompts.build(
            task.question, task.shots, system=spec.system, template=spec.template, wording=spec.wording
        )

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Each task with its result, batch by batch and in any order."""
        from depthcal.engine.answering import Answerer

        spec = self.spec
        answerer = Answerer(
            self.engine,
            max_new_tokens=spec.max_new_tokens or 0,
            tail=spec.lens or "normed",
            samples=samples,
            seed=spec.seed,
        )
        for tasks in windows:
            asked = [self.prompt(task) for task in tasks]
            batches = (
                answerer.answer(asked)
                if spec.max_new_tokens
                else self.engine.measure(asked, tail=spec.lens, keep_states=keep_states)
            )
            for batch in batches:
                yield [(tasks[index], result) for index, result in batch]

    def mix(self, tail: Tail, data: Trajectories, mixes: Sequence[Mix]) -> list[dict[str, NDArray]]:
        """One language's items under each mix of their stored states, through the model's head."""
        from depthcal.engine import mixing

        assert data.inside is not None
        options = tuple(LETTERS[: data.option_logprobs.shape[-1]])
        any_question = Question(id="", language=data.languages[0], text="?", options=options)
        [encoded] = self.engine.encoder.encode([self.prompt(Task(any_question))])
        return mixing.apply(
            self.engine,
            data.inside.files.states(data.row, mixing.layers_of(mixes)),
            mixes,
            [label[0] for label in encoded.labels],
            data.n_options,
            tail=tail,
            form="head" if self.spec.lens else "block",
        )
