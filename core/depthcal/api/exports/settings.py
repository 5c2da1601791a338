"""The settings of an export."""

from dataclasses import dataclass
from typing import Literal

from depthcal.records.settings import DEFAULT_FITTING, Fitting

Format = Literal["bundle", "csv", "parquet", "xlsx", "html", "latex", "calibrator"]
TableName = Literal["predictions", "metrics", "methods", "flips", "answers"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Export:
    """What to write. Each format looks at its own settings alone."""

    format: Format
    fitting: Fitting = DEFAULT_FITTING
    table: TableName | None = None
    method: str | None = None  # of a calibrator
    target: float = 0.2
    text: bool | None = None  # None leaves it to `disclosure.holds_text`
    states: bool = False  # whether a bundle holds the hidden states and the attention
    force: bool = False  # whether to replace a file that is not an unedited export
