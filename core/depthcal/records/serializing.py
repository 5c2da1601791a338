"""Records from JSON values, as their type annotations say.

pydantic would do this, but a calibrator must load with NumPy alone.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
_annotations = cache(get_type_hints)


def _record(kind: Any, saved: Mapping[str, object]) -> object:  # noqa: ANN401
    kinds = {field.name: _annotations(kind)[field.name] for field in fields(kind)}
    needed = {field.name for field in fields(kind) if field.default is field.default_factory is MISSING}
    if lacking := needed - set(saved):
        raise ValueError(f"a {kind.__name__} lacks {min(lacking)!r}")
    if (unknown := set(saved) - set(kinds)) and getattr(kind, "refuses_unknown_fields", False):
        raise ValueError(f"a {kind.__name__} has no {min(unknown)!r}")
    return kind(**{name: _value(kinds[name], saved[name]) for name in kinds if name in saved})


def _value(kind: Any, saved: object) -> Any:  # noqa: ANN401
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for part in parts:
            with suppress(ValueError):
                return _value(part, saved)
    elif origin is tuple and isinstance(saved, list | tuple | range):
        return tuple(_value(parts[0], entry) for entry in saved)
    elif origin is dict and isinstance(saved, dict):
        return {key: _value(parts[1], entry) for key, entry in saved.items()}
    elif is_dataclass(kind) and isinstance(saved, dict):
        return _record(kind, saved)
    elif isinstance(kind, type) and issubclass(kind, Enum):
        return kind(saved)
    elif kind is float and type(saved) is int:
        return float(saved)
    elif kind in (Any, type(saved)) or (origin is Literal and saved in parts):
        return saved
    raise ValueError(f"{str(saved)[:60]!r} is no {getattr(kind, '__name__', kind)}")


def from_json(kind: type[T], value: object) -> T:
    """Return the record that a JSON value describes. Raises ValueError if it describes none."""
    return _value(kind, value)
