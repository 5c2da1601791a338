"""Draw tokens as a model's generation config says, from random numbers that the caller gives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import (
    MinPLogitsWarper,
    RepetitionPenaltyLogitsProcessor,
    TemperatureLogitsWarper,
    TopPLogitsWarper,
    TypicalLogitsWarper,
)

_USUAL_TOP_K = 50  # what `generate` takes where the config names none
_SETTINGS = ("do_sample", "repetition_penalty", "top_k", "temperature", "top_p", "min_p", "typical_p")


def settings(model: Any) -> dict[str, float | None]:
    """Return the settings of a model's generation config that a `Sampler` follows."""
    return {name: getattr(model.generation_config, name) for name in _SETTINGS}


class Sampler:
    """The choice of next tokens that `generate` would make, with a random stream for each row."""

    def __init__(self, config: Any) -> None:
        penalty = config.repetition_penalty or 1
        self._penalty = RepetitionPenaltyLogitsProcessor(float(penalty)) if penalty != 1 else None
        self._top_k = _USUAL_TOP_K if config.top_k is None else config.top_k
        self._warpers: list[Any] = []
        if not config.do_sample or config.temperature == 0:
            self._top_k = 1
            return
        settings = {
            TemperatureLogitsWarper: config.temperature,
            TopPLogitsWarper: config.top_p,
            MinPLogitsWarper: config.min_p,
            TypicalLogitsWarper: config.typical_p,
        }
        self._warpers = [warper(float(value)) for warper, value in settings.items() if value not in (None, 1)]

    def draw(
        self, logits: Tensor, sequences: Sequence[Sequence[int]], uniforms: Sequence[float]
    ) -> list[int]:
        """Return each sequence's next token, given (rows, vocabulary) logits and uniform random numbers."""
        if self._penalty:
            longest = max(map(len, sequences))
            seen: Any = torch.tensor([[*ids, *[ids[0]] * (longest - len(ids))] for ids in sequences])
            logits = self._penalty(seen.to(logits.device), logits)
        # The other filters then sort a few candidates, and not the vocabulary.
        scores, candidates = logits.topk(min(self._top_k or logits.shape[-1], logits.shape[-1]))
        scores = scores.nan_to_num()  # such a row is skipped when it is read
        for warper in self._warpers:
            scores = warper(candidates, scores)
        cumulative = scores.cpu().double().softmax(-1).cumsum(-1)
        targets = torch.tensor(uniforms, dtype=torch.double)[:, None] * cumulative[:, -1:]
        chosen = torch.searchsorted(cumulative, targets).clamp(max=scores.shape[-1] - 1)
        return candidates.cpu().gather(1, chosen)[:, 0].tolist()
