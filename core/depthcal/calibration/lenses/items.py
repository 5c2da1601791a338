"""What the trajectories of every kind of run have in common."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.records import languages
from depthcal.records.measurements import Measurements
from depthcal.records.trajectories import Trajectories


def trajectories(found: Measurements, confidence: NDArray, correct: NDArray) -> Trajectories:
    """These items with no options. A confidence with fewer layers than the run belongs to its last ones."""
    codes = languages.in_order(pd.unique(found.language))
    return Trajectories(
        codes=tuple(codes),
        layer_numbers=found.layer_numbers[-confidence.shape[1] :],
        row=np.arange(len(found)),
        language=pd.Index(codes).get_indexer(found.language),
        item=found.item,
        question=pd.factorize(found.item, sort=True)[0],
        subject=found.subject,
        gold=np.full(len(found), -1, dtype=np.int16),
        n_options=np.zeros(len(found), dtype=np.int32),
        answer=np.full(confidence.shape, -1, dtype=np.int16),
        confidence=confidence,
        correct=correct,
    )
