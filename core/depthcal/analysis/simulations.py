"""Simulated models for the lessons, and the figures of any confidences."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from depthcal.analysis import scores
from depthcal.calibration.fitting.arrays import log_odds
from depthcal.records.settings import Bins
from depthcal.records.trajectories import Outcomes

_MANY = 4000
TOO_SURE_BY = 2.5  # the temperature that mends the overconfident model


def honest(n: int, seed: int = 0) -> Outcomes:
    """A model that is right exactly as often as it says."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.05, 1, n)
    return confidence, rng.random(n) < confidence


def overconfident(temperature: float) -> Outcomes:
    """A model that is too sure, under a temperature."""
    confidence, correct = honest(_MANY)
    return expit(TOO_SURE_BY * log_odds(confidence) / temperature), correct


def blurred(percent: int) -> Outcomes:
    """An honest model that states its overall accuracy for so many of its answers."""
    confidence, correct = honest(_MANY)
    chosen = np.random.default_rng(1).random(_MANY) < percent / 100
    return np.where(chosen, correct.mean(), confidence), correct


def figures(series: Mapping[str, Outcomes], bins: Bins) -> pd.DataFrame:
    """A row of the usual figures for each series, which `who` names."""
    return pd.DataFrame({"who": name} | scores.plain(*outcomes, bins) for name, outcomes in series.items())
