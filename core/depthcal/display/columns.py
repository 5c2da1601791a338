"""The titles, help texts and formats of table columns, shared by the dashboard, terminal and reports."""

from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from depthcal.display import method_titles
from depthcal.records import languages
from depthcal.records.hashing import JsonObject
from depthcal.records.settings import Metric

MISSING = "–"
Kind = Literal["text", "language", "method", "rate", "change", "count", "decimal", "verdict", "yes or no"]


@dataclass(frozen=True, slots=True)
class Column:
    """A table column: its key in the rows, and how it is shown."""

    key: str
    title: str
    help: str = ""
    kind: Kind = "rate"
    best: Literal["low", "high"] | None = None
    has_interval: bool = True  # whether the rows' interval is shown, where they have one
    accuracy_key: str = "accuracy"  # of the accuracy that belongs to this column's figures

    @property
    def numeric(self) -> bool:
        """Whether the column is aligned as numbers."""
        return self.kind in ("rate", "change", "count", "decimal")

    def show(self, value: object) -> str:
        """Format a value for printing. Rates are in percent."""
        if value is None or value is pd.NA or value != value:
            return MISSING
        if self.kind == "language":
            return languages.label(str(value))
        if self.kind == "method":
            return method_titles.title(str(value))
        if self.kind == "verdict":
            return "right" if value else "wrong"
        if self.kind == "yes or no":
            return "yes" if value else "no"
        if self.kind in ("rate", "change"):
            return format(value, "+z.1%" if self.kind == "change" else "z.1%").removesuffix("%")
        return format(value, {"count": ",.0f", "decimal": "z.2f", "text": ""}[self.kind])

    def interval(self, row: JsonObject) -> str:
        """Format the row's interval for this column, or return "" if it has none."""
        low, high = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        if not self.has_interval or low is None or low != low or low == high == 0:
            return ""
        return f"{self.show(low)} to {self.show(high)}"

    def bare(self) -> "Column":
        """Return the column without its interval."""
        return replace(self, has_interval=False)


def text(key: str, title: str) -> Column:
    """Return a column of plain text."""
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
SAVING = Column(
    "saving",
    "Saves",
    "The share of the final layer's answer loss that it saves. Above 0 is better.",
    "change",
)
CONFIDENCE = Column("confidence", "Confidence")
VERDICT = Column("correct", "Verdict", kind="verdict")
METHOD = Column("method", "Method", kind="method")
METRICS: dict[Metric, Column] = {"ece": ECE, "brier": BRIER, "auroc": AUROC, "accuracy": ACCURACY, "gap": GAP}

SUMMARY = (text("name", "Language"), N, ACCURACY, ECE, FLOOR, SMOOTH, GAP, BRIER, AUROC)
BY_LAYER = (LANGUAGE, LAYER, N, ACCURACY, ECE, FLOOR, BRIER, AUROC, ENTROPY)
# Methods are compared by their paired saving. The final layer's own intervals are in `SUMMARY`.
METHODS = (METHOD, *(column.bare() for column in (ACCURACY, ECE, FLOOR, BRIER, AUROC, LOSS)), SAVING)
SHORTLIST = (METHOD, text("role", "Role"), ACCURACY.bare(), ECE, FLOOR, LOSS.bare(), SAVING)
AT_HOME = Column(
    "home_saving", "Fitted at home", "What it saves when it is fitted on the scored run itself.", "change"
)
AGAINST_WHOLE = Column(
    "saving_vs_whole",
    "Against the whole",
    "The share that it saves of the answer loss of the whole model's best method.",
    "change",
)
ACCURACY_SPLIT = (
    Column(
        "repaired",
        "Tokens repaired",
        "Accuracy gained where the final layer's top token was no option letter.",
        "change",
    ),
    Column("changed", "Answers changed", "Accuracy gained by choosing another option.", "change"),
)
FLIPS = (
    LAYER,
    Column("lost", "Lost", "This layer is right, and the last is wrong.", "count"),
    Column(
        "lost_by_luck",
        "By luck",
        "So many would be lost by a layer that differs from the last at random.",
        "count",
    ),
    Column("won", "Won", "This layer is wrong, and the last is right.", "count"),
    Column("still_lost", "Still lost", "Lost even with the last layer's own letter bias taken off.", "count"),
)
CONFIDENCES = (text("confidence", "Confidence"), N, ECE, FLOOR, BRIER, AUROC)
CLAIMS = (text("claim", "Claim"), text("result", "Result"), text("evidence", "Evidence"))
ORDERS = (
    LANGUAGE,
    N,
    Column(
        "changes", "Answer changes", "The share of questions whose answer is not the same in every order."
    ),
    Column("accuracy_if_stable", "Accuracy where it stays"),
    Column("accuracy_if_changing", "Accuracy where it changes"),
)
_ANSWERED, _CERTIFIED = Column("coverage", "Answered"), Column("certified_coverage", "Certified")
CHECK = (
    LANGUAGE,
    N,
    _ANSWERED,
    _CERTIFIED,
    Column("error", "Error seen"),
    Column("target", "Target"),
    ECE,
    text("result", "Result"),
)
DRIFT = (LANGUAGE, N, _ANSWERED, _CERTIFIED, Column("drift", "Drift", kind="yes or no"))
ABSTENTION = (
    LANGUAGE,
    text("status", "Status"),
    Column("threshold", "Threshold", "The calibrator answers at or above this calibrated confidence."),
    Column("coverage", "Coverage", "The share of test questions that are answered at that threshold."),
    Column("risk", "Error seen", "The error rate among those answers."),
    Column(
        "labels_needed",
        "Labels needed",
        "About how many labelled questions would settle it. Given only where the error rate seen so far is "
        "clearly below the target.",
        "count",
    ),
)
THINKING = (
    LANGUAGE,
    Column("think", "Budget", "The most tokens that the model could think.", "count"),
    Column("length", "Tokens used", "The mean length of a thought.", "count"),
    Column("cut", "Cut", "The share of the thoughts that the budget ended."),
    ACCURACY.bare(),
    CONFIDENCE.bare(),
    ECE,
    Column("accuracy_change", "Accuracy change", kind="change"),
    Column("confidence_change", "Confidence change", kind="change"),
)
STUDY_CALIBRATION = (
    text("title", "Run"),
    Column("n", "n", "The number of questions, in all languages.", "count"),
    ACCURACY,
    ECE,
    Column("ece_english", "ECE, English"),
    Column("ece_high_resource", "ECE, high-resource"),
    Column("ece_low_resource", "ECE, low-resource"),
    Column(
        "answer_depth",
        "Answer forms at depth",
        "The share of the depth at which accuracy is within 2 points of the last.",
    ),
)
STUDY_VERDICTS = (
    text("title", "Run"),
    Column("recommended", "Best method", kind="method"),
    Column("gain", "It saves", "The share of the model's own answer loss that this method saves.", "change"),
    Column(
        "layer_gain",
        "Layers save",
        "The share of the best final-layer baseline's loss that the layers save.",
        "change",
    ),
    text("layers_help", "Layers help"),
)
