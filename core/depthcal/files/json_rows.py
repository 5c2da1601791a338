"""JSON and JSON Lines as rows, in the shapes that pandas and other tools write."""

import json
import re
from pathlib import Path
from typing import Any

from depthcal.files import limits
from depthcal.files.formats import Rows, cell_text
from depthcal.files.text import damaged, read_text, unfenced

_BETWEEN_VALUES = re.compile(r"(?:[\s\ufeff,]+|(?://|#).*)*+")
_NESTED_ROWS = ("paragraphs", "qas")  # SQuAD's articles hold paragraphs, and those hold the questions
_FIELDS_OF_A_RECORD = {"question", "answer", "gold", "label"}
_START = re.compile(r'(?:\s*(?://|#)[^\n]*\n)*\s*(\{|\[\s*[\[{\]"])')


def looks_like_json(text: str) -> bool:
    """Return whether the text starts like a JSON table, after any comments."""
    return bool(_START.match(text))


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [x for item in containers for x in (item.values() if isinstance(item, dict) else item)]
    return depth


def _skip_space(text: str, position: int) -> int:
    match = _BETWEEN_VALUES.match(text, position)
    return match.end() if match else position


def json_values(text: str, path: Path, *, numbers_as_text: bool = True) -> list[Any]:
    """Parse one JSON value, or several as in JSON Lines, skipping comments."""
    number = str if numbers_as_text else None
    decoder = json.JSONDecoder(parse_int=number, parse_float=number, parse_constant=number)
    values = []
    position = 0
    try:
        while (position := _skip_space(text, position)) < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            limits.check(path, "rows", len(values), limits.ROWS)
    except json.JSONDecodeError as error:
        raise damaged(path, "JSON", f"{error.msg} in line {error.lineno}") from error
    except RecursionError as error:
        raise limits.exceeded(path, "levels of JSON nesting", limits.JSON_DEPTH) from error
    limits.check(path, "levels of JSON nesting", _depth(values) - 1, limits.JSON_DEPTH)
    return values


def read_json(path: Path, encoding: str | None = None) -> list[Any]:
    """Read the records of a JSON array or of JSON Lines, keeping their nesting. Numbers stay text."""
    values = json_values(unfenced(read_text(path, encoding)[0]), path)
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _records(values: list[Any]) -> list[Any]:
    """Return the records of a list, of JSON Lines, of a wrapping object or of an object of columns."""
    if len(values) != 1 or not isinstance(top := values[0], list | dict):
        return values
    if isinstance(top, list):
        return top
    if isinstance(top.get("columns"), list) and isinstance(top.get("data"), list):
        return [top["columns"], *top["data"]]
    wrapped = [v for v in top.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(wrapped) == 1 and not _FIELDS_OF_A_RECORD & set(top):  # or else it is a file of one record
        return wrapped[0]
    columns = list(top.values())
    if all(isinstance(column, list) for column in columns):
        return [list(top), *map(list, zip(*columns, strict=False))]
    if columns and all(isinstance(column, dict) for column in columns):
        if all(key.isdigit() for key in columns[0]):
            return [{name: column.get(key) for name, column in top.items()} for key in columns[0]]
        return [{"id": key} | record for key, record in top.items()]
    return values


def _unnested(records: list[Any], key: str) -> list[Any]:
    """Return one record per object listed under `key`, merged with its parent's other entries."""
    lists = [record.get(key) if isinstance(record, dict) else None for record in records]
    if any("question" in record for record in records if isinstance(record, dict)):
        return records
    if not all(isinstance(rows, list) and all(isinstance(row, dict) for row in rows) for rows in lists):
        return records
    return [
        {name: record[name] for name in record if name != key} | row
        for record in records
        for row in record[key]
    ]


def json_records(text: str, path: Path, *, numbers_as_text: bool = True) -> list[Any]:
    """Return the rows of a JSON table, as objects or as lists."""
    records = _records(json_values(text, path, numbers_as_text=numbers_as_text))
    for key in _NESTED_ROWS:
        records = _unnested(records, key)
    return records


def json_rows(text: str, path: Path) -> Rows:
    """Yield the header and then the rows of a JSON table."""
    records = json_records(text, path)
    if records and all(isinstance(record, list) for record in records):
        yield from ((n, [cell_text(cell) for cell in row]) for n, row in enumerate(records, 1))
        return
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise damaged(path, "a table", f"record {number} is not an object")
    names = list(dict.fromkeys(name for record in records for name in record))
    yield 0, [cell_text(name) for name in names]
    for number, record in enumerate(records, 1):
        yield number, [cell_text(record.get(name)) for name in names]
