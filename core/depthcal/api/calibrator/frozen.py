"""A calibrator's method and thresholds, applied to trajectories from any source."""

import math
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
from depthcal.records.errors import InputError
from depthcal.records.trajectories import Trajectories


class FittedCalibration:
    """A fitted method with its thresholds. Applying it changes nothing, so threads may share it."""

    def __init__(self, file: CalibratorFile) -> None:
        self.file, self.kind = file, every_method()[file.method]
        self._params = {ANY: file.params[ANY]} | file.params
        self._lens = lenses.lens_of(file.info, file.view)

    def code_for(self, language: str) -> str:
        """Return the language whose parameters and threshold serve this one.

        A run without languages serves any.
        """
        if not isinstance(language, str):
            raise InputError(f"`language` is a code such as 'de', and {language!r} is not.")
        code = languages.among(language, self.file.status)
        return languages.UNDETERMINED if list(self.file.status) == [languages.UNDETERMINED] else code

    def _through_lens(self, data: Trajectories) -> Trajectories:
        if isinstance(self._lens, FittedLens) and self.file.lens_parameters and self.kind.uses_layers:
            return with_scores(data, self._lens.apply(data, self.file.lens_parameters))
        return data

    def apply(self, data: Trajectories, mixer: Mixer | None = None) -> tuple[Prediction, NDArray]:
        """Return the prediction for one language's items as they were recorded, and where it abstains."""
        code = self.code_for(data.languages[0])
        if code not in data.codes:
            data = replace(data, codes=(code,), language=np.zeros_like(data.language))
        method = self.kind(self.file.fitting, mixer)
        method.params = self._params
        try:
            prediction = method.apply(self._through_lens(data))
        except UnavailableError as error:
            raise InputError(
                f"The method {method.id} cannot read these questions. {error.message}"
            ) from error
        if code in self.file.raw_thresholds:
            abstains = data.confidence[:, -1] < self.file.raw_thresholds[code]
        else:
            abstains = prediction.confidence < self.file.thresholds.get(code, math.inf)
        return prediction, abstains | (prediction.answer < 0)
