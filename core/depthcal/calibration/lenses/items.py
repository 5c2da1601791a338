"""What the trajectories of every kind of run have in common."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.calibration import groups
from depthcal.records import languages
from depthcal.records.measurements import Measurements
from depthcal.records.trajectories import Trajectories


def trajectories(measurements: Measurements, confidence: NDArray, correct: NDArray) -> Trajectories:
    """Return trajectories without options, from (items, layers) confidences and outcomes.

    If these have fewer layers than the run, they belong to its last layers.
    """
    codes = languages.in_order(pd.unique(measurements.language))
    question, grouping = groups.find(measurements)
    return Trajectories(
        grouping=grouping,
        codes=tuple(codes),
        layer_numbers=measurements.layer_numbers[-confidence.shape[1] :],
        row=np.arange(len(measurements)),
        language=pd.Index(codes).get_indexer(measurements.language),
        item=measurements.item,
        question=question,
        subject=measurements.subject,
        gold=np.full(len(measurements), -1, dtype=np.int16),
        n_options=np.zeros(len(measurements), dtype=np.int32),
        answer=np.full(confidence.shape, -1, dtype=np.int16),
        confidence=confidence,
        correct=correct,
    )
