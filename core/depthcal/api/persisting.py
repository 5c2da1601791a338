"""Results that the store keeps too, so that Home opens without reading or fitting a run."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Annotated, Generic, TypeVar, get_type_hints

import numpy as np
import pandas as pd
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from depthcal.api import json_results, lensing
from depthcal.api.viewed import ViewedRun
from depthcal.records.caching import cached
from depthcal.records.hashing import fingerprint
from depthcal.records.settings import View
from depthcal.store.results import FOR_PAGES
from depthcal.store.snapshot import Snapshot

VERSION = 4  # raise it when a persisted function's result changes, to retire the stored ones

T = TypeVar("T")
_adapter = cache(TypeAdapter)
# A DataFrame that can be written as JSON.
Table = Annotated[
    pd.DataFrame,
    PlainValidator(lambda columns: pd.DataFrame(columns)),
    PlainSerializer(lambda table: table.astype(object).where(table.notna(), np.nan).to_dict("list")),
]


@cached
def _content_hash(snapshot: Snapshot, view: View) -> str:
    """Return `lensing.content_hash`. While the run is unchanged, it comes without reading a measurement."""
    key = f"{FOR_PAGES}{fingerprint(VERSION, repr(view))}"
    match json_results.get(snapshot, key):
        case [snapshot.info.stamp, str(known)]:
            return known
    computed = lensing.content_hash(snapshot, view)
    json_results.put(snapshot, key, [snapshot.info.stamp, computed])
    return computed


class Persisted(Generic[T]):
    """Decorates a function of a run, whose result is then cached and also written to the store.

    The key is made of the function's name, the run's content, every resolved setting and the methods'
    versions. So a stored result is found in any store that holds the same items, and in no other.
    """

    def __init__(self, function: Callable[[ViewedRun], T]) -> None:
        self._function, self.__doc__ = function, function.__doc__
        self._type = get_type_hints(function, include_extras=True)["return"]

    def _key(self, run: ViewedRun) -> str:
        view = run.current_view
        recorded = View(
            lens=lensing.recorded_lens(run.snapshot, view), confidence=view.confidence, match=view.match
        )
        versions = [(method.id, method.version) for method in run.known_methods]
        parts = (
            self._function.__name__,
            _content_hash(run.snapshot, recorded),
            run.resolved_settings,
            versions,
        )
        return f"{FOR_PAGES}{fingerprint(VERSION, *parts)}"

    def _compute(self, run: ViewedRun) -> T:
        result = self._function(run)
        json_results.put(run.snapshot, self._key(run), _adapter(self._type).dump_python(result))
        return result

    def __call__(self, run: ViewedRun) -> T:
        """Compute the result, and store it."""
        return run.cache(large=False).call(self._compute, run)

    def stored(self, run: ViewedRun) -> T | None:
        """Return the result if it was computed before, in this store or where the run's bundle was made."""
        with suppress(ValueError):  # nothing is stored, or a bundle holds something else under this key
            return _adapter(self._type).validate_python(json_results.get(run.snapshot, self._key(run)) or "")
        return None

    def stored_or_computed(self, run: ViewedRun) -> T:
        """Return the stored result, or else compute it and store it."""
        found = self.stored(run)
        return self(run) if found is None else found
