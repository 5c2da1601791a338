"""What methods can draw on beyond a run's arrays: cached results, and the model's head."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.methods.base import (
    NEEDS_STATES,
    NO_STATES,
    Mixer,
    NotApplicableError,
    UnavailableError,
)
from depthcal.records.errors import InputError
from depthcal.records.hashing import JsonObject, fingerprint
from depthcal.records.settings import Fitting
from depthcal.records.trajectories import Grouping, Mix, Trajectories

Arrays = dict[str, NDArray]


class NeedsJobError(UnavailableError):
    """A result is not cached, and whoever asked cannot wait for it to be computed."""

    def __init__(self, message: str = "It is computed from the saved hidden states, as a job.") -> None:
        super().__init__(message)


class Results(Protocol):
    """A cache of named arrays."""

    def get(self, keys: Sequence[str]) -> dict[str, Arrays]:
        """Return the results that are cached under any of these keys."""

    def put(self, results: Mapping[str, Arrays]) -> None:
        """Cache results."""


@dataclass(frozen=True)
class FitContext:
    """The cache and the model's head, for the methods of one whole run under one view."""

    data: Trajectories
    results: Results
    reading: JsonObject  # the view, as far as it tells cached results apart
    head: Mixer | None  # without it, slow work is only read from the cache and never done

    def key(self, kind: str, data: Trajectories, fitting: Fitting, *parts: object) -> str:
        """Return the key of a result for these items and settings. It is the same in any store."""
        settings = {name: value for name, value in asdict(fitting).items() if value != ()}
        if data.grouping != Grouping():
            settings["grouping"] = asdict(data.grouping)
        return f"{kind}/{fingerprint((data.fingerprint, self.reading, settings), *parts)}"

    def allow_slow_work(self) -> Mixer:
        """Return the model's head, or raise NeedsJobError if slow work is left to a job."""
        if self.head is None:
            raise NeedsJobError
        return self.head

    @cached_property
    def _languages(self) -> dict[str, Trajectories]:
        return {code: self.data.take(rows) for code, rows in self.data.slices.items()}

    def mix(self, data: Trajectories, mixes: Sequence[Mix]) -> list[Arrays]:
        """Return mixes of these items. A mix needs no labels, so it is computed once for a whole language."""
        whole = self._languages[data.languages[0]]
        lens = [self.reading["lens"]] if "lens" in self.reading else []
        keys = {mix: f"mix/{fingerprint(whole.fingerprint, astuple(mix), *lens)}" for mix in mixes}
        held = self.results.get(list(keys.values()))
        if missing := [mix for mix, key in keys.items() if key not in held]:
            if not whole.has_states:
                raise UnavailableError(NEEDS_STATES) if whole.activations else NotApplicableError(NO_STATES)
            head = self.allow_slow_work()
            try:
                computed = dict(zip((keys[mix] for mix in missing), head(whole, missing), strict=True))
            except InputError as error:
                raise UnavailableError(f"It needs the model's head. {error.message}") from error
            self.results.put(computed)
            held |= computed
        rows = np.searchsorted(whole.row, data.row)
        return [{name: array[rows] for name, array in held[keys[mix]].items()} for mix in mixes]
