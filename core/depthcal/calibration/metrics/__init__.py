"""Calibration metrics on (confidence, correct) pairs, in plain NumPy."""

from depthcal.calibration.metrics.bins import bin_index, ece, noise_floor, reliability, smooth_ece
from depthcal.calibration.metrics.bootstrap import Resampler
from depthcal.calibration.metrics.formulas import answer_loss, auroc, brier, item_losses, wilson

__all__ = [
    "Resampler",
    "answer_loss",
    "auroc",
    "bin_index",
    "brier",
    "ece",
    "item_losses",
    "noise_floor",
    "reliability",
    "smooth_ece",
    "wilson",
]
