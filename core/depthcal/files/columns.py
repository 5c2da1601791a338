"""The columns of a file, including nested ones, and the field that each one holds."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from depthcal.files import cells
from depthcal.files.formats import cell_text
from depthcal.records.errors import InputError, setting

Shape = Literal["plain", "flat object", "nested"]  # "plain" is text, or a list of texts
_MAX_DEPTH = 4
_MAX_KEYS = 300


def squeezed(name: str) -> str:
    """Return a name without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True, slots=True)
class FileColumn:
    """A column of a file, or an entry nested in its cells under a dotted name such as `answer.text`."""

    name: str
    position: int
    keys: tuple[str, ...] = ()
    shape: Shape = "plain"

    def cell(self, row: Sequence[str]) -> str:
        """Return this column's text in a row."""
        text = row[self.position].strip() if self.position < len(row) else ""
        if not self.keys:
            return text
        value: object = cells.structure(text)
        for key in self.keys:
            value = _nested_value(value, key)
        return cell_text(value).strip()


def _nested_value(value: object, key: str) -> object:
    """Look up a key in an object, in each object of a list, or as a list index if it is a number."""
    if isinstance(value, dict):
        return value.get(key)
    if not isinstance(value, list):
        return None
    if key.isdecimal():
        return value[int(key)] if int(key) < len(value) else None
    return [_nested_value(item, key) for item in value]


def _objects(value: object) -> list[dict[str, object]]:
    """Return the dicts in a value, which may be one item or a list of items."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _with_nested_columns(column: FileColumn, values: list[object]) -> Iterator[FileColumn]:
    """Yield a column with its shape, then its nested columns. `values` is a sample of its parsed cells."""
    filled = [value for value in values if value not in ("", None, [], {})]
    if not filled or not all(map(_objects, filled)):
        yield column
        return
    objects = [item for value in filled for item in _objects(value)]
    has_nesting = any(isinstance(entry, list | dict) for item in objects for entry in item.values())
    is_flat = not has_nesting and all(isinstance(value, dict) for value in filled)
    yield FileColumn(column.name, column.position, column.keys, "flat object" if is_flat else "nested")
    keys = list(dict.fromkeys(key for item in objects for key in item))
    for key in keys[:_MAX_KEYS] if len(column.keys) < _MAX_DEPTH else ():
        inner = FileColumn(f"{column.name}.{key}", column.position, (*column.keys, key))
        yield from _with_nested_columns(inner, [_nested_value(value, key) for value in filled])


def of_file(header: Sequence[str], sample: Sequence[Sequence[str]] = ()) -> list[FileColumn]:
    """Return the header's columns, each followed by the nested columns that the sample rows show."""
    columns: list[FileColumn] = []
    for position, name in enumerate(header):
        column = FileColumn(name.strip(), position)
        texts = [column.cell(row) for row in sample]
        columns += _with_nested_columns(
            column, [text if (parsed := cells.structure(text)) is None else parsed for text in texts]
        )
    return columns


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """The fields that a reader understands, and their column names. Names are compared `squeezed`."""

    # Each field's column names, space-separated, the likeliest first. The field's own name is implied.
    aliases: Mapping[str, str]
    missing: Callable[[Collection[str]], str | None]  # given the fields found, names what is missing
    # For a field with one column per option: a pattern for the column names that captures a letter or number.
    series: Mapping[str, str] = field(default_factory=dict)
    objects: Collection[str] = ()  # the fields whose cells may be objects

    def spellings(self, name: str) -> list[str]:
        """Return the column names that a field may have, the likeliest first."""
        listed = self.aliases[name].split()
        return [squeezed(spelling) for spelling in (listed if name in listed else [name, *listed])]

    def takes(self, name: str, column: FileColumn) -> bool:
        """Return whether a field can come from a column of this shape. This keeps raw JSON out of prompts."""
        return column.shape == "plain" or (column.shape == "flat object" and name in self.objects)


ColumnsByField = dict[str, list[FileColumn]]


def _rank(label: str) -> int:
    """Return the position that a number or a lower-case letter stands for, with "a" as 0."""
    return int(label) if label.isdecimal() else ord(label) - ord("a")


