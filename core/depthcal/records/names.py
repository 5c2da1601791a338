"""The names by which users ask for a run's figures and tables, and for an export's format."""

from typing import Literal

FigureName = Literal[
    "languages", "reliability", "reliability-by-language", "layers", "entropy", "heatmap", "lenses", "scale",
    "heads", "flip", "flip-counts", "question", "translations", "runs", "methods", "before-and-after",
    "chosen-layers", "by-hand", "confidences", "transfer", "labels", "risk-coverage", "stop-early",
    "thinking", "thought",
]  # fmt: skip
TableName = Literal[
    "predictions", "metrics", "methods", "flips", "answers", "languages", "reliability",
    "reliability-by-language", "confidences", "runs", "before-and-after", "chosen-layers", "by-hand",
    "transfer", "labels", "risk-coverage", "stop-early", "thinking", "thoughts",
]  # fmt: skip
Format = Literal["bundle", "csv", "parquet", "xlsx", "html", "latex", "calibrator", "lessons"]
