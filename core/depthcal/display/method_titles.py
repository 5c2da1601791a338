"""The names under which people read of the methods. Programs use their ids."""

from collections.abc import Iterable

from depthcal.calibration.methods import METHODS
from depthcal.display.sentences.words import listed


def title(method: str) -> str:
    """Return a method's title. A user's method that is not registered here keeps its id."""
    return METHODS[method].title if method in METHODS else method


def titles(methods: Iterable[str]) -> dict[str, str]:
    """Return each method's title by its id, as a menu takes them."""
    return {method: title(method) for method in methods}


def quoted(*methods: str) -> str:
    """Name methods within a sentence."""
    return listed([f"“{title(method)}”" for method in methods])
