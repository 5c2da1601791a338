"""Short answers: each one with its verdict and confidences, and the paper's Tables 7 to 11."""

from contextlib import suppress
from typing import get_args

import numpy as np
import pandas as pd

from depthcal.analysis import scores
from depthcal.errors import InputError
from depthcal.records import Confidence, Rule, RunInfo, View
from depthcal.store import Store, loading

_QUERY = """
SELECT language, item, subject, question, array_to_string(accepted, ' | ') AS gold,
    answer AS model_answer, coalesce(graded, {verdict}) AS correct, graded IS NOT NULL AS graded, f1,
    confidence[-1] AS "geometric-mean", exp(list_sum(token_logprobs[-1])) AS sequence,
    p_true[-1] AS "p-true", verbalized, consistency AS "self-consistency", verbal_reply
FROM items WHERE run = ? ORDER BY language != 'en', language, item
"""


def listing(store: Store, info: RunInfo, rule: Rule | None = None) -> pd.DataFrame:
    if not info.short_answer:
        raise InputError(f"The run {info.run} has no short answers. Use --table predictions.")
    verdict = f'"{rule}"' if rule in get_args(Rule) else "correct[1]"
    return store.query(_QUERY.format(verdict=verdict), [info.run]).to_pandas()


def by_confidence(store: Store, info: RunInfo, rule: Rule | None = None) -> pd.DataFrame:
    """The final layer's figures per kind of confidence and language, with `all` their mean."""
    frames = []
    for confidence in get_args(Confidence):
        with suppress(InputError):  # no samples were drawn, or no reply held a number
            data = loading.load(store, info, View(confidence=confidence, rule=rule))
            table = scores.summary(data)
            if len(data.languages) == 1:
                table = pd.concat([table, table.assign(language=scores.ALL, name="All languages")])
            kept = table[table["language"].isin([*data.languages, scores.ALL])]
            frames.append(kept.assign(confidence=confidence))
    return pd.concat(frames, ignore_index=True)


def token_grid(stored: dict[str, object]) -> pd.DataFrame:
    """One answer's probability per token and layer."""
    probabilities = np.exp(np.asarray(stored["token_logprobs"], dtype=float))
    layers, count = probabilities.shape
    return pd.DataFrame(
        {
            "layer": np.repeat(np.arange(1, layers + 1), count),
            "position": np.tile(np.arange(count), layers),
            "token": np.tile(np.asarray(stored["answer_tokens"], dtype=object), layers),
            "probability": probabilities.ravel(),
        }
    )


def wide(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """`by_confidence` with a row per language, and a column per kind of confidence."""
    first = table[table["confidence"] == View().confidence]
    result = first[["language", "accuracy", "accuracy_low", "accuracy_high", "floor"]]
    for kind, rows in table.groupby("confidence", sort=False):
        names = {f"{metric}{suffix}": f"{kind}{suffix}" for suffix in ("", "_low", "_high")}
        result = result.merge(rows[["language", *names]].rename(columns=names), on="language", how="left")
    return result.assign(group=result["language"] == scores.ALL)
