"""One tolerant reader for CSV, TSV, JSON, JSON Lines, gzip, Parquet and xlsx.

It finds a file's format and header. Every cell comes back as text, so that "None", "NA" and "007"
stay what they are. A list or object comes back as its JSON.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from depthcal.errors import InputError, setting
from depthcal.files import formats, limits
from depthcal.files.formats import Row
from depthcal.files.json_rows import json_rows, looks_like_json
from depthcal.files.text import decode, read_bytes
from depthcal.records.files import FileOptions

_HEADER_WITHIN = 50  # non-empty rows; what comes before the header is a title
_CHUNK = 50_000
_DELIMITERS = ",;\t|"


@dataclass(frozen=True, slots=True)
class Layout:
    """The columns that a reader understands."""

    aliases: Mapping[str, str]  # our name -> the other names for it, separated by spaces
    missing: Callable[[set[str]], str | None]  # says what a header lacks, if anything
    numbered: Callable[[str], str | None] = lambda _: None  # names a column of a series

    def columns(self, header: list[str]) -> dict[str, list[int]]:
        """Our name for each understood column, and where it stands. Our own names win over aliases."""
        plain = [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in header]
        squeezed = [cell.replace("_", "") for cell in plain]
        found: dict[str, list[int]] = {}
        for name, others in self.aliases.items():
            spellings = [spelling.replace("_", "") for spelling in (name, *others.split())]
            if match := next((spelling for spelling in spellings if spelling in squeezed), None):
                found[name] = [at for at, cell in enumerate(squeezed) if cell == match]
        taken = set(chain(*found.values()))
        for position, cell in enumerate(plain):
            if position not in taken and (series := self.numbered(cell)):
                found.setdefault(series, []).append(position)
        return found


@dataclass(slots=True)
class Table:
    """The understood columns of a file."""

    path: Path
    cells: pd.DataFrame  # text, indexed by the row number that an editor shows
    headers: dict[str, str]  # each understood column's name in the file
    overlong: list[int] = field(default_factory=list)  # rows with more cells than the header
    notices: list[str] = field(default_factory=list)
    sheet: str | None = None  # of a workbook

    def rows(self) -> dict[int, dict[str, str]]:
        """Each row's cells, by its number."""
        return self.cells.to_dict("index")


class _Header(NamedTuple):
    """A row that could be the header."""

    complete: bool = False
    understood: int = -1
    row: Row = (0, [])

    @property
    def fit(self) -> tuple[bool, int]:
        return self.complete, self.understood


def _filled(rows: Iterable[Row]) -> Iterable[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


def _best_header(rows: Iterable[Row], layout: Layout) -> _Header:
    best = _Header()
    for row in islice(_filled(rows), _HEADER_WITHIN):
        names = set(layout.columns(row[1][: limits.COLUMNS]))
        candidate = _Header(layout.missing(names) is None, len(names), row)
        if candidate.fit > best.fit:
            best = candidate
        if best.complete:
            break
    return best


def _positions(path: Path, header: list[str], layout: Layout) -> dict[str, int]:
    width = max((index + 1 for index, cell in enumerate(header) if cell.strip()), default=0)
    limits.check(path, "columns", width, limits.COLUMNS)
    columns = layout.columns(header)
    if lacking := layout.missing(set(columns)):
        shown = ", ".join(repr(cell[:30]) for cell in header[:12])
        raise InputError(f"{path.name} lacks {lacking}. Its columns are {shown}. Rename or add one.")
    if twice := [header[found[-1]] for found in columns.values() if len(found) > 1]:
        raise InputError(f"{path.name} has two columns named {twice[0]!r}. Remove or rename one.")
    return {name: position for name, [position] in columns.items()}


def _build(path: Path, rows: Iterable[Row], layout: Layout) -> Table:
    rows = iter(_filled(rows))
    start = list(islice(rows, _HEADER_WITHIN))
    if not start:
        raise InputError(f"{path.name} is empty. Check that it is the right file.")
    header_number, header = _best_header(start, layout).row
    positions = _positions(path, header, layout)
    body = (row for row in chain(start, rows) if row[0] > header_number and row[1] != header)
    parts, overlong, count = [], [], 0
    while chunk := dict(islice(body, _CHUNK)):
        count += len(chunk)
        limits.check(path, "rows", count, limits.ROWS)
        overlong += [number for number, cells in chunk.items() if "".join(cells[len(header) :]).strip()]
        columns = {
            name: [cells[at].strip() if at < len(cells) else "" for cells in chunk.values()]
            for name, at in positions.items()
        }
        longest = max(map(len, chain(*columns.values())))
        limits.check(path, "characters in a cell", longest, limits.CELL_CHARACTERS)
        parts.append(pd.DataFrame(columns, index=list(chunk), dtype="str"))
    if not parts:
        raise InputError(f"{path.name} has a header but no rows. Check that it is the right file.")
    return Table(path, pd.concat(parts), {name: header[at] for name, at in positions.items()}, overlong)


def _from_text(text: str, path: Path, layout: Layout) -> Table:
    if fenced := re.match(r"\s*```\w*", text):  # copied from a chat or a Markdown page
        text = text[fenced.end() :].rstrip().removesuffix("```")
    if looks_like_json(text):
        return _build(path, json_rows(text, path), layout)
    limits.check(path, "rows", text.count("\n") - 1, limits.ROWS)  # at once, not after parsing them

    def fit(delimiter: str) -> tuple[bool, int]:
        try:
            return _best_header(formats.csv_rows(text[:2_000_000], path, delimiter), layout).fit
        except InputError:
            return _Header().fit

    return _build(path, formats.csv_rows(text, path, max(_DELIMITERS, key=fit)), layout)


def _from_workbook(data: bytes, path: Path, layout: Layout, wanted: str | None) -> Table:
    sheets = formats.sheets(data, path)
    headers = {name: _best_header(rows, layout) for name, rows in sheets.items()}
    usable = [name for name, header in headers.items() if header.complete]
    way_out = f"Choose with {setting('sheet')}: {', '.join(usable or sheets)}."
    if wanted is None and len(usable) > 1:
        raise InputError(f"{path.name} has several sheets with a table. {way_out}")
    if wanted is not None and wanted not in sheets:
        raise InputError(f"{path.name} has no sheet {wanted!r}. {way_out}")
    chosen = wanted or max(headers, key=lambda name: headers[name].fit, default="")
    table = _build(path, sheets.get(chosen, []), layout)
    table.sheet = chosen
    return table


def read_table(path: Path, layout: Layout, options: FileOptions | None = None) -> Table:
    """A file's table. The format is told from the content, never from the file's name."""
    options = options or FileOptions()
    data = read_bytes(path)
    if data.startswith(b"PAR1"):
        return _build(path, formats.parquet_rows(data, path), layout)
    if data.startswith(b"PK\x03\x04"):
        return _from_workbook(data, path, layout, options.sheet)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path.name} is an old or protected Excel file. Save it as xlsx or CSV.")
    text, notices = decode(data, path, options.encoding)
    table = _from_text(text, path, layout)
    table.notices += notices
    return table


def name_rows(path: Path, problems: Mapping[str, list[int]]) -> list[str]:
    """A sentence per kind of unusable row, with the rows' numbers."""
    return [
        f"{len(rows)} row(s) of {path.name} {problem} and were left out: "
        f"{', '.join(map(str, rows[:20]))}{', ...' if len(rows) > 20 else ''}."
        for problem, rows in problems.items()
        if rows
    ]
