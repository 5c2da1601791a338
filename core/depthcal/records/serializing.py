"""Records to and from JSON values, as their type annotations say."""

from functools import cache
from typing import TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")
_adapter = cache(TypeAdapter)


def from_json(kind: type[T], value: object) -> T:
    """Return the record that a JSON value describes. Raises ValueError if it describes none."""
    return _adapter(kind).validate_python(value)  # type: ignore[arg-type]


def to_json(kind: type[T], record: T) -> object:
    """Return a record as values that the json module can write."""
    return _adapter(kind).dump_python(record)  # type: ignore[arg-type]
