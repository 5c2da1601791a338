"""The columns of a file, including nested ones, and the field that each one holds."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from depthcal.files import cells, letters
from depthcal.files.formats import cell_text
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FILE_NAME, FileOptions

Shape = Literal[
    "plain", "flat object", "list of flat objects", "nested"
]  # "plain" is text, or a list of texts
_NEVER_SHOWN = ("answer", "context")  # fields that a column cannot be if a prompt template names it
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
    is_empty: bool = False  # in the sample rows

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
        yield replace(column, is_empty=not filled)
        return
    objects = [item for value in filled for item in _objects(value)]
    has_nesting = any(isinstance(entry, list | dict) for item in objects for entry in item.values())
    flat: Shape = (
        "flat object" if all(isinstance(value, dict) for value in filled) else "list of flat objects"
    )
    yield replace(column, shape="nested" if has_nesting else flat)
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


ColumnsByField = dict[str, list[FileColumn]]
SampleCells = Callable[[FileColumn], list[str]]  # gives a column's cells in the sample rows


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """The fields that a reader understands, and their column names. Names are compared `squeezed`."""

    # Each field's column names, space-separated, the likeliest first. The field's own name is implied.
    aliases: Mapping[str, str]
    missing: Callable[[Collection[str]], str | None]  # given the fields found, names what is missing
    # For a field with one column per option: a pattern for the column names that captures a letter or number.
    series: Mapping[str, str] = field(default_factory=dict)
    objects: Mapping[str, list[Shape]] = field(default_factory=dict)  # fields that may hold objects
    # Finds the fields that only their cells give away, given the columns and those that the user named.
    by_content: Callable[[Sequence[FileColumn], ColumnsByField, SampleCells], ColumnsByField] | None = None
    # Given the number of columns of a file without a header, its likeliest fields, as a user names them.
    by_position: Callable[[int], str] = lambda width: "FIELD=1,FIELD=2"

    def spellings(self, name: str) -> list[str]:
        """Return the column names that a field may have, the likeliest first."""
        listed = self.aliases[name].split()
        return [squeezed(spelling) for spelling in (listed if name in listed else [name, *listed])]

    def takes(self, name: str, column: FileColumn) -> bool:
        """Return whether a field can come from a column of this shape. This keeps raw JSON out of prompts."""
        return column.shape == "plain" or column.shape in self.objects.get(name, ())

    def first_column(self, name: str, columns: Sequence[FileColumn]) -> FileColumn | None:
        """Return the column with the field's likeliest name. One that is empty is the last resort."""
        spellings = self.spellings(name)
        fitting = [c for c in columns if self.takes(name, c) and squeezed(c.name) in spellings]
        return min(fitting, key=lambda c: (c.is_empty, spellings.index(squeezed(c.name))), default=None)


def _series(path: Path, pattern: str, columns: Sequence[FileColumn]) -> list[FileColumn]:
    """Return the longest sequence of columns such as A, B, C or p_1, p_2. A lone "x" or "n" is ignored."""
    families: dict[tuple[str, str | None], dict[int, FileColumn]] = defaultdict(dict)
    for column in columns:
        if not column.keys and (match := re.fullmatch(pattern, name := squeezed(column.name))):
            group = match.lastindex or 0
            stem = name[: match.start(group)] + name[match.end(group) :]
            label = match[group]
            rank = int(label) if label.isdecimal() else letters.index(label) or 0
            if families[stem, letters.alphabet(label)].setdefault(rank, column) is not column:
                raise InputError(f"{path.name} has two columns named {column.name!r}. Remove or rename one.")
    sequences = []
    for (_, alphabet), family in families.items():
        numbered = alphabet is None
        first = 1 if numbered and 0 not in family else 0
        end = next(rank for rank in range(first, 1001) if rank not in family)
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


def _named_fields(
    path: Path, columns: Sequence[FileColumn], layout: Layout, named: Mapping[str, str]
) -> ColumnsByField:
    """Return the columns of each field that the user named. A field that is not to be read has none."""
    mapped = {
        name: [] if names in ("", FILE_NAME) else _named_columns(path, names, columns)
        for name, names in named.items()
    }
    for name, matched in mapped.items():
        if matched and name not in layout.aliases:
            raise InputError(
                f"{path.name} cannot have a field {name!r}. Leave it out of {setting('columns')}."
            )
        if unsuitable := [column.name for column in matched if not layout.takes(name, column)]:
            inner = [column for column in columns if column.name.startswith(f"{unsuitable[0]}.")]
            raise InputError(
                f"{unsuitable[0]!r} holds objects. Give {setting('columns')} one of {listed(inner)}."
            )
    return mapped


def _shown_column(path: Path, name: str, columns: Sequence[FileColumn]) -> FileColumn:
    """Return the column that a prompt template names."""
    plain = [column for column in columns if column.shape == "plain"]
    for column in sorted(plain, key=lambda column: column.name != name):
        if squeezed(column.name) == squeezed(name):
            return column
    raise InputError(
        f"The template has the unknown field {{{name}}}, and {path.name} has no such column. Correct "
        f"{setting('template')}. The columns are {listed(plain)}."
    )


def match(
    path: Path,
    columns: Sequence[FileColumn],
    layout: Layout,
    options: FileOptions,
    sample_cells: SampleCells,
) -> ColumnsByField:
    """Map each field to its columns: those that the user named, or else those that its layout finds.

    A column that a prompt template names becomes a field such as "{response}".
    """
    named = _named_fields(path, columns, layout, options.named_columns())
    settled = (layout.by_content(columns, named, sample_cells) if layout.by_content else {}) | named
    mapped, shown = dict(settled), [_shown_column(path, name, columns) for name in options.shown]

    def free(name: str) -> list[FileColumn]:
        taken = [column for matched in mapped.values() for column in matched]
        return [c for c in columns if c not in taken and not (name in _NEVER_SHOWN and c in shown)]

    for name, pattern in layout.series.items():
        if name not in settled and (matched := _series(path, pattern, free(name))):
            mapped[name] = matched if len(matched) > 1 or name not in layout.aliases else []
    for name in layout.aliases:
        if name in settled or mapped.get(name):
            continue
        candidates = [column for column in free(name) if layout.takes(name, column)]
        if column := layout.first_column(name, candidates):
            mapped[name] = [other for other in candidates if squeezed(other.name) == squeezed(column.name)]
            if len(mapped[name]) > 1:
                raise InputError(f"{path.name} has two columns named {column.name!r}. Remove or rename one.")
    mapped |= {f"{{{name}}}": [column] for name, column in zip(options.shown, shown, strict=True)}
    if shown and "question" not in mapped:
        mapped["question"] = shown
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
