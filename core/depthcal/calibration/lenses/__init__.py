"""Lenses turn measurements and a `View` into `Trajectories`. To add one, write a file and extend `LENSES`."""

from depthcal.calibration.lenses import confidences, readouts
from depthcal.calibration.lenses.attention import Attention
from depthcal.calibration.lenses.base import FittedLens, Lens
from depthcal.calibration.lenses.centred import Centred
from depthcal.calibration.lenses.normed import Normed
from depthcal.calibration.lenses.raw import Raw
from depthcal.calibration.lenses.tuned import Tuned
from depthcal.records.errors import InputError, setting
from depthcal.records.measurements import Choices, Measurements, ShortAnswers
from depthcal.records.runs import Kind, Recording, RunInfo
from depthcal.records.settings import View
from depthcal.records.trajectories import Trajectories

LENSES: dict[str, Lens] = {lens.id: lens for lens in (Normed(), Raw(), Centred(), Tuned(), Attention())}


def lens_of(info: RunInfo, view: View) -> Lens:
    """Return the lens that the view asks for, or else the run's default lens."""
    return LENSES[view.lens or info.lens]


def check(info: RunInfo, view: View) -> None:
    """Raise InputError, with the way out, if the run cannot be read under this view."""
    lens = lens_of(info, view)
    if reason := lens.lacks(info):
        raise InputError(f"This run cannot give the {lens.id} lens. {reason}")
    if view.readout == "vocabulary" and not info.has_top_token:
        raise InputError(
            "The vocabulary read-out needs a multiple-choice run that depthcal measured, by letters and in "
            f"one order. Use {setting('readout', 'options')}."
        )
    if view.readout == "vocabulary" and isinstance(lens, FittedLens):
        raise InputError(
            f"The {lens.id} lens scores the options alone, and has no top token. "
            f"Use {setting('readout', 'options')}, or {setting('lens', info.lens)}."
        )
    if info.kind is not Kind.SHORT_ANSWER and (view.match or view.confidence != View().confidence):
        raise InputError(
            f"{setting('confidence')} and {setting('match')} apply to short-answer runs only. Leave them out."
        )


def read(measurements: Measurements, view: View, recording: Recording | None = None) -> Trajectories:
    """Return the recorded measurements as trajectories, under the view's read-out, confidence and match."""
    recording = recording or Recording()
    if isinstance(measurements, Choices):
        return readouts.read(measurements, view.readout, recording)
    if isinstance(measurements, ShortAnswers):
        return confidences.of_short_answers(measurements, view, recording)
    return confidences.of_stated(measurements)
