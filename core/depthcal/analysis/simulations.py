"""Simulated models for the lessons, and a table of their metrics."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from depthcal.analysis import scores
from depthcal.calibration.fitting.arrays import log_odds
from depthcal.records.settings import Bins
from depthcal.records.trajectories import Outcomes

_N_ITEMS = 4000
TOO_SURE_BY = 2.5  # the temperature that calibrates the overconfident model


def honest(n: int, seed: int = 0) -> Outcomes:
    """Simulate a calibrated model, which is right as often as it says."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.05, 1, n)
    return confidence, rng.random(n) < confidence


def overconfident(temperature: float) -> Outcomes:
    """Simulate an overconfident model, with this temperature applied."""
    confidence, correct = honest(_N_ITEMS)
    return expit(TOO_SURE_BY * log_odds(confidence) / temperature), correct


def blurred(percent: int) -> Outcomes:
    """Simulate a calibrated model that states only its overall accuracy for `percent` of its answers."""
    confidence, correct = honest(_N_ITEMS)
    chosen = np.random.default_rng(1).random(_N_ITEMS) < percent / 100
    return np.where(chosen, correct.mean(), confidence), correct


def figures(series: Mapping[str, Outcomes], bins: Bins) -> pd.DataFrame:
    """Return a row of the usual metrics for each series, with its name in the column `who`."""
    return pd.DataFrame({"who": name} | scores.plain(*outcomes, bins) for name, outcomes in series.items())
