"""Find a file's format and header, and return its table."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from depthcal import languages, limits
from depthcal.datasets.tables import formats
from depthcal.datasets.tables.decoding import decode
from depthcal.errors import InputError
from depthcal.records import FileOptions

_HEADER_WITHIN = 50  # non-empty rows; what comes before the header is a title
_CHUNK = 50_000
Row = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Layout:
    """The columns that a reader understands."""

    aliases: Mapping[str, str]  # our name -> the other names for it, separated by spaces
    missing: Callable[[set[str]], str | None]  # says what a header lacks, if anything
    numbered: Callable[[str], str | None] = lambda _: None  # names a column of a series

    def columns(self, header: list[str]) -> dict[str, int]:
        """Our name for each understood column, and its position. Our own names win over aliases."""
        plain = [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in header]
        found = {}
        for name, others in self.aliases.items():
            spellings = [spelling.replace("_", "") for spelling in (name, *others.split())]
            squeezed = [cell.replace("_", "") for cell in plain]
            if match := next((s for s in spellings if s in squeezed), None):
                found[name] = squeezed.index(match)
                if squeezed.count(match) > 1:
                    found[f"twice {name}"] = found[name]
        for position, cell in enumerate(plain):
            if position not in found.values() and (series := self.numbered(cell)):
                found[f"twice {series}" if series in found else series] = position
        return found


@dataclass(slots=True)
class Table:
    path: Path
    cells: pa.Table  # the understood columns as text, and `row`, the number that an editor shows
    headers: dict[str, str]  # each understood column's name in the file
    overlong: list[int] = field(default_factory=list)  # rows with more cells than the header
    notices: list[str] = field(default_factory=list)

    def records(self) -> list[dict[str, Any]]:
        return self.cells.to_pylist()


def _filled(rows: Iterable[Row]) -> Iterable[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


def _best_header(rows: Iterable[Row], layout: Layout) -> tuple[tuple[bool, int], int, list[str]]:
    """(how well it fits, its row number, its cells) for the likeliest header among the first rows."""
    best: tuple[tuple[bool, int], int, list[str]] = ((False, -1), 0, [])
    for number, cells in islice(_filled(rows), _HEADER_WITHIN):
        names = set(layout.columns(cells[: limits.COLUMNS]))
        fit = (layout.missing(names) is None, len(names))
        if fit > best[0]:
            best = (fit, number, cells)
        if fit[0]:
            break
    return best


def _build(path: Path, rows: Iterable[Row], layout: Layout) -> Table:
    rows = iter(_filled(rows))
    start = list(islice(rows, _HEADER_WITHIN))
    if not start:
        raise InputError(f"{path.name} is empty. Check that it is the right file.")
    _, header_row, header = _best_header(start, layout)
    width = max((index + 1 for index, cell in enumerate(header) if cell.strip()), default=0)
    limits.check(path, "columns", width, limits.COLUMNS)
    columns = layout.columns(header)
    if lacking := layout.missing(set(columns)):
        shown = ", ".join(repr(cell[:30]) for cell in header[:12])
        raise InputError(f"{path.name} lacks {lacking}. Its columns are {shown}. Rename or add one.")
    if twice := [header[at] for name, at in columns.items() if name.startswith("twice ")]:
        raise InputError(f"{path.name} has two columns named {twice[0]!r}. Remove or rename one.")
    schema = pa.schema({"row": pa.int64()} | dict.fromkeys(columns, pa.string()))
    body = (row for row in chain(start, rows) if row[0] > header_row and row[1] != header)
    parts, overlong, count = [], [], 0
    while chunk := list(islice(body, _CHUNK)):
        count += len(chunk)
        limits.check(path, "rows", count, limits.ROWS)
        overlong += [
            n for n, cells in chunk if len(cells) > len(header) and "".join(cells[len(header) :]).strip()
        ]
        part: dict[str, list[Any]] = {"row": [number for number, _ in chunk]}
        for name, at in columns.items():
            part[name] = [cells[at].strip() if at < len(cells) else "" for _, cells in chunk]
            limits.check(path, "characters in a cell", max(map(len, part[name])), limits.CELL_CHARACTERS)
        parts.append(pa.table(part, schema))
    if not parts:
        raise InputError(f"{path.name} has a header but no rows. Check that it is the right file.")
    return Table(path, pa.concat_tables(parts), {n: header[at] for n, at in columns.items()}, overlong)


def _from_text(text: str, path: Path, layout: Layout) -> Table:
    if "\0" in text[:4096]:
        raise formats.damaged(path, "a table", "it is not CSV, TSV, JSON, Parquet or xlsx")
    if fenced := re.match(r"\s*```\w*", text):  # copied from a chat or a Markdown page
        text = text[fenced.end() :].rstrip().removesuffix("```")
    if re.match(r'(?:\s*(?://|#)[^\n]*\n)*\s*(\{|\[\s*[\[{\]"])', text):
        return _build(path, formats.json_rows(formats.json_values(text, path), path), layout)

    limits.check(path, "rows", text.count("\n") - 1, limits.ROWS)  # at once, not after parsing them

    def fit(delimiter: str) -> tuple[bool, int]:
        try:
            return _best_header(formats.csv_rows(text[:2_000_000], path, delimiter), layout)[0]
        except InputError:
            return False, -1

    return _build(path, formats.csv_rows(text, path, max(",;\t|", key=fit)), layout)


def _from_workbook(data: bytes, path: Path, layout: Layout, wanted: str | None) -> Table:
    sheets = formats.sheets(data, path)
    fits = {name: _best_header(rows, layout)[0] for name, rows in sheets.items()}
    usable = [name for name, fit in fits.items() if fit[0]]
    if (wanted is None and len(usable) > 1) or (wanted is not None and wanted not in sheets):
        problem = "several sheets with a table" if wanted is None else f"no sheet {wanted!r}"
        raise InputError(f"{path.name} has {problem}. Choose with --sheet: {', '.join(usable or sheets)}.")
    return _build(path, sheets.get(wanted or max(fits, key=fits.__getitem__, default=""), []), layout)


def read_table(path: Path, layout: Layout, options: FileOptions | None = None) -> Table:
    """The format is told from the content, never from the file's name."""
    options = options or FileOptions()
    data = formats.read_bytes(path)
    if data.startswith(b"PAR1"):
        return _build(path, formats.parquet_rows(data, path), layout)
    if data.startswith(b"PK\x03\x04"):
        return _from_workbook(data, path, layout, options.sheet)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path.name} is an old or protected Excel file. Save it as xlsx or CSV.")

    def named_languages(rough_text: str) -> set[str]:
        with suppress(InputError, KeyError):
            named = set(_from_text(rough_text, path, layout).cells["language"].to_pylist())
            return {languages.normalise(code) for code in named if code}
        return {languages.normalise(options.language)} if options.language else set()

    text, guessed = decode(data, path, options.encoding, named_languages)
    table = _from_text(text, path, layout)
    if guessed:
        table.notices.append(f"{path.name} was read as {guessed}. If that is wrong, use --encoding.")
    return table


def read_json(path: Path, options: FileOptions | None = None) -> list[Any]:
    """The records of a JSON array or of JSON Lines, for nested formats. Numbers come as text."""
    text, _ = decode(formats.read_bytes(path), path, options.encoding if options else None)
    values = formats.json_values(text, path)
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values
