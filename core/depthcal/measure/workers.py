"""A loaded model that turns prompts into results, in this process."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol

from depthcal import prompts
from depthcal.datasets.selection import Task
from depthcal.errors import InputError
from depthcal.measure import models
from depthcal.records import Generated, Measurement, RunSpec, Skipped

if TYPE_CHECKING:
    from depthcal.engine.scoring import Engine

Batch = list[tuple[Task, Measurement | Generated | Skipped]]
NO_ENGINE = (
    "This installation can show and import results, but cannot run a model. Add the engine with "
    "`python3 start.py` in a checkout, or `pip install torch transformers accelerate sentencepiece`."
)


def has_engine() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def require_engine() -> None:
    if not has_engine():
        raise InputError(NO_ENGINE)


def load_engine(
    source: models.ModelSource, spec: RunSpec, *, device: str | None = None, trust_remote_code: bool = False
) -> Engine:
    require_engine()
    folder = models.fetch(source)
    from depthcal.engine import loading
    from depthcal.engine.scoring import Engine

    gc.collect()  # a model that was let go is held by reference cycles until then
    place = loading.pick_device(device)
    model, tokenizer = loading.load(
        str(folder), source.name, spec.dtype, place, trust_remote_code=trust_remote_code
    )
    return Engine(model, tokenizer, name=source.name, lens=spec.lens, chat=spec.chat, pack=True)


class Worker(Protocol):
    window: int  # how many tasks it likes at a time

    def facts(self) -> dict[str, Any]: ...

    def work(
        self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int
    ) -> Iterator[Batch]: ...


class LocalWorker:
    window = 2048  # prompts tokenized and sorted together, which keeps memory flat

    def __init__(self, source: models.ModelSource, spec: RunSpec, **loading: Any) -> None:
        self.spec = spec
        self.engine = load_engine(source, spec, **loading)

    def facts(self) -> dict[str, Any]:
        return {
            "versions": {name: version(name) for name in ("depthcal", "torch", "transformers")},
            "layers": self.engine.layers,
            "width": self.engine.width,
            "vocabulary": self.engine.vocabulary,
            "linear_head": self.engine.linear_head,
            "chat_template": self.engine.encoder.chat,
        }

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        from depthcal.engine.answering import Answerer

        spec = self.spec
        answerer = Answerer(
            self.engine, max_new_tokens=spec.max_new_tokens or 0, samples=samples, seed=spec.seed
        )
        for tasks in windows:
            asked = [
                prompts.build(t.question, t.shots, system=spec.system, template=spec.template) for t in tasks
            ]
            batches = (
                answerer.answer(asked)
                if spec.max_new_tokens
                else self.engine.measure(asked, keep_states=keep_states)
            )
            for batch in batches:
                yield [(tasks[index], result) for index, result in batch]
