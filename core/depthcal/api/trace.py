"""One question through the layers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from depthcal.analysis import item_tables
from depthcal.calibration import lenses
from depthcal.calibration.lenses import confidences
from depthcal.records import measurements
from depthcal.records.questions import option_label
from depthcal.records.results import Generated, Item, LayerReadings, Scored
from depthcal.records.runs import Recording
from depthcal.records.settings import Confidence, RecordedLens, View
from depthcal.records.trajectories import Trajectories

LISTED_CONFIDENCES: tuple[Confidence, ...] = (
    "geometric-mean",
    "sequence",
    "p-true",
    "verbalized",
    "self-consistency",
)


@dataclass(frozen=True, slots=True)
class ItemTrace:
    """An item, with its answer and confidence at every layer."""

    item: Item
    data: Trajectories  # of this item alone
    recorded_lens: RecordedLens
    classes: tuple[str, ...] = ()  # an imported classifier's, which stand in the place of letters

    @staticmethod
    def of_live(item: Item, view: View | None = None, recording: Recording | None = None) -> "ItemTrace":
        """Return the trace of a question that has just been asked, as it was recorded."""
        recording = recording or Recording()
        found = measurements.of_item(item, recording.recorded_lens)
        return ItemTrace(item, lenses.read(found, view or View(), recording), recording.recorded_lens)

    @property
    def reading(self) -> LayerReadings | None:
        """Each layer's top tokens and entropy, for a multiple-choice question that depthcal measured."""
        return self.item.result.readings[self.recorded_lens] if isinstance(self.item.result, Scored) else None

    @property
    def generated(self) -> Generated | None:
        """The short answer, if it is such a question."""
        return self.item.result if isinstance(self.item.result, Generated) else None

    def choice(self, layer: int | None = None) -> tuple[str, float]:
        """Return the option that a layer chose, or "" for none, and how sure it was."""
        at = self.data.index_of(layer)
        chosen, confidence = int(self.data.answer[0, at]), float(self.data.confidence[0, at])
        if self.item.predicted:
            return self.item.predicted[at], confidence
        return self.classes[chosen] if self.classes else option_label(chosen), confidence

    def settled_at(self) -> int:
        """Return the first layer from which the answer no longer changes."""
        changed = np.flatnonzero(self.data.answer[0] != self.data.answer[0, -1])
        return self.data.layer_numbers[changed[-1] + 1 if len(changed) else 0]

    def path(self) -> pd.DataFrame:
        """Return each option's probability at each layer."""
        return item_tables.path(self.data, self.item.question, self.reading, self.classes)

    def tokens(self) -> pd.DataFrame:
        """Return the probability that each layer gives each token of the short answer."""
        assert self.generated is not None
        return item_tables.token_grid(self.generated)

    def top_tokens(self) -> pd.DataFrame:
        """Return each layer's likeliest next tokens and its entropy, from the last layer down."""
        assert self.reading is not None
        layers = zip(self.reading.top_tokens, self.reading.top_probs, strict=True)
        tokens = ["  ·  ".join(f"{token!r} {p:.0%}" for token, p in zip(*top, strict=True)) for top in layers]
        return pd.DataFrame(
            {"layer": self.data.layer_numbers, "tokens": tokens, "entropy": self.reading.entropy}
        )[::-1]

    def confidences(self) -> dict[Confidence, float]:
        """Return each confidence of the short answer at the last layer, with NaN where there is none."""
        found = measurements.of_item(self.item, self.recorded_lens)
        assert isinstance(found, measurements.ShortAnswers)
        return {kind: float(confidences.confidence_of(found, kind)[0, -1]) for kind in LISTED_CONFIDENCES}
