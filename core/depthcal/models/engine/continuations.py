"""Score each option's own text as the prompt's continuation, at every layer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from depthcal.models.engine.scoring import Engine, Outcome
from depthcal.models.engine.tokens import Encoded, Ids, TokenRow
from depthcal.records.questions import Prompt
from depthcal.records.results import LayerReadings, Scored, Skipped
from depthcal.records.settings import RecordedLens

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, slots=True)
class _Part:
    """One row to run: a prompt, for every option's first token, or one option's later tokens."""

    item: int
    option: int | None  # None for the prompt's row
    row: TokenRow
    targets: Ids


def _parts(index: int, item: Encoded) -> Iterator[_Part]:
    yield _Part(index, None, item.row, tuple(label[0] for label in item.labels))
    for option, label in enumerate(item.labels):
        if len(label) > 1:
            yield _Part(
                index, option, TokenRow(item.encoder, item.decoder + label[:-1], len(label) - 1), label[1:]
            )


class _Totals:
    """The options' log-probabilities, summed as their parts arrive."""

    def __init__(self, engine: Engine, items: Sequence[Encoded], recorded_lens: RecordedLens) -> None:
        self.engine, self.items, self.recorded_lens = engine, items, recorded_lens
        self._sums: dict[int, NDArray] = {}
        self._first: dict[int, LayerReadings] = {}

    def add(self, parts: list[_Part], states: Tensor) -> None:
        part_states = states.split([part.row.reads for part in parts])
        for part in parts:
            self._sums.setdefault(
                part.item, np.zeros((self.engine.layers, len(self.items[part.item].labels)), np.float32)
            )
        if first := [index for index, part in enumerate(parts) if part.option is None]:
            items = [self.items[parts[index].item] for index in first]
            readings, _ = self.engine.first_tokens(
                items, torch.cat([part_states[index] for index in first]), self.recorded_lens
            )
            self._first |= {
                parts[index].item: reading for index, reading in zip(first, readings, strict=True)
            }
        if later := [index for index, part in enumerate(parts) if part.option is not None]:
            targets = [token for index in later for token in parts[index].targets]
            logprobs = self.engine.token_logprobs(
                torch.cat([part_states[index] for index in later]), targets, self.recorded_lens
            )
            for index, steps in zip(
                later, logprobs.split([len(parts[index].targets) for index in later]), strict=True
            ):
                self._sums[parts[index].item][:, parts[index].option] += steps.sum(0).numpy()

    def result(self, index: int) -> Scored | Skipped:
        first, item = self._first.pop(index), self.items[index]
        reading = LayerReadings(
            logprobs=first.logprobs + self._sums.pop(index),
            entropy=first.entropy,
            top_tokens=first.top_tokens,
            top_probs=first.top_probs,
            top_label=np.full_like(first.top_label, -1),
        )
        return self.engine.checked(item, {self.recorded_lens: reading})


@torch.inference_mode()
def measure(
    engine: Engine, prompts: Sequence[Prompt], recorded_lens: RecordedLens
) -> Iterator[list[Outcome]]:
    """Yield (index into `prompts`, result) batch by batch, in any order. No state is kept."""
    step = max(1, _ROWS_AT_ONCE // max(len(prompt.continuations) for prompt in prompts))
    for start in range(0, len(prompts), step):
        items = engine.encoder.encode_continuations(prompts[start : start + step])
        fits = [
            max(len(item.read), len(item.decoder) + max(map(len, item.labels))) <= engine.context_length
            for item in items
        ]
        if not all(fits):
            yield [(start + index, Skipped("too long")) for index, fitting in enumerate(fits) if not fitting]
        parts = [part for index, item in enumerate(items) if fits[index] for part in _parts(index, item)]
        totals, waiting = _Totals(engine, items, recorded_lens), Counter(part.item for part in parts)
        for batch, (states, _) in engine.forward.passes([part.row for part in parts]):
            totals.add([parts[position] for position in batch], states)
            arrived = Counter(parts[position].item for position in batch)
            waiting.subtract(arrived)
            yield [(start + index, totals.result(index)) for index in arrived if not waiting[index]]
