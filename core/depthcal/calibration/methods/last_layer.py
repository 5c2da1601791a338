"""The trained read-outs, on the last layer alone.

A read-out that is trained on labels can learn a task that the model's own head was never taught. That is a
gain from the labels and not from depth, so the layers must beat these too.
"""

from functools import partial

from depthcal.calibration.methods import selection
from depthcal.calibration.methods.attention_heads import AttentionHeads
from depthcal.calibration.methods.base import CalibrationMethod, Prediction, Selector
from depthcal.calibration.methods.head import Head
from depthcal.calibration.methods.probe import Probe
from depthcal.records.hashing import JsonObject
from depthcal.records.overriding import override
from depthcal.records.trajectories import Trajectories


class _OnLastLayer(CalibrationMethod[JsonObject]):
    """Shows the next base class nothing but the last layer."""

    uses_layers = in_paper = False

    @classmethod
    @override
    def applies_to(cls, data: Trajectories) -> bool:
        return data.activations is not None and data.layers > 1

    @override
    def fit(self, data: Trajectories, select: Selector) -> None:
        last = data.last_layer()
        super().fit(last, partial(selection.select, last))  # type: ignore[safe-super]

    @override
    def adapt(self, unlabelled: Trajectories) -> None:
        super().adapt(unlabelled.last_layer())

    @override
    def apply_together(self, data: Trajectories) -> Prediction:
        return super().apply_together(data.last_layer())


class LastLayerProbe(_OnLastLayer, Probe):
    """`probe` on the last layer's state."""

    id = "last-layer-probe"
    title = "Probe on the last layer"
    summary = "Keeps the final answer, and predicts whether it is right from the last layer's state."


class LastLayerHead(_OnLastLayer, Head):
    """`head` on the last layer's state."""

    id = "last-layer-head"
    title = "Trained head on the last layer"
    summary = "Trains a new linear classifier on the last layer's hidden states."


class LastLayerAttention(_OnLastLayer, AttentionHeads):
    """`attention-heads` with the last layer's heads and scores."""

    id = "last-layer-attention"
    title = "Attention heads of the last layer"
    summary = "Scores each option from the attention that the last layer's heads pay to it."
