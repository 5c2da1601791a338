"""Other ways to get the same numbers, for benchmarks/engine.py.

Each returns the last layer's option log-probabilities, as (prompts, options).
"""

from collections.abc import Sequence

import numpy as np
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from nnterp import StandardizedTransformer
from nnterp.interventions import logit_lens
from numpy.typing import NDArray
from transformers import AutoTokenizer

from depthcal.models.engine.loaded import twin

LABELS = (" A", " B", " C", " D")


class Peers:
    """The harness and nnterp, which share a model's weights."""

    def __init__(self, folder: str, dtype: str) -> None:
        self.lm = HFLM(folder, dtype=dtype, device="cpu", add_bos_token=False)
        self.lm.model.requires_grad_(False)  # or nnterp's tracing thread records gradients
        tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
        self.lens = StandardizedTransformer(twin(self.lm.model), tokenizer=tokenizer)
        self.labels = [self.lm.tokenizer(label, add_special_tokens=False).input_ids[0] for label in LABELS]

    def harness(self, asked: Sequence[tuple[str, list[str]]], batch: int) -> NDArray:
        """Prompts and endings, at the last layer only. For one-token endings it reads a prompt once."""
        self.lm.batch_size_per_gpu = batch
        pairs = [Instance("loglikelihood", {}, (text, end), 0) for text, endings in asked for end in endings]
        scored = self.lm.loglikelihood(pairs, disable_tqdm=True)
        return np.array([score for score, _ in scored]).reshape(len(asked), -1)

    @torch.no_grad()
    def nnterp(self, texts: Sequence[str], batch: int) -> NDArray:
        """Given batches of like length, which spares it most padding."""
        order = np.argsort([len(ids) for ids in self.lm.tokenizer(list(texts)).input_ids])
        found = np.empty((len(texts), len(LABELS)))
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            probabilities = logit_lens(self.lens, [texts[row] for row in rows])
            found[rows] = probabilities[:, -1, self.labels].float().log().numpy()
        return found
