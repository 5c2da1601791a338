"""The normed lens: a layer's state goes through everything that follows the model's last block."""

from depthcal.calibration.lenses.base import Lens, lacks_recording
from depthcal.records.overriding import override
from depthcal.records.runs import RunInfo
from depthcal.records.settings import RecordedLens


class Normed(Lens):
    """The logit lens."""

    id = "normed"
    summary = "Each layer goes through the model's own final norm and head."

    @override
    def lacks(self, info: RunInfo) -> str | None:
        return lacks_recording(info, "normed")

    @override
    def recorded_lens(self, info: RunInfo) -> RecordedLens:
        return "normed"
