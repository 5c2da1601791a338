"""What a run opens with. The store keeps these tables, so that Home reads and fits as little as it can."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from depthcal.analysis.crossfit import applicable
from depthcal.analysis.verdict import Verdict
from depthcal.api.methods import Methods
from depthcal.api.stored import StoredRun
from depthcal.api.tables import Scores
from depthcal.calibration.methods import METHODS
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.settings import View
from depthcal.store.results import FOR_PAGES

VERSION = 1  # raise it when one of these tables or the verdict changes, to retire the kept ones


def _key(*parts: object) -> str:
    return f"{FOR_PAGES}{fingerprint(VERSION, *parts)}"


def _recall(stored: StoredRun, key: str) -> JsonObject | None:
    with suppress(LookupError, ValueError):
        return json.loads(stored.results.get([key])[key]["json"].tobytes())
    return None


def _keep(stored: StoredRun, key: str, content: JsonObject) -> None:
    text = json.dumps(content)
    if text != json.dumps(_recall(stored, key)):
        stored.results.put({key: {"json": np.frombuffer(text.encode(), dtype=np.uint8)}})


def _columns(table: pd.DataFrame) -> JsonObject:
    return table.astype(object).where(table.notna(), np.nan).to_dict("list")


def summary(stored: StoredRun, view: View, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The final layer's summary. While the run is unchanged, it comes without reading a measurement."""
    key, stamp = _key("summary", asdict(view)), stored.info.stamp
    kept = _recall(stored, key)
    if kept is None or kept["stamp"] != stamp:
        _keep(stored, key, kept := {"stamp": stamp, "table": _columns(compute())})
    return pd.DataFrame(kept["table"])


@dataclass(frozen=True, slots=True)
class MethodSummary:
    """What the fitted methods came to."""

    verdict: Verdict
    rows: pd.DataFrame  # each method's mean over the languages
    waiting_for_job: list[str]

    @staticmethod
    def of(methods: Methods) -> "MethodSummary":
        """It fits them if need be."""
        return MethodSummary(methods.verdict(), methods.rows(), methods.waiting_for_job)


def _headline_key(methods: Methods) -> str:
    viewed = methods.viewed
    versions = [(name, METHODS[name].version) for name in applicable(viewed.whole)]
    items = (viewed.whole.fingerprint, viewed.data.fingerprint, viewed.all_subjects)
    return _key("headline", items, asdict(viewed.view), asdict(methods.fitting), versions)


def keep_headline(methods: Methods) -> None:
    """Fit the methods if need be, and keep what they came to."""
    found = MethodSummary.of(methods)
    content = {
        "verdict": found.verdict.to_json(),
        "rows": _columns(found.rows),
        "waiting": found.waiting_for_job,
    }
    _keep(methods.viewed.stored, _headline_key(methods), content)


def headline(methods: Methods) -> MethodSummary | None:
    """None unless these methods have been compared before, in this store or where its bundle was made."""
    kept = _recall(methods.viewed.stored, _headline_key(methods))
    if kept is None:
        return None
    return MethodSummary(Verdict.from_json(kept["verdict"]), pd.DataFrame(kept["rows"]), kept["waiting"])


def _scale_key(scores: Scores) -> str:
    return _key("scale", scores.data.fingerprint, asdict(scores.viewed.view))


def keep_scale(scores: Scores) -> None:
    """Fit each layer's temperature, and keep the table of scale and information."""
    _keep(scores.viewed.stored, _scale_key(scores), _columns(scores.scale()))


def scale(scores: Scores) -> pd.DataFrame | None:
    """That table, if it has been kept."""
    kept = _recall(scores.viewed.stored, _scale_key(scores))
    return None if kept is None else pd.DataFrame(kept)