def _series(path: Path, pattern: str, columns: Sequence[FileColumn]) -> list[FileColumn]:
    """Return the longest sequence of columns such as A, B, C or p_1, p_2. A lone "x" or "n" is ignored."""
    families: dict[tuple[str, bool], dict[int, FileColumn]] = defaultdict(dict)
    for column in columns:
        if not column.keys and (match := re.fullmatch(pattern, name := squeezed(column.name))):
            group = match.lastindex or 0
            stem = name[: match.start(group)] + name[match.end(group) :]
            if families[stem, match[group].isdecimal()].setdefault(_rank(match[group]), column) is not column:
                raise InputError(f"{path.name} has two columns named {column.name!r}. Remove or rename one.")
    sequences = []
    for (_, numbered), family in families.items():
        first = 1 if numbered and 0 not in family else 0
        end = next(rank for rank in range(first, 1000) if rank not in family)
        if end + 1 in family and len(family) > 1:
            missing = end if numbered else chr(ord("A") + end)
            raise InputError(
                f"{path.name} has the column {family[end + 1].name!r}, but no column for option {missing}. "
                f"Add it, or name the columns with {setting('columns')}."
            )
        sequences.append([family[rank] for rank in range(first, end)])
    return max(sequences, key=len, default=[])


def _named_columns(path: Path, names: str, columns: Sequence[FileColumn]) -> list[FileColumn]:
    """Return the columns that a user named, which may be several joined with +."""

    def find(name: str) -> FileColumn | None:
        exact = [column for column in columns if column.name == name]
        loose = [column for column in columns if squeezed(column.name) == squeezed(name) != ""]
        if exact or loose:
            return (exact or loose)[0]
        outer, dot, key = name.rpartition(".")
        parent = find(outer) if dot and key.isdecimal() else None
        return FileColumn(name, parent.position, (*parent.keys, key)) if parent else None

    chosen = []
    for name in [names] if any(column.name == names for column in columns) else names.split("+"):
        if (column := find(name.strip())) is None:
            raise InputError(
                f"{path.name} has no column {name!r}. Correct {setting('columns')}. The columns are "
                f"{listed(columns)}."
            )
        chosen.append(column)
    return chosen


def listed(columns: Sequence[FileColumn]) -> str:
    """Return the first few column names, for a message."""
    return ", ".join(repr(column.name[:40]) for column in columns[:24]) + (
        ", ..." if len(columns) > 24 else ""
    )


def match(
    path: Path, columns: Sequence[FileColumn], layout: Layout, named: Mapping[str, str]
) -> ColumnsByField:
    """Map each field to its columns: those that the user named, or else those with a known name."""
    mapped = {name: _named_columns(path, names, columns) for name, names in named.items() if names}
    for name, matched in mapped.items():
        if name not in layout.aliases:
            raise InputError(
                f"{path.name} cannot have a field {name!r}. Leave it out of {setting('columns')}."
            )
        if unsuitable := [column.name for column in matched if not layout.takes(name, column)]:
            inner = [column for column in columns if column.name.startswith(f"{unsuitable[0]}.")]
            raise InputError(
                f"{unsuitable[0]!r} holds objects. Give {setting('columns')} one of {listed(inner)}."
            )

    def free() -> list[FileColumn]:
        return [column for column in columns if not any(column in matched for matched in mapped.values())]

    for name, pattern in layout.series.items():
        if name not in named and (matched := _series(path, pattern, free())):
            mapped[name] = matched if len(matched) > 1 or name not in layout.aliases else []
    for name in layout.aliases:
        candidates = [column for column in free() if layout.takes(name, column)]
        for spelling in () if name in named or mapped.get(name) else layout.spellings(name):
            if matched := [column for column in candidates if squeezed(column.name) == spelling]:
                if len(matched) > 1:
                    raise InputError(
                        f"{path.name} has two columns named {matched[1].name!r}. Remove or rename one."
                    )
                mapped[name] = matched
                break
    return {name: matched for name, matched in mapped.items() if matched}


def unused(columns: Sequence[FileColumn], mapped: ColumnsByField) -> list[FileColumn]:
    """Return the outermost columns from which nothing is read."""
    used = [column for matched in mapped.values() for column in matched]

    def lies_in(inner: FileColumn, outer: FileColumn) -> bool:
        return inner.position == outer.position and inner.keys[: len(outer.keys)] == outer.keys

    untouched = [c for c in columns if not any(lies_in(c, read) or lies_in(read, c) for read in used)]
    outermost: list[FileColumn] = []
    for column in untouched:
        if column.name and not (outermost and lies_in(column, outermost[-1])):
            outermost.append(column)
    return outermost
