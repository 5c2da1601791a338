"""The paper's formula: the head is applied to a layer's state, with no final norm."""

from depthcal.calibration.lenses.base import Lens, lacks_recording
from depthcal.records.overriding import override
from depthcal.records.runs import RunInfo
from depthcal.records.settings import RecordedLens


class Raw(Lens):
    """The logit lens without the norm, which scales a layer's logits by the size of its state."""

    id = "raw"
    summary = "The paper's formula: each layer goes through the head alone, without the final norm."

    @override
    def lacks(self, info: RunInfo) -> str | None:
        return lacks_recording(info, "raw")

    @override
    def recorded_lens(self, info: RunInfo) -> RecordedLens:
        return "raw"
