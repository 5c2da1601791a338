"""What a calibrator file holds. It is JSON, and nothing in it runs as code."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

import numpy as np

from depthcal.calibration import lenses
from depthcal.calibration.lenses.base import Parameters
from depthcal.calibration.methods import own
from depthcal.records import serializing
from depthcal.records.coverage import Coverage
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import Question
from depthcal.records.runs import Kind, RunInfo
from depthcal.records.settings import Fitting, RecordedLens, View

FORMAT = 4
KIND = "depthcal-calibrator"
_PLAIN = (
    "method",
    "needs_model",
    "data_fingerprint",
    "target_error",
    "status",
    "thresholds",
    "raw_thresholds",
    "samples",
    "same_answer",
    "fitted_on",
    "provenance",
)


def _from_format_1(content: JsonObject) -> JsonObject:
    """Return the content of a format 1 file as the current format has it."""
    run, view = content["run"], content["view"]
    spec, details = None if "imported" in run["spec"] else run["spec"], run["details"]
    if spec is None:
        # It did not say whether an import had options, but only those need more than a confidence.
        kind = Kind.CHOICE if content["needs_model"] else Kind.STATED
    else:
        kind = Kind.SHORT_ANSWER if "max_new_tokens" in spec else Kind.CHOICE
    described = run | {
        "kind": kind.value,
        "layer_numbers": details.get("layer_numbers") or range(1, run["layers"] + 1),
        "spec": spec,
        "facts": details,
        "name": details.get("name", ""),
        "lens": run["spec"].get("lens", "normed"),
        "match": details.get("rule"),
    }
    read_as = {"readout": view["readout"], "confidence": view["confidence"], "match": view["rule"]}
    return content | {
        "run": described,
        "view": read_as,
        "lens_parameters": {},
        "same_answer": kind is not Kind.CHOICE,
        "fitted_on": [],
    }


@dataclass(frozen=True, slots=True, kw_only=True)
class CalibratorFile:
    """A fitted method, how its run was asked and read, and its thresholds."""

    method: str
    params: JsonObject  # by language
    needs_model: bool  # false if a confidence and a language are all that it needs
    info: RunInfo
    view: View
    fitting: Fitting
    lens_parameters: Parameters  # of a fitted lens
    data_fingerprint: str
    target_error: float
    status: dict[str, str]
    thresholds: dict[str, float]  # on the calibrated confidence
    samples: int
    same_answer: bool  # whether its run's layers only re-scored one answer
    fitted_on: list[str]  # the digests of its run's questions; none in format 1
    shots: dict[str, dict[str, tuple[Question, ...]]]  # by language and subject
    provenance: JsonObject
    raw_thresholds: dict[str, float] = field(default_factory=dict)  # on the model's own, in earlier releases
    # The files of earlier releases lack the rest.
    coverage: dict[str, Coverage] = field(default_factory=dict)  # at each threshold, when it was certified
    most_options: int = 0  # of a question that it was fitted on
    shared_options: dict[str, str] = field(default_factory=dict)  # a hash, where all questions had the same

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes among which all items of its run chose, if they did."""
        return self.info.classes or (self.info.spec and self.info.spec.labels) or ()

    @property
    def layer_numbers(self) -> tuple[int, ...]:
        """The layers of its run, up to the one at which it stops."""
        last = self.view.max_layer
        return tuple(number for number in self.info.layer_numbers if last is None or number <= last)

    @property
    def recorded_lens(self) -> RecordedLens:
        """The recorded lens that its lens starts from."""
        return lenses.lens_of(self.info, self.view).recorded_lens(self.info)

    @property
    def version(self) -> int:
        """The earliest format that can hold it. A release before that would not think, or not stop early."""
        return FORMAT if self.info.think else 2 if self.view.max_layer is None else 3

    def to_json(self) -> JsonObject:
        """Return the file's content."""
        shots = {
            code: {subject: [shot.to_json() for shot in found] for subject, found in by_subject.items()}
            for code, by_subject in self.shots.items()
        }
        return (
            {"format": KIND, "version": self.version, "run": self.info.to_json()}
            | {"view": asdict(self.view), "settings": asdict(self.fitting), "shots": shots}
            | {name: getattr(self, name) for name in _PLAIN}
            | {"coverage": {code: asdict(found) for code, found in self.coverage.items()}}
            | {"most_options": self.most_options, "shared_options": self.shared_options}
            | {"params": own.to_json(self.params, self.method)}
            | {"lens_parameters": {name: array.tolist() for name, array in self.lens_parameters.items()}}
        )

    @staticmethod
    def from_json(content: JsonObject) -> CalibratorFile:
        """Read the content of a file of this format or an earlier one."""
        if content["version"] == 1:
            content = _from_format_1(content)
        return CalibratorFile(
            params=content["params"],
            info=RunInfo.from_json(content["run"]),
            view=serializing.from_json(View, content["view"] | {"languages": (), "subjects": ()}),
            fitting=serializing.from_json(Fitting, content["settings"]),
            lens_parameters={name: np.array(values) for name, values in content["lens_parameters"].items()},
            shots={
                code: {
                    subject: tuple(map(Question.from_json, found)) for subject, found in by_subject.items()
                }
                for code, by_subject in content["shots"].items()
            },
            coverage=serializing.from_json(dict[str, Coverage], content.get("coverage", {})),
            most_options=int(content.get("most_options", 0)),
            shared_options=dict(content.get("shared_options", {})),
            **{name: content[name] for name in _PLAIN},
        )
