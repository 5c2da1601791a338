"""The model's head, for methods that mix hidden states. It is loaded only if one needs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from depthcal import prompts
from depthcal.measure import models
from depthcal.measure.workers import load_engine
from depthcal.records import LETTERS, Mix, Question, RunInfo, RunSpec
from depthcal.store import Store
from depthcal.trajectories import Trajectories

if TYPE_CHECKING:
    from depthcal.engine.scoring import Engine


def mix_states(
    engine: Callable[[], Engine], data: Trajectories, mixes: Sequence[Mix]
) -> list[dict[str, NDArray]]:
    """One language's items under each mix."""
    from depthcal.engine import mixing

    assert data.states is not None
    options = tuple(LETTERS[: data.option_logprobs.shape[-1]])
    blank = Question(id="", language=data.languages[0], text="?", options=options, gold=("A",))
    [item] = engine().encoder.encode([prompts.build(blank, template=data.info.spec.get("template"))])
    states = data.states.read(data.row, mixing.layers_of(mixes))
    return mixing.apply(engine(), states, mixes, [label[0] for label in item.labels], data.n_options)


def head_of(store: Store, info: RunInfo) -> Callable[[Trajectories, Sequence[Mix]], list[dict[str, NDArray]]]:
    @cache
    def engine() -> Engine:
        spec = RunSpec(**info.spec)
        return load_engine(models.relocate(info.model, spec.revision, store), spec)

    return partial(mix_states, engine)
