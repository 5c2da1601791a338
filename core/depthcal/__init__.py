"""Measure how well every layer of a language model is calibrated, language by language.

The names in `__all__` are the public interface. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from depthcal.errors import DepthcalError

if TYPE_CHECKING:
    from depthcal.calibrator import Answer, Calibrator, load_calibrator
    from depthcal.run import Run, open_run

__all__ = ["Answer", "Calibrator", "DepthcalError", "Run", "load_calibrator", "open_run"]


def __getattr__(name: str) -> object:
    """Import on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'depthcal' has no attribute {name!r}")
    return getattr(
        import_module("depthcal.run" if name in ("Run", "open_run") else "depthcal.calibrator"), name
    )
