"""Let a command take a dataclass of options in the place of the options themselves."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import get_type_hints


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return [
        parameter.replace(annotation=hints[name], kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer is to see it: each dataclass parameter is spread out into its fields."""
    own = _parameters(command)
    groups: dict[str, type] = {
        p.name: p.annotation for p in own if isinstance(p.annotation, type) and is_dataclass(p.annotation)
    }
    spread = [each for p in own for each in (_parameters(p.annotation) if p.name in groups else [p])]

    @wraps(command)
    def gathered(**options: object) -> None:
        built = {
            name: group(**{field.name: options.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**options, **built)

    gathered.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered
