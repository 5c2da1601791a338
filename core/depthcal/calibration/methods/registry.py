"""Add users' methods to the built-in ones: by a call, or from installed packages."""

import inspect
import re
import warnings
from functools import cache
from importlib.metadata import entry_points
from typing import TypeVar

from depthcal.calibration.methods import METHODS, base, own
from depthcal.records.errors import InputError

ENTRY_POINTS = "depthcal.methods"
UserMethod = TypeVar("UserMethod", bound=type[own.Method])


def _add(method: type[own.Method], *, is_plugin: bool) -> None:
    if not (inspect.isclass(method) and issubclass(method, own.Method)) or inspect.isabstract(method):
        raise InputError("`method` must be a subclass of depthcal.Method that has `fit` and `predict`.")
    name = getattr(method, "id", None)
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(
            f'Give {method.__name__} an `id` of letters, digits and dashes, such as "my-method".'
        )
    if name in METHODS and not issubclass(METHODS[name], own.Adapter):
        raise InputError(f"depthcal has a method {name!r} of its own. Give {method.__name__} another `id`.")
    METHODS[name] = own.adapted(method, is_plugin=is_plugin)


@cache
def _add_installed() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            _add(entry.load(), is_plugin=True)
        except Exception as error:  # another package's code can fail in any way
            warnings.warn(
                f"The method {entry.name} is left out: {entry.value} fails ({error}).", stacklevel=2
            )


def every_method() -> dict[str, type[base.CalibrationMethod]]:
    """Return all methods by id: the built-in ones, then those of users."""
    _add_installed()
    return METHODS


def register(method: UserMethod) -> UserMethod:
    """Add a subclass of `Method` to every comparison in this process. It also works as a decorator.

    Registering the same id again replaces your earlier class. To reach the command line and the
    dashboard too, name the class in your package's entry points, under the group
    `depthcal.methods`.
    """
    _add(method, is_plugin=False)
    return method
