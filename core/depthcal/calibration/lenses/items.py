"""What the trajectories of every kind of run have in common."""

import numpy as np
from numpy.typing import NDArray

from depthcal.records import languages
from depthcal.records.measurements import Measurements
from depthcal.records.trajectories import Grouping, Trajectories


def _groups(measurements: Measurements) -> tuple[NDArray, Grouping]:
    """Return each item's group. A calibrator's items have no ids, and are not grouped."""
    if not any(measurements.item):
        return np.arange(len(measurements)), Grouping()
    from depthcal.calibration import groups  # it needs pandas and SciPy

    return groups.find(measurements)


def trajectories(measurements: Measurements, confidence: NDArray, correct: NDArray) -> Trajectories:
    """Return trajectories without options, from (items, layers) confidences and outcomes.

    If these have fewer layers than the run, they belong to its last layers.
    """
    codes = languages.in_order(measurements.language)
    index_of = {code: index for index, code in enumerate(codes)}
    question, grouping = _groups(measurements)
    return Trajectories(
        grouping=grouping,
        codes=tuple(codes),
        layer_numbers=measurements.layer_numbers[-confidence.shape[1] :],
        row=np.arange(len(measurements)),
        language=np.fromiter(map(index_of.get, measurements.language), int, len(measurements)),
        item=measurements.item,
        question=question,
        subject=measurements.subject,
        gold=np.full(len(measurements), -1, dtype=np.int16),
        n_options=np.zeros(len(measurements), dtype=np.int32),
        answer=np.full(confidence.shape, -1, dtype=np.int16),
        confidence=confidence,
        correct=correct,
    )
