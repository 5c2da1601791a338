"""How a command takes its options: in dataclasses, and each only once."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any, get_type_hints

from typer.core import TyperCommand
from typing_extensions import override


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return [
        parameter.replace(annotation=hints[name], kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command as Typer is to see it: each dataclass parameter is spread out into its fields."""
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


class WarnsOfRepeats(TyperCommand):
    """A flag that takes one value keeps its last, and says so if it was given several."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                print(
                    f"Warning: {option.opts[0]} is given {count} times. Only the last counts.",
                    file=sys.stderr,
                )
        return super().parse_args(ctx, args)
