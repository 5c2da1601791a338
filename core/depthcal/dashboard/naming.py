"""Settings by the names of the widgets that set them."""

from depthcal.commands import as_flag
from depthcal.errors import Setting

WIDGETS = {
    "lens": "Lens",
    "readout": "Read-out",
    "confidence": "Confidence",
    "match": "An answer is right by",
    "languages": "Languages",
    "subjects": "Subjects",
    "folds": "Held out",
    "fit_on": "Fit on",
    "model": "Model",
    "benchmark": "Benchmark",
    "data": "Local copy",
    "limit": "Questions per language",
    "shots": "Shots",
    "samples": "Samples",
    "encoding": "Encoding",
    "sheet": "Sheet",
    "columns": "Columns",
    "scores": "Scores are",
    "missing": "An empty score",
    "scale": "Certainty is",
    "language": "Language of unmarked rows",
    "answers": "Answers are written as",
    "duplicates": "Of two rows with one id",
}


def as_widget(mentioned: Setting) -> str:
    """A setting that has no widget is named as the flag of `depthcal` that sets it."""
    if mentioned.name not in WIDGETS:
        return f"`{as_flag(mentioned)}`"
    label = f"“{WIDGETS[mentioned.name]}”"
    return label if mentioned.value is None else f"{label} set to {mentioned.value}"
