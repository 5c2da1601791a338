"""How figures are named, explained and printed, the same in the dashboard, terminal and reports."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from depthcal import languages

MISSING = "–"


@dataclass(frozen=True, slots=True)
class Column:
    key: str
    title: str
    help: str = ""
    kind: Literal["text", "language", "rate", "change", "count", "decimal", "verdict"] = "rate"
    best: Literal["low", "high"] | None = None

    @property
    def numeric(self) -> bool:
        return self.kind in ("rate", "change", "count", "decimal")

    def show(self, value: Any) -> str:
        if value is None or value is pd.NA or value != value:
            return MISSING
        if self.kind == "language":
            return "All languages" if value == "all" else languages.name(value)
        if self.kind == "verdict":
            return "right" if value else "wrong"
        if self.kind in ("rate", "change"):
            return format(100 * value, "+z.1f" if self.kind == "change" else ".1f")
        return format(value, {"count": ",.0f", "decimal": ".2f", "text": ""}[self.kind])

    def interval(self, row: Mapping[Any, Any]) -> str:
        low, high = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        return "" if low is None or low != low else f"{self.show(low)} to {self.show(high)}"

    def is_best(self, row: Mapping[Any, Any], table: pd.DataFrame) -> bool:
        if self.best is None or self.show(row.get(self.key)) == MISSING:
            return False
        values = table[self.key]
        low, high = self.show(values.min()), self.show(values.max())
        return low != high and self.show(row[self.key]) == (low if self.best == "low" else high)


def text(key: str, title: str) -> Column:
    return Column(key, title, kind="text")


LANGUAGE = Column("language", "Language", kind="language")
N = Column("n", "n", "The number of questions.", "count")
LAYER = Column("layer", "Layer", kind="count")
ACCURACY = Column("accuracy", "Accuracy", "The share of answers that are right.", best="high")
ECE = Column(
    "ece",
    "ECE",
    "Expected calibration error: the average distance between stated confidence and real accuracy. "
    "Lower is better.",
    best="low",
)
FLOOR = Column(
    "floor",
    "Noise floor",
    "The ECE that a perfectly calibrated model would show by chance with these confidences and this "
    "many questions.",
)
SMOOTH = Column("smooth_ece", "Smooth ECE", "ECE with a smoothing kernel in place of bins.")
BRIER = Column(
    "brier", "Brier", "The mean squared distance between confidence and outcome. Lower is better.", best="low"
)
AUROC = Column(
    "auroc",
    "AUROC",
    "How often a right answer is more confident than a wrong one. 50 is chance. Undefined when all are "
    "right or all wrong.",
    best="high",
)
GAP = Column(
    "gap",
    "Gap",
    "Mean confidence minus accuracy: above 0 is overconfident, below 0 underconfident.",
    "change",
)
ENTROPY = Column("entropy", "Entropy", "The spread over the whole vocabulary, in bits.", "decimal")
LOSS = Column(
    "loss", "Answer loss", "Brier score plus error rate. Unlike Brier, it never rewards guessing.", best="low"
)
CHANGE = Column("loss_change", "Change", "Answer loss minus the final layer's. Below 0 is better.", "change")
METHOD = text("method", "Method")
METRICS = {column.key: column for column in (ECE, BRIER, AUROC, ACCURACY, GAP)}

SUMMARY = (text("name", "Language"), N, ACCURACY, ECE, FLOOR, SMOOTH, GAP, BRIER, AUROC)
BY_LAYER = (LANGUAGE, LAYER, N, ACCURACY, ECE, FLOOR, BRIER, AUROC, ENTROPY)
METHODS = (METHOD, ACCURACY, ECE, FLOOR, BRIER, AUROC, LOSS, CHANGE)
ABSTENTION = (
    LANGUAGE,
    text("status", "Status"),
    Column("threshold", "Threshold", "Answer at or above this calibrated confidence. Certified at 95%."),
    Column("coverage", "Coverage", "The share of test questions that are answered at that threshold."),
    Column("risk", "Error seen", "The error rate among those answers."),
    Column("raw_threshold", "Raw threshold", "The certified threshold on the model's own confidence."),
    Column(
        "labels_needed",
        "Labels needed",
        "About how many labelled questions would settle it, at the error rate seen so far.",
        "count",
    ),
)

TABLE_STYLE = """
.dc-scroll { overflow-x: auto; }
.dc-scroll.dc-tall { max-height: 30rem; overflow-y: auto; }
table.dc { width: 100%; border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums; }
table.dc th { font-weight: 600; text-align: left; border-bottom: 2px solid #8886; }
table.dc thead tr th { white-space: normal; vertical-align: bottom; }
table.dc th[title] { cursor: help; text-decoration: underline dotted #888a; text-underline-offset: .25em; }
table.dc th, table.dc td { padding: .38rem .6rem; vertical-align: top; }
table.dc td { border-bottom: 1px solid #8883; }
table.dc tbody tr:hover { background: #8881; }
table.dc .num { text-align: right; white-space: nowrap; }
table.dc .short { white-space: nowrap; }
table.dc small { display: block; font-size: .72rem; opacity: .68; font-weight: 400; line-height: 1.1; }
table.dc tr.marked { background: #3b82c41c; }
table.dc .best { font-weight: 700; }
table.dc .why { opacity: .7; font-size: .85rem; }
"""


def to_html(table: pd.DataFrame, columns: Sequence[Column], *, marked: str = "", bold: bool = False) -> str:
    """Every cell is escaped. Rows with a true `marked` column are tinted; `bold` marks the best."""

    def head(column: Column) -> str:
        tip = f' title="{html.escape(column.help)}"' if column.help else ""
        return f'<th class="{"num" * column.numeric}"{tip}>{html.escape(column.title)}</th>'

    def cell(column: Column, row: Mapping[Any, Any]) -> str:
        classes = "num " * column.numeric + "best" * (bold and column.is_best(row, table))
        classes += " short" * (len(column.show(row.get(column.key))) < 27)
        small = f"<small>{interval}</small>" if (interval := column.interval(row)) else ""
        shown = html.escape(column.show(row.get(column.key)))
        return f'<td class="{classes}"{" dir=auto" * (not column.numeric)}>{shown}{small}</td>'

    def line(row: Mapping[Any, Any]) -> str:
        if isinstance(reason := row.get("unavailable"), str):
            cells = (
                f'{cell(columns[0], row)}<td class="why" '
                f'colspan="{len(columns) - 1}">{html.escape(reason)}</td>'
            )
        else:
            cells = "".join(cell(column, row) for column in columns)
        return f'<tr class="{"marked" * bool(row.get(marked))}">{cells}</tr>'

    body = "".join(map(line, table.to_dict("records")))
    frame = "dc-scroll" + " dc-tall" * (len(table) > 35)
    return (
        f'<div class="{frame}"><table '
        f'class="dc"><thead><tr>{"".join(map(head, columns))}</tr></thead><tbody>{body}</tbody></table></div>'
    )
