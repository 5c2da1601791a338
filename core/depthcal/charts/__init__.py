"""A DataFrame in, a Plotly figure out."""

from depthcal.charts.depth import head_map, lens_grid, scale_and_information
from depthcal.charts.layers import (
    MOST_LINES,
    confidence_against_accuracy,
    grouped_bars,
    heatmap,
    layer_curves,
)
from depthcal.charts.methods import forest, label_curve, risk_coverage, transfer
from depthcal.charts.questions import option_paths, token_heatmap
from depthcal.charts.reliability import reliability_diagram, reliability_grid
from depthcal.charts.theme import CONFIG

__all__ = [
    "CONFIG",
    "MOST_LINES",
    "confidence_against_accuracy",
    "forest",
    "grouped_bars",
    "head_map",
    "heatmap",
    "label_curve",
    "layer_curves",
    "lens_grid",
    "option_paths",
    "reliability_diagram",
    "reliability_grid",
    "risk_coverage",
    "scale_and_information",
    "token_heatmap",
    "transfer",
]
