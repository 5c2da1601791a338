"""A snapshot of a stored run, with the settings under which it is read and fitted.

Every table and chart is a function of a `ViewedRun`. It is immutable and hashable, so a function that is
decorated with `cached` is keyed by the snapshot, every resolved setting and its own arguments.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self, TypeVar

from depthcal.analysis.stopping import LayerChoice
from depthcal.api import lensing
from depthcal.calibration import lenses
from depthcal.calibration.lenses.base import FittedLens
from depthcal.calibration.methods.base import CalibrationMethod
from depthcal.calibration.methods.registry import every_method
from depthcal.records import languages
from depthcal.records.caching import Cache, cached_large
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import JsonObject
from depthcal.records.listeners import Listener
from depthcal.records.privacy import ExportScope
from depthcal.records.runs import RunInfo
from depthcal.records.settings import (
    DEFAULT_BINS,
    DEFAULT_FITTING,
    Bins,
    Fitting,
    Lens,
    Match,
    Settings,
    View,
    resolve,
    take_fields,
)
from depthcal.records.texts import Texts
from depthcal.records.trajectories import Trajectories
from depthcal.store import reading
from depthcal.store.snapshot import Snapshot


def known_languages(name: str, wanted: Sequence[str], offered: Sequence[str]) -> tuple[str, ...]:
    """Return the codes of the languages that the setting `name` lists. The run must have them all."""
    codes = [languages.among(code, offered) for code in wanted]
    if missing := [code for code in codes if code not in offered]:
        raise InputError(
            f"This run has no questions in {missing[0]!r}. Choose {setting(name)} from: {', '.join(offered)}."
        )
    return tuple(languages.in_order(codes))


def _kept_subjects(wanted: Sequence[str], offered: Sequence[str]) -> list[str]:
    """Return the subjects that a view keeps. An empty list means all."""
    left_out = [name[1:] for name in wanted if name.startswith("-") and name not in offered]
    named = [name for name in wanted if name in offered or not name.startswith("-")]
    if missing := [name for name in (*named, *left_out) if name not in offered]:
        choices = ", ".join(filter(None, offered))
        way_out = f"Choose {setting('subjects')} from: {choices}." if choices else "It has no subjects."
        raise InputError(f"This run has no subject {missing[0]!r}. {way_out}")
    kept = [name for name in named or offered if name not in left_out] if wanted else []
    if wanted and not kept:
        raise InputError(f"{setting('subjects')} leaves out every subject of this run.")
    return kept


def _max_layer(info: RunInfo, wanted: object) -> int | None:
    """Return the layer at which the model is to end, or None if it runs to its own end."""
    numbers = info.layer_numbers
    found = next((number for number in numbers if str(number) == str(wanted)), None)
    if wanted is None or found == numbers[-1]:
        return None
    if found is None:
        is_range = numbers[-1] - numbers[0] == info.layers - 1 > 0
        offered = f"{numbers[0]} to {numbers[-1]}" if is_range else ", ".join(map(str, numbers))
        raise InputError(
            f"{setting('max_layer')} takes a layer's number or auto, and cannot be {wanted!r}. This run has "
            f"the layers {offered}."
        )
    lensing.check_can_stop(info)
    return found


def _by_name(view: View, fitting: Fitting, bins: Bins) -> JsonObject:
    return asdict(view) | asdict(fitting) | {"bins": bins.count, "binning": bins.binning}


def _defaults(snapshot: Snapshot) -> JsonObject:
    own = View(lens=snapshot.info.lens, confidence=lensing.default_confidence(snapshot))
    return _by_name(own, DEFAULT_FITTING, DEFAULT_BINS)


def _resolve(snapshot: Snapshot, settings: Settings) -> tuple[View, Fitting, Bins]:
    """Return the settings as they apply to a run: explicit beats preset, which beats the run's own."""
    info = snapshot.info
    unsupported = [] if "raw" in info.recorded_lenses else ["lens"]
    if not info.has_top_token or isinstance(lenses.LENSES[settings.lens or info.lens], FittedLens):
        unsupported.append("readout")
    values = resolve(asdict(settings), _defaults(snapshot), unsupported)
    lenses.check(info, take_fields(View, values))
    for name in ("languages", "fit_on"):
        values[name] = known_languages(name, values[name], info.languages)
    if set(values["fit_on"]) == set(info.languages):
        values["fit_on"] = ()
    if values["match"] == info.match:
        values["match"] = None
    values["max_layer"] = _max_layer(info, values["max_layer"])
    return take_fields(View, values), take_fields(Fitting, values), Bins(values["bins"], values["binning"])


