"""Runs with a known truth, made without a model."""

from dataclasses import dataclass, replace

import numpy as np

from depthcal.analysis.comparison import Comparison
from depthcal.analysis.crossfit import Training, cross_fit
from depthcal.calibration import lenses
from depthcal.ingest.importers.imported import Predictions
from depthcal.records.measurements import Choices, StatedConfidences
from depthcal.records.results import PLACES
from depthcal.records.settings import Fitting, View


def _items(codes, n, layers):
    return {
        "layer_numbers": tuple(range(1, layers + 1)),
        "language": np.repeat(np.array(codes, dtype=object), n),
        "item": np.array([f"q{index:05}" for index in range(n)] * len(codes), dtype=object),
        "subject": np.full(n * len(codes), "", dtype=object),
    }


def choices(logits, gold, codes=("en",)):
    """From (languages, questions, layers, options) logits and (languages, questions) gold."""
    _, n, layers, options = logits.shape
    flat = logits.reshape(-1, layers, options)
    return Choices(
        gold=gold.ravel().copy(),
        n_options=np.isfinite(flat[:, 0]).sum(axis=1),
        logprobs=(flat - np.logaddexp.reduce(flat, axis=-1, keepdims=True)).astype(np.float32),
        **_items(codes, n, layers),
    )


def stated(confidence, correct, codes=("en",)):
    """From (items, layers) confidences and verdicts, one language after another."""
    count, layers = confidence.shape
    correct = np.broadcast_to(correct.reshape(count, -1), confidence.shape)
    return StatedConfidences(
        confidence=confidence, correct=correct, **_items(codes, count // len(codes), layers)
    )


def as_import(measurements, **texts):
    return Predictions(model="synthetic", benchmark="synthetic", measurements=measurements, texts=texts)


def predictions(logits, gold, codes=("en",)):
    return as_import(choices(logits, gold, codes))


@dataclass
class Activations:
    """Side files in memory: (items, layers, width) states, and (items, layers, heads, options, places)."""

    all_states: np.ndarray
    all_attention: np.ndarray

    def has_states(self, rows):
        return True

    has_attention = has_states

    def states(self, rows, layers):
        return self.all_states[rows][:, list(layers)]

    def attention(self, rows, layers):
        return self.all_attention[rows][:, list(layers)]


def noise_inside(rng, logits, width=16, heads=3):
    """States and attention that say nothing."""
    codes, n, layers, options = logits.shape
    attention = rng.standard_normal((codes * n, layers, heads, options, len(PLACES)), dtype=np.float32)
    return Activations(rng.standard_normal((codes * n, layers, width), dtype=np.float32), attention)


def read(measurements):
    return lenses.read(measurements, View())


def trajectories(logits, gold, codes=("en",), activations=None):
    return read(replace(choices(logits, gold, codes), side_files=activations))


def fit(name, data, **settings):
    return Training(data, Fitting(**settings)).fit(name)


def compare(data, methods=None, **settings):
    return Comparison(cross_fit(data, Fitting(**settings), methods=methods))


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


def barely_knowing(n=3000):
    """Layer 1 is right a third of the time and says so. Layer 2 knows as much as the last, and is surer."""
    rng = np.random.default_rng(0)
    true, gold = calibrated(rng, n)
    faint = 0.04 * (true + 10 * rng.normal(size=true.shape))
    return np.stack([faint, 6 * true, 2 * true], axis=2), gold
