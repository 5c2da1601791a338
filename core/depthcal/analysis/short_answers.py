"""Short answers: each one with its verdict and confidences, and the paper's Tables 7 to 11."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from depthcal.analysis import scores
from depthcal.records import languages
from depthcal.records.measurements import ShortAnswers
from depthcal.records.settings import Confidence
from depthcal.records.texts import Texts
from depthcal.records.trajectories import Trajectories


def listing(
    data: Trajectories, texts: Texts, measurements: ShortAnswers, confidences: Mapping[Confidence, NDArray]
) -> pd.DataFrame:
    """Return a row per item of `data`. `confidences` are the last layer's, for all of `measurements`."""
    described = {
        "language": data.language_codes,
        "item": data.item,
        "subject": data.subject,
        "question": texts.question,
        "gold": texts.accepted,
        "model_answer": texts.answer,
        "correct": data.correct[:, -1],
        "graded": ~np.isnan(measurements.grade[data.row]),
        "f1": measurements.f1[data.row],
    }
    stated = {kind: values[data.row] for kind, values in confidences.items()}
    return pd.DataFrame(described | stated | {"verbal_reply": texts.verbal_reply})


def by_confidence(readings: Mapping[Confidence, Trajectories]) -> pd.DataFrame:
    """Return the final layer's metrics per kind of confidence and language, with their mean as `all`."""
    frames = []
    for confidence, data in readings.items():
        table = scores.summary(data)
        if len(data.languages) == 1:
            table = pd.concat([table, table.assign(language=scores.ALL, name=languages.label(scores.ALL))])
        frames.append(
            table[table["language"].isin([*data.languages, scores.ALL])].assign(confidence=confidence)
        )
    return pd.concat(frames, ignore_index=True)


def wide(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Pivot a `by_confidence` table to a row per language and a column per kind of confidence.

    The size, the accuracy and the noise floor are those of the first kind.
    """
    first = table[table["confidence"] == table["confidence"].iloc[0]]
    result = first[["language", "n", "accuracy", "accuracy_low", "accuracy_high", "floor"]]
    for kind, rows in table.groupby("confidence", sort=False):
        names = {f"{metric}{suffix}": f"{kind}{suffix}" for suffix in ("", "_low", "_high")}
        result = result.merge(rows[["language", *names]].rename(columns=names), on="language", how="left")
    return result.assign(group=result["language"] == scores.ALL)
