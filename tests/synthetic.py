"""Runs with a known truth, made without a model."""

import numpy as np
import pandas as pd

from depthcal.datasets.predictions import Predictions
from depthcal.measure.importing import as_rows
from depthcal.records import LETTERS, RunInfo, View
from depthcal.store import loading


def predictions(logits, gold, codes=("en",)):
    """From (languages, questions, layers, options) logits and (languages, questions) gold."""
    _, n, layers, options = logits.shape
    items = pd.DataFrame(
        {
            "language": np.repeat(codes, n),
            "item": [f"q{index:05}" for index in range(n)] * len(codes),
            "subject": "",
            "gold": np.array(list(LETTERS))[gold.ravel()],
        }
    )
    flat = logits.reshape(-1, layers, options)
    return Predictions(
        model="synthetic",
        benchmark="synthetic",
        items=items,
        layer_numbers=list(range(1, layers + 1)),
        logprobs=flat - np.logaddexp.reduce(flat, axis=-1, keepdims=True),
    )


def trajectories(logits, gold, codes=("en",)):
    info = RunInfo(run="0" * 12, model="", benchmark="", layers=logits.shape[2], spec={"imported": True})
    return loading.from_rows(as_rows(predictions(logits, gold, codes)), info, View())


def calibrated(rng, n, languages=1, scale=2.0):
    """Calibrated (languages, n, 4) logits and gold. Translations share most of their luck."""
    logits = scale * (0.9 * rng.normal(size=(n, 4)) + 0.436 * rng.normal(size=(languages, n, 4)))
    return logits, (logits + rng.gumbel(size=(n, 4))).argmax(axis=-1)


def layered(seed=0, n=400, codes=("en", "de")):
    """Layer 1 guesses and says so, 2 is noisy, 3 is calibrated, and the last is noisy and too sure."""
    rng = np.random.default_rng(seed)
    true, gold = calibrated(rng, n, len(codes))
    noise = rng.normal(size=(3, *true.shape))
    layers = [0.01 * noise[0], true + 2 * noise[1], true, 3 * (true + noise[2])]
    return np.stack(layers, axis=2), gold, codes
