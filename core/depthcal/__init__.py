"""Measure how well every layer of a language model is calibrated, language by language.

The names in `__all__` are the public interface. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from depthcal.records.errors import DepthcalError

if TYPE_CHECKING:
    from depthcal.api.calibrator import Answer, Answers, Calibrator, load_calibrator
    from depthcal.api.functions import from_predictions, list_runs, measure, study
    from depthcal.api.run import Run, open_run
    from depthcal.api.teaching import export_lessons
    from depthcal.calibration.methods.own import Items, Method
    from depthcal.calibration.methods.registry import register

__all__ = [
    "Answer",
    "Answers",
    "Calibrator",
    "DepthcalError",
    "Items",
    "Method",
    "Run",
    "export_lessons",
    "from_predictions",
    "list_runs",
    "load_calibrator",
    "measure",
    "open_run",
    "register",
    "study",
]
_MODULES = {
    "api.functions": ("from_predictions", "list_runs", "measure", "study"),
    "api.calibrator": ("Answer", "Answers", "Calibrator", "load_calibrator"),
    "calibration.methods.own": ("Items", "Method"),
    "calibration.methods.registry": ("register",),
    "api.run": ("Run", "open_run"),
    "api.teaching": ("export_lessons",),
}


def __getattr__(name: str) -> object:
    """Import on first use, so that the command line starts at once."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"depthcal.{module}"), name)
    raise AttributeError(f"module 'depthcal' has no attribute {name!r}")


def __dir__() -> list[str]:
    """For a notebook's completion."""
    return __all__
