"""Ids that several different questions share."""

from collections.abc import Sequence

import pandas as pd

from depthcal.records.hashing import fingerprint


def told_apart(rows: pd.DataFrame, keys: Sequence[str], scopes: Sequence[str], text: str) -> pd.Series:
    """Return the ids in the column "item", lengthened so that only true repeats share one.

    Args:
        rows: A row per question.
        keys: The columns under which an id may recur, as it does in each language.
        scopes: The columns in which ids may restart, the widest first. If they do, all ids get that
            column as a prefix, so that translations keep sharing theirs.
        text: The column that differs between questions. An id that several still share gets its hash.
    """
    rows = rows[[*keys, *scopes, text, "item"]].copy()

    def is_shared(column: str) -> pd.Series:
        stated = rows[column].where(rows[column] != "")
        return stated.groupby([rows[key] for key in (*keys, "item")]).transform("nunique") > 1

    if not rows.duplicated([*keys, "item"]).any():
        return rows["item"]
    for scope in scopes:
        if is_shared(scope).any():
            rows["item"] = (rows[scope] + "/" + rows["item"]).where(rows[scope] != "", rows["item"])
    shared = is_shared(text)
    rows.loc[shared, "item"] += rows.loc[shared, text].map(lambda asked: f"#{fingerprint(asked)[:8]}")
    return rows["item"]
