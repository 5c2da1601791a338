"""Settings by the names of the widgets that set them."""

from depthcal.records.commands import as_flag
from depthcal.records.errors import Setting

_OF_A_NEW_RUN = {
    "model": "Model",
    "benchmark": "Benchmark",
    "data": "Local copy",
    "limit": "Questions per language",
    "shots": "Shots",
    "samples": "Samples",
    "tokenizer": "Tokenizer",
    "endpoint": "Server",
    "scoring": "Score options by",
    "labels": "Labels",
    "think": "Tokens of thought",
    "orders": "Orders of the options",
    "dtype": "Number format",
    "states": "Keep hidden states",
    "chat": "Use the chat template",
}
WIDGETS = _OF_A_NEW_RUN | {
    "lens": "Lens",
    "readout": "Read-out",
    "confidence": "Confidence",
    "match": "An answer is right by",
    "languages": "Languages",
    "subjects": "Subjects",
    "folds": "Held out",
    "fit_on": "Fit on",
    "encoding": "Encoding",
    "sheet": "Sheet",
    "columns": "Columns",
    "scores": "Scores are",
    "missing": "An empty score",
    "scale": "Certainty is",
    "decimal": "Decimal mark",
    "language": "Language of unmarked rows",
    "answers": "Answers are written as",
    "duplicates": "Of two rows with one id",
}


def as_widget(mentioned: Setting) -> str:
    """Name a setting by its widget, or by its flag if it has no widget."""
    name, value = mentioned.name, mentioned.value
    if name not in WIDGETS:
        return f"`{as_flag(mentioned)}`"
    label = f"“{WIDGETS[name]}”"
    if isinstance(value, bool):
        label += " ticked" if value else " unticked"
    elif value is not None:
        label += f" set to {value}"
    return f"{label} on the Runs page" if name in _OF_A_NEW_RUN else label
