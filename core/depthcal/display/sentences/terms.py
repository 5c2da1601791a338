"""A glossary of technical terms, in plain words."""

import re
from collections.abc import Collection

# By term: how it is recognised in a text, and what it means.
_TERMS = {
    "ECE": (
        r"\bECE\b",
        "is the average distance between how sure the model says it is and how often it is right. "
        "Lower is better.",
    ),
    "The noise floor": (
        r"\b[Nn]oise floor",
        "is the ECE that even a perfectly calibrated model would show on so few questions.",
    ),
    "The gap": (r"\bGap\b", "is mean confidence minus accuracy, so above 0 is overconfident."),
    "The Brier score": (
        r"\bBrier",
        "is the mean squared distance between confidence and outcome. Lower is better.",
    ),
    "AUROC": (r"\bAUROC", "is how often a right answer is more confident than a wrong one. 50% is chance."),
    "Answer loss": (
        r"\b[Aa]nswer loss",
        "counts both wrong answers and misplaced confidence: it is the error rate plus the mean squared "
        "distance between confidence and outcome. Lower is better.",
    ),
    "A lens": (r"\b[Ll]ens", "is a way to read an answer from a layer before the last."),
    "An informed layer": (
        r"\binformed layer",
        "beats chance, and is at least halfway from it to the last layer's accuracy. One that knows less can "
        "look well calibrated just by being unsure.",
    ),
    "The read-out": (
        r"\b[Rr]ead-out",
        "says whether an answer is chosen among the option letters, or among all the model's tokens.",
    ),
    "Entropy": (r"\b[Ee]ntropy", "says how widely a layer spreads its bets over all tokens."),
    "A temperature": (
        r"\b[Tt]emperature",
        "is one number that makes a model more or less sure, and changes none of its answers.",
    ),
    "Held-out questions": (r"\b[Hh]eld.out\b", "are those that a method was not fitted on."),
}


def found_in(text: str, known: Collection[str] = ()) -> dict[str, str]:
    """Return the terms in a text that are not `known`, each with the words that explain it."""
    return {
        term: meaning
        for term, (pattern, meaning) in _TERMS.items()
        if term not in known and re.search(pattern, text)
    }