@dataclass(frozen=True, kw_only=True, repr=False)
class ViewedRun:
    """A snapshot under resolved settings. Its measurements are read on first use.

    Lenses and methods are fitted on the `whole` run. The view's languages and subjects choose `data`.
    """

    snapshot: Snapshot
    current_view: View
    fitting: Fitting
    bins: Bins
    known_methods: tuple[type[CalibrationMethod], ...]  # a user can register more
    stored_results: int = 0  # a dashboard's job can store more, and so make more methods available
    choice: LayerChoice | None = None  # how the last layer was chosen, under `max_layer="auto"`
    settings: Settings = field(compare=False)  # as the user gave them
    listener: Listener | None = field(default=None, compare=False)  # follows the fitting

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings | None = None) -> Self:
        """Return a snapshot under these settings, or refuse those that do not fit it."""
        if not snapshot.info.items:
            raise InputError(
                f"The run {snapshot.info.run} has no results: all of its prompts were skipped. Measure "
                "shorter questions."
            )
        settings = settings or Settings()
        view, fitting, bins = _resolve(snapshot, settings)
        methods = tuple(every_method().values())
        return cls(
            snapshot=snapshot,
            current_view=view,
            fitting=fitting,
            bins=bins,
            known_methods=methods,
            settings=settings,
        )

    def with_settings(self, **changes: Any) -> Self:  # noqa: ANN401
        """Return the same snapshot with some settings changed. None gives a setting its default back."""
        changed = self.of(self.snapshot, replace(self.settings, **changes))
        return replace(
            changed, stored_results=self.stored_results, choice=self.choice, listener=self.listener
        )

    def loaded(self) -> Self:
        """Read the measurements now, so that a view that they cannot give is refused now."""
        _ = self.data
        return self

    def for_pictures(self) -> Self:
        """Return the run through the centred lens in place of the normed one, where it can give that."""
        if self.lens == "normed":
            with suppress(InputError):
                return self.with_settings(lens="centred", readout=self.current_view.readout).loaded()
        return self

    def unfiltered(self) -> Self:
        """Return the run in all its languages and subjects, as the methods are fitted on it."""
        return self.with_settings(languages=(), subjects=(), bins=None, binning=None)

    def uncut(self) -> Self:
        """Return the run with all of its model's layers."""
        return replace(self.with_settings(max_layer=None), choice=None)

    def within(self, scope: ExportScope) -> Self:
        """Return the run with only the text that is within an export's scope."""
        hides_text = not scope.text or scope.subjects
        return replace(self, snapshot=self.snapshot.within(scope)) if hides_text else self

    def cache(self, *, large: bool) -> Cache:
        """Return the snapshot's cache."""
        return self.snapshot.cache(large=large)

    @property
    def resolved_settings(self) -> JsonObject:
        """Every setting's value, under its flag's name. `max_layer` is there only if it was given."""
        values = _by_name(self.current_view, self.fitting, self.bins)
        if self.choice:
            values["max_layer"] = "auto"
        elif values["max_layer"] is None:
            del values["max_layer"]
        return values

    @property
    def changed_settings(self) -> JsonObject:
        """The settings that a command must be given to read and fit the run in this way."""
        defaults = _defaults(self.snapshot)
        return {name: value for name, value in self.resolved_settings.items() if value != defaults[name]}

    @property
    def info(self) -> RunInfo:
        """The run's description."""
        return self.snapshot.info

    @property
    def id(self) -> str:
        """The run's id."""
        return self.info.run

    @property
    def model(self) -> str:
        """The model's name."""
        return self.info.model

    @property
    def benchmark(self) -> str:
        """The benchmark's name."""
        return self.info.benchmark

    @property
    def lens(self) -> Lens:
        """The lens through which this view reads the layers."""
        return self.current_view.lens or self.info.lens

    @property
    def match(self) -> Match | None:
        """The rule by which this view grades short answers. None for any other run."""
        return self.current_view.match or self.info.match

    @property
    def languages(self) -> list[str]:
        """The codes of the languages under this view."""
        return self.data.languages

    @property
    def layers(self) -> int:
        """How many layers the run has under this view."""
        return self.data.layers

    @property
    def layer_numbers(self) -> tuple[int, ...]:
        """The numbers of those layers."""
        return self.data.layer_numbers

    @property
    def counts(self) -> dict[str, int]:
        """The number of items in each language under this view."""
        return {code: rows.stop - rows.start for code, rows in self.data.slices.items()}

    @property
    def kept_subjects(self) -> list[str]:
        """The subjects that the view keeps. An empty list means all."""
        return _kept_subjects(self.current_view.subjects, lensing.subjects(self.snapshot))

    @property
    def whole(self) -> Trajectories:
        """Every item of the run, through the view's lens."""
        return lensing.whole(self.snapshot, self.current_view)

    @property
    def data(self) -> Trajectories:
        """The items in the view's languages and subjects."""
        return _filtered(self.snapshot, self.current_view)

    @property
    def texts(self) -> Texts:
        """The text of the items in `data`."""
        return _texts(self.snapshot, replace(self.current_view, lens=None, readout="options", max_layer=None))


AnyRun = TypeVar("AnyRun", bound=ViewedRun)


@cached_large
def _filtered(snapshot: Snapshot, view: View) -> Trajectories:
    subjects = _kept_subjects(view.subjects, lensing.subjects(snapshot))
    data = lensing.whole(snapshot, view).only(view.languages, subjects)
    if not len(data):
        raise InputError(
            f"No question matches both {setting('languages')} and {setting('subjects')}. Widen one of them."
        )
    return data


@cached_large
def _texts(snapshot: Snapshot, view: View) -> Texts:
    data = _filtered(snapshot, view)
    return reading.texts(snapshot, data.language_codes, data.item)
