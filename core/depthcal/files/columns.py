"""A file's columns, nested ones too, and which of them holds which field."""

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
_DEEPEST = 4
_MOST_KEYS = 300


def squeezed(name: str) -> str:
    """A name without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True, slots=True)
class FileColumn:
    """A column of the file, or what a dotted name reaches inside its objects."""

    name: str
    position: int
    keys: tuple[str, ...] = ()
    shape: Shape = "plain"

    def cell(self, row: Sequence[str]) -> str:
        """Its text in a row."""
        text = row[self.position].strip() if self.position < len(row) else ""
        if not self.keys:
            return text
        value: object = cells.structure(text)
        for key in self.keys:
            value = _inside(value, key)
        return cell_text(value).strip()


def _inside(value: object, key: str) -> object:
    """An object's entry; of a list of objects, each one's; of any other list, the entry with that number."""
    if isinstance(value, dict):
        return value.get(key)
    if not isinstance(value, list):
        return None
    if key.isdecimal():
        return value[int(key)] if int(key) < len(value) else None
    return [_inside(item, key) for item in value]


def _objects(value: object) -> list[dict[str, object]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _with_insides(column: FileColumn, values: list[object]) -> Iterator[FileColumn]:
    """A column with its shape, and the columns within it. `values` are some of its cells, parsed."""
    filled = [value for value in values if value not in ("", None, [], {})]
    if not filled or not all(map(_objects, filled)):
        yield column
        return
    objects = [found for value in filled for found in _objects(value)]
    has_depth = any(isinstance(entry, list | dict) for found in objects for entry in found.values())
    is_flat = not has_depth and all(isinstance(value, dict) for value in filled)
    yield FileColumn(column.name, column.position, column.keys, "flat object" if is_flat else "nested")
    keys = list(dict.fromkeys(key for found in objects for key in found))
    for key in keys[:_MOST_KEYS] if len(column.keys) < _DEEPEST else ():
        inner = FileColumn(f"{column.name}.{key}", column.position, (*column.keys, key))
        yield from _with_insides(inner, [_inside(value, key) for value in filled])


def of_file(header: Sequence[str], sample: Sequence[Sequence[str]] = ()) -> list[FileColumn]:
    """The header's columns, each followed by those that the first rows show inside it."""
    found: list[FileColumn] = []
    for position, name in enumerate(header):
        column = FileColumn(name.strip(), position)
        texts = [column.cell(row) for row in sample]
        found += _with_insides(
            column, [text if (parsed := cells.structure(text)) is None else parsed for text in texts]
        )
    return found


@dataclass(frozen=True, slots=True)
class Layout:
    """The columns that a reader understands. Names are compared once they are `squeezed`."""

    aliases: Mapping[str, str]  # a field's names between spaces, the likeliest first; its own may be left out
    missing: Callable[[Collection[str]], str | None]  # says what these fields lack, if anything
    # For a field with a column an option: a pattern of their names, which captures a letter or a number.
    series: Mapping[str, str] = field(default_factory=dict)
    objects: Collection[str] = ()  # the fields whose cells may be objects

    def spellings(self, name: str) -> list[str]:
        """A field's names, the likeliest first."""
        listed = self.aliases[name].split()
        return [squeezed(spelling) for spelling in (listed if name in listed else [name, *listed])]

    def takes(self, name: str, column: FileColumn) -> bool:
        """Whether a field can come from a column of this shape. No prompt is to hold raw JSON."""
        return column.shape == "plain" or (column.shape == "flat object" and name in self.objects)


Mapped = dict[str, list[FileColumn]]


def _rank(mark: str) -> int:
    return int(mark) if mark.isdecimal() else ord(mark) - ord("a")


