"""Charts. Each takes a DataFrame and returns a Plotly figure."""

from depthcal.display.charts.depth import head_map, lens_grid, one_lens, scale_and_information
from depthcal.display.charts.entropy import against_entropy
from depthcal.display.charts.grid import on_a_phone
from depthcal.display.charts.layers import (
    MOST_LINES,
    confidence_against_accuracy,
    grouped_bars,
    heatmap,
    layer_curves,
)
from depthcal.display.charts.methods import (
    label_curve,
    risk_coverage,
    stop_early,
    study_forest,
    transfer,
)
from depthcal.display.charts.reliability import reliability_diagram, reliability_grid, reliability_player
from depthcal.display.charts.savings import savings
from depthcal.display.charts.single_question import flip_counts, option_paths, token_heatmap
from depthcal.display.charts.theme import CONFIG, words_of

__all__ = [
    "CONFIG",
    "MOST_LINES",
    "against_entropy",
    "confidence_against_accuracy",
    "flip_counts",
    "grouped_bars",
    "head_map",
    "heatmap",
    "label_curve",
    "layer_curves",
    "lens_grid",
    "on_a_phone",
    "one_lens",
    "option_paths",
    "reliability_diagram",
    "reliability_grid",
    "reliability_player",
    "risk_coverage",
    "savings",
    "scale_and_information",
    "stop_early",
    "study_forest",
    "token_heatmap",
    "transfer",
    "words_of",
]
