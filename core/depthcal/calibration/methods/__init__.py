"""Calibration methods. A new one is a `CalibrationMethod` subclass and a line in `METHODS`."""

from depthcal.calibration.methods import baselines, last_layer, mixes
from depthcal.calibration.methods.attention_heads import AttentionHeads
from depthcal.calibration.methods.base import CalibrationMethod, Prediction, UnavailableError
from depthcal.calibration.methods.debiased import Debiased
from depthcal.calibration.methods.ensemble import LayerEnsemble
from depthcal.calibration.methods.head import Head
from depthcal.calibration.methods.probe import Probe
from depthcal.calibration.methods.stack import Stack

# From simple to complex. A method is recommended over an earlier one only if it shows a gain.
_IN_ORDER: tuple[type[CalibrationMethod], ...] = (
    baselines.BaseRate,
    baselines.Final,
    baselines.Temperature,
    baselines.TemperaturePerLanguage,
    baselines.PlattPerLanguage,
    baselines.Isotonic,
    baselines.PlattPerSubject,
    Debiased,
    last_layer.LastLayerProbe,
    last_layer.LastLayerHead,
    last_layer.LastLayerAttention,
    mixes.BestLayer,
    mixes.BestLastProb,
    mixes.BestLastHidden,
    mixes.GoodLayersProb,
    mixes.GoodLayersHidden,
    mixes.Contrastive,
    mixes.Steering,
    LayerEnsemble,
    Stack,
    Head,
    Probe,
    AttentionHeads,
)
METHODS = {method.id: method for method in _IN_ORDER}

__all__ = ["METHODS", "CalibrationMethod", "Prediction", "UnavailableError"]
