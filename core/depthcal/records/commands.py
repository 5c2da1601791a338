"""Settings as a `depthcal` command. Every flag is its Python keyword, with dashes."""

import shlex
from collections.abc import Mapping

from depthcal.records.errors import Setting


def _words(name: str, value: object) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if value is None:
        return [f"--{flag}"]
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]


def as_flag(mentioned: Setting) -> str:
    """Name a setting as the command line does."""
    return shlex.join(_words(mentioned.name, mentioned.value))


def arguments(command: str, *positional: str, settings: Mapping[str, object]) -> list[str]:
    """Return what follows `depthcal`. Settings that are None or empty are left out."""
    words = [command, *positional]
    for name, value in settings.items():
        if value not in (None, "", (), []):
            words += _words(name, value)
    return words


def command_line(command: str, /, *positional: str, **settings: object) -> str:
    """Return the whole command, quoted for a shell."""
    return shlex.join(["depthcal", *arguments(command, *positional, settings=settings)])


def python_call(function: str, *positional: object, **settings: object) -> str:
    """Return the same settings as a call in Python."""
    keywords = (
        f"{name}={list(value) if isinstance(value, tuple) else value!r}"
        for name, value in settings.items()
        if value not in (None, "", ())
    )
    return f"{function}({', '.join([*map(repr, positional), *keywords])})"
