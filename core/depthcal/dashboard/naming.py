"""Settings by the names of the widgets that set them."""

from depthcal.dashboard.sharing import Sharing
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


def _has_runs_page() -> bool:
    return not Sharing.from_environment().read_only


def on_runs_page(command: str) -> str:
    """Say where a command's work is done: on the Runs page, which a read-only dashboard lacks."""
    return "on the Runs page" if _has_runs_page() else f"with `depthcal {command}`"


def as_widget(mentioned: Setting) -> str:
    """Name a setting by its widget, or by its flag if this dashboard has no widget for it."""
    name, value = mentioned.name, mentioned.value
    if name not in WIDGETS or (name in _OF_A_NEW_RUN and not _has_runs_page()):
        return f"`{as_flag(mentioned)}`"
    label = f"“{WIDGETS[name]}”"
    if isinstance(value, bool):
        label += " ticked" if value else " unticked"
    elif value is not None:
        label += f" set to {value}"
    return f"{label} on the Runs page" if name in _OF_A_NEW_RUN else label
