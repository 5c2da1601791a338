"""A calibrator's method and thresholds, applied to trajectories from any source."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from depthcal.api.calibrator.file import CalibratorFile
from depthcal.calibration import lenses
from depthcal.calibration.lenses.base import FittedLens, with_scores
from depthcal.calibration.methods import Prediction, UnavailableError
from depthcal.calibration.methods.base import ANY, Mixer
from depthcal.calibration.methods.registry import every_method
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.trajectories import Trajectories


class FittedCalibration:
    """A fitted method with its thresholds. Applying it changes nothing, so threads may share it."""

    def __init__(self, file: CalibratorFile) -> None:
        self.file, self.kind = file, every_method()[file.method]
        self._params = {ANY: file.params[ANY]} | file.params
        lens = lenses.lens_of(file.info, file.view)
        is_fitted = bool(file.lens_parameters) and self.kind.uses_layers
        self._lens = lens if isinstance(lens, FittedLens) and is_fitted else None

    @property
    def learns_options(self) -> bool:
        """Whether the method or its lens has parameters for each option's place."""
        return self.kind.learns_options or self._lens is not None

    @property
    def needs_layers(self) -> bool:
        """Whether the numbers of the model's last layer alone are not enough."""
        return self.kind.uses_layers or self.file.view.max_layer is not None

    def code_for(self, language: str) -> str:
        """Return the language whose parameters and threshold serve this one.

        A run without languages serves any. For other runs, no language means English.
        """
        if not isinstance(language, str):
            raise InputError(f"`language` is a code such as 'de', and {language!r} is not.")
        code, own = language or languages.UNDETERMINED, self.file.status
        if code not in own and code != languages.UNDETERMINED:
            with suppress(ModuleNotFoundError):  # without Babel, a language is known by its code alone
                code = languages.among(code, own)
        if list(own) == [languages.UNDETERMINED]:
            return languages.UNDETERMINED
        return "en" if code == languages.UNDETERMINED and code not in own else code

    def covers(self, code: str) -> bool:
        """Return whether a threshold was certified in this language."""
        return code in self.file.thresholds or code in self.file.raw_thresholds

    def check_classes(self, names: Sequence[str]) -> None:
        """Refuse other options than the classes that all questions of its run shared."""
        if (classes := self.file.classes) and tuple(names) != classes:
            raise InputError(
                f"This calibrator was fitted on the classes {', '.join(classes)}, in that order, and "
                f"guarantees nothing for {', '.join(names)[:200]}. Fit another on those."
            )

    def check_option_count(self, count: int) -> None:
        """Refuse a number of options for which the calibrator has no parameters."""
        file = self.file
        if file.classes and count != len(file.classes):
            raise InputError(
                f"This calibrator was fitted on {len(file.classes)} classes, and these are {count}. Give "
                f"exactly these classes: {', '.join(file.classes)}."
            )
        if self.learns_options and file.most_options and count > file.most_options:
            raise InputError(
                f"The method {file.method} was fitted on at most {file.most_options} options, and these are "
                f"{count}. Fit it on such questions, or make a calibrator with "
                f"{setting('method', 'temperature-per-language')}."
            )

    def check_subjects(self, subjects: Sequence[str] | NDArray) -> None:
        """Refuse items without a subject, if the method needs one."""
        if self.kind.needs_subject and not all(subjects):
            raise InputError(
                f"The method {self.file.method} needs the kind of question. Give {setting('subject')}."
            )

    def apply(self, data: Trajectories, mixer: Mixer | None = None) -> tuple[Prediction, NDArray]:
        """Return the prediction for one language's items as they were recorded, and where it abstains."""
        code = self.code_for(data.languages[0])
        if code != data.languages[0]:
            data = replace(data, codes=(code,), language=np.zeros_like(data.language))
        for count in np.unique(data.n_options).tolist() if data.has_options else ():
            self.check_option_count(count)
        read = with_scores(data, self._lens.apply(data, self.file.lens_parameters)) if self._lens else data
        method = self.kind(self.file.fitting, mixer)
        method.params = self._params
        try:
            prediction = method.apply(read)
        except UnavailableError as error:
            raise InputError(
                f"The method {method.id} cannot read these questions. {error.message}"
            ) from error
        if code in self.file.raw_thresholds:
            answers = data.confidence[:, -1] >= self.file.raw_thresholds[code]
        else:
            answers = prediction.confidence >= self.file.thresholds.get(code, math.inf)
        return prediction, ~answers | (prediction.answer < 0)
