"""Errors that a user can act on. Each message names the cause and the way out.

The way out is often a setting, which is a flag to the command line, a widget to the dashboard and
an argument to Python. So a message holds `setting("encoding")`, and whoever shows it calls `worded`.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Unicode reserves these two for a program's own use, so no real text holds them.
_MENTION = re.compile('\ufdd0(\\["\\w+", [^\ufdd0\ufdd1]*\\])\ufdd1')


@dataclass(frozen=True, slots=True)
class Setting:
    """A setting by its Python name, perhaps with the value that a message advises."""

    name: str
    value: str | int | bool | None = None


def setting(name: str, value: str | int | bool | None = None) -> str:
    """Return a mention of a setting, to put into a message or a notice."""
    return f"\ufdd0{json.dumps([name, value])}\ufdd1"


def as_argument(mentioned: Setting) -> str:
    """Name a setting as Python does."""
    if mentioned.value is None:
        return f"`{mentioned.name}`"
    return f"`{mentioned.name}={mentioned.value!r}`"


def worded(message: str, naming: Callable[[Setting], str] = as_argument) -> str:
    """Return the message for a reader, with each setting named by `naming`."""
    return _MENTION.sub(lambda match: naming(Setting(*json.loads(match[1]))), message)


class DepthcalError(Exception):
    """A failure with a message for the user. The command line exits with `exit_status`."""

    exit_status = 1

    @property
    def message(self) -> str:
        """The message before its settings are named."""
        return super().__str__()

    @property
    def settings(self) -> list[Setting]:
        """The settings that would cure it."""
        return [Setting(*json.loads(found)) for found in _MENTION.findall(self.message)]

    def __str__(self) -> str:
        return worded(self.message)


class InputError(DepthcalError):
    """A file, model, name or setting that the user gave cannot be used."""

    exit_status = 2


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn the failed import of an optional library into a message that names its extra."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the extra `{extra}`. Install it with `pip install 'depthcal[{extra}]'`, or in "
            f"a checkout with `python3 start.py --with {extra}`."
        ) from error
