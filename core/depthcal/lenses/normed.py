"""A layer's state goes through all that the model itself does after its last block."""

from typing_extensions import override

from depthcal.lenses.base import Lens, lacks_tail
from depthcal.records.runs import RunInfo
from depthcal.records.views import Tail


class Normed(Lens):
    """The logit lens."""

    id = "normed"
    summary = "Each layer goes through the model's own final norm and head."

    @override
    def lacks(self, info: RunInfo) -> str | None:
        return lacks_tail(info, "normed")

    @override
    def tail(self, info: RunInfo) -> Tail:
        return "normed"