def _series(path: Path, pattern: str, columns: Sequence[FileColumn]) -> list[FileColumn]:
    """The longest run of columns such as A, B, C or p_1, p_2. A lone "x" or "n" is no option."""
    families: dict[tuple[str, bool], dict[int, FileColumn]] = defaultdict(dict)
    for column in columns:
        if not column.keys and (match := re.fullmatch(pattern, name := squeezed(column.name))):
            at = match.lastindex or 0
            stem = name[: match.start(at)] + name[match.end(at) :]
            if families[stem, match[at].isdecimal()].setdefault(_rank(match[at]), column) is not column:
                raise InputError(f"{path.name} has two columns named {column.name!r}. Remove or rename one.")
    runs = []
    for (_, numbered), family in families.items():
        first = 1 if numbered and 0 not in family else 0
        end = next(rank for rank in range(first, 1000) if rank not in family)
        if end + 1 in family and len(family) > 1:
            lacking = end if numbered else chr(ord("A") + end)
            raise InputError(
                f"{path.name} has the column {family[end + 1].name!r}, but lacks that of option {lacking}. "
                f"Add it, or name the columns with {setting('columns')}."
            )
        runs.append([family[rank] for rank in range(first, end)])
    return max(runs, key=len, default=[])


def _named(path: Path, names: str, columns: Sequence[FileColumn]) -> list[FileColumn]:
    """The columns that a user joined with +."""

    def find(name: str) -> FileColumn | None:
        exact = [column for column in columns if column.name == name]
        loose = [column for column in columns if squeezed(column.name) == squeezed(name) != ""]
        if exact or loose:
            return (exact or loose)[0]
        outer, dot, key = name.rpartition(".")
        parent = find(outer) if dot and key.isdecimal() else None
        return FileColumn(name, parent.position, (*parent.keys, key)) if parent else None

    found = []
    for name in [names] if any(column.name == names for column in columns) else names.split("+"):
        if (column := find(name.strip())) is None:
            raise InputError(
                f"{path.name} has no column {name!r}. Mend {setting('columns')}: its columns are "
                f"{listed(columns)}."
            )
        found.append(column)
    return found


def listed(columns: Sequence[FileColumn]) -> str:
    """The first few names, for a message."""
    return ", ".join(repr(column.name[:40]) for column in columns[:24]) + (
        ", ..." if len(columns) > 24 else ""
    )


def match(path: Path, columns: Sequence[FileColumn], layout: Layout, told: Mapping[str, str]) -> Mapped:
    """Each field's columns: those that the user named, and for the other fields the known names."""
    mapped = {name: _named(path, names, columns) for name, names in told.items() if names}
    for name, found in mapped.items():
        if name not in layout.aliases:
            raise InputError(f"{path.name} can have no field {name!r}. Leave it out of {setting('columns')}.")
        if unfit := [column.name for column in found if not layout.takes(name, column)]:
            inner = [column for column in columns if column.name.startswith(f"{unfit[0]}.")]
            raise InputError(f"{unfit[0]!r} holds objects. Give {setting('columns')} one of {listed(inner)}.")

    def free() -> list[FileColumn]:
        return [column for column in columns if not any(column in found for found in mapped.values())]

    for name, pattern in layout.series.items():
        if name not in told and (found := _series(path, pattern, free())):
            mapped[name] = found if len(found) > 1 or name not in layout.aliases else []
    for name in layout.aliases:
        candidates = [column for column in free() if layout.takes(name, column)]
        for spelling in () if name in told or mapped.get(name) else layout.spellings(name):
            if found := [column for column in candidates if squeezed(column.name) == spelling]:
                if len(found) > 1:
                    raise InputError(
                        f"{path.name} has two columns named {found[1].name!r}. Remove or rename one."
                    )
                mapped[name] = found
                break
    return {name: found for name, found in mapped.items() if found}


def unused(columns: Sequence[FileColumn], mapped: Mapped) -> list[FileColumn]:
    """The outermost columns of which nothing is read."""
    used = [column for found in mapped.values() for column in found]

    def lies_in(inner: FileColumn, outer: FileColumn) -> bool:
        return inner.position == outer.position and inner.keys[: len(outer.keys)] == outer.keys

    untouched = [c for c in columns if not any(lies_in(c, read) or lies_in(read, c) for read in used)]
    outermost: list[FileColumn] = []
    for column in untouched:
        if column.name and not (outermost and lies_in(column, outermost[-1])):
            outermost.append(column)
    return outermost
