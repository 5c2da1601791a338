"""One tolerant reader for CSV, TSV, JSON, JSON Lines, gzip, Parquet and xlsx.

It finds a file's format and header. Every cell comes back as text, so that "None", "NA" and "007"
stay what they are. A list or object comes back as its JSON.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from depthcal.files import columns, formats, limits
from depthcal.files.columns import FileColumn, Layout, Mapped
from depthcal.files.formats import Row
from depthcal.files.json_rows import json_rows, looks_like_json
from depthcal.files.memory import InMemory
from depthcal.files.text import decode, read_bytes, unfenced
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ParseReport

_HEADER_WITHIN = 50  # non-empty rows; what comes before the header is a title
_SAMPLE = 200  # rows by which the unused columns are judged
_CHUNK = 50_000
_DELIMITERS = ",;\t|"
_JOINED_BY = {"id": "/", "subject": "/", "language": "-", "question": "\n", "context": "\n"}


@dataclass(slots=True, kw_only=True)
class Table:
    """The understood columns of a file."""

    path: Path
    cells: pd.DataFrame  # text, indexed by the row number that an editor shows
    columns: list[FileColumn]  # all that the file has
    mapped: Mapped
    sample: dict[int, list[str]]  # its first rows, whole
    overlong: list[int] = field(default_factory=list)  # rows with more cells than the header
    notices: list[str] = field(default_factory=list)
    sheet: str | None = None  # of a workbook

    @property
    def headers(self) -> dict[str, str]:
        """Each field's column or columns, by their names in the file."""
        return {name: "+".join(column.name for column in found) for name, found in self.mapped.items()}

    @property
    def unused(self) -> list[FileColumn]:
        """The columns of which nothing is read."""
        return columns.unused(self.columns, self.mapped)

    def parts(self, name: str) -> list[str]:
        """The columns of `cells` that hold a field: one, or one for each that was joined, or none."""
        return [part for part in self.cells if part == name or part.startswith(f"{name} ")]

    def first_cells(self, column: FileColumn) -> list[str]:
        """Any column's cells in the first rows."""
        return [column.cell(row) for row in self.sample.values()]

    def rows(self) -> dict[int, dict[str, str]]:
        """Each row's cells, by its number."""
        return self.cells.to_dict("index")

    def understood(self, kind: str, example: dict[str, str]) -> ParseReport:
        """An account of how it was read."""
        unused = [column.name for column in self.unused]
        return ParseReport(
            file=self.path.name, kind=kind, columns=self.headers, unused=unused, example=example
        )


class _Header(NamedTuple):
    """A row that could be the header."""

    complete: bool = False
    understood: int = -1
    row: Row = (0, [])

    @property
    def fit(self) -> tuple[bool, int]:
        return self.complete, self.understood


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


class _Finder:
    """Finds the rows that a layout fits best: the format, the delimiter, the sheet and the header."""

    def __init__(self, source: Path | InMemory, layout: Layout, options: FileOptions) -> None:
        self.source, self.layout, self.options = source, layout, options
        self.path = source if isinstance(source, Path) else Path(source.name)
        self.notices: list[str] = []
        self.sheet: str | None = None

    def _judged(self, row: Row) -> _Header:
        names = {columns.squeezed(cell) for cell in row[1][: limits.COLUMNS]}
        layout, told = self.layout, self.options.named_columns()
        fields = {name for name in layout.aliases if names & set(layout.spellings(name))}
        fields |= {
            name for name, pattern in layout.series.items() if any(re.fullmatch(pattern, n) for n in names)
        }
        for name, given in told.items():
            fields.discard(name)
            if names & {
                columns.squeezed(part) for part in (given, *given.split("+"), given.split(".")[0]) if part
            }:
                fields.add(name)
        is_wide = sum(map(bool, names)) > 1  # a title is one cell, and a header that nobody knows is several
        return _Header(layout.missing(fields) is None, 2 * len(fields) + is_wide, row)

    def header(self, rows: Iterable[Row]) -> _Header:
        """The first row that has all that the layout needs, or else the one that has most."""
        best = _Header()
        for row in islice(_filled(rows), _HEADER_WITHIN):
            best = max(best, self._judged(row), key=lambda header: header.fit)
            if best.complete or row[0] == 0:  # JSON and Parquet have no title
                break
        return best

    def _of_text(self, text: str) -> Iterable[Row]:
        text = unfenced(text)
        if looks_like_json(text):
            return json_rows(text, self.path)
        limits.check(self.path, "rows", text.count("\n") - 1, limits.ROWS)  # at once, not after parsing them

        def fit(delimiter: str) -> tuple[bool, int]:
            try:
                return self.header(formats.csv_rows(text[:2_000_000], self.path, delimiter)).fit
            except InputError:
                return _Header().fit

        return formats.csv_rows(text, self.path, max(_DELIMITERS, key=fit))

    def _of_workbook(self, data: bytes) -> Iterable[Row]:
        sheets, wanted = formats.sheets(data, self.path), self.options.sheet
        headers = {name: self.header(rows) for name, rows in sheets.items()}
        usable = [name for name, header in headers.items() if header.complete]
        way_out = f"Choose with {setting('sheet')}: {', '.join(usable or sheets)}."
        if wanted is None and len(usable) > 1:
            raise InputError(f"{self.path.name} has several sheets with a table. {way_out}")
        if wanted is not None and wanted not in sheets:
            raise InputError(f"{self.path.name} has no sheet {wanted!r}. {way_out}")
        self.sheet = wanted or max(headers, key=lambda name: headers[name].fit, default="")
        return sheets.get(self.sheet, [])

    def _rows(self) -> Iterable[Row]:
        if isinstance(self.source, InMemory):
            return self.source.rows()
        data = read_bytes(self.path)
        if data.startswith(b"PAR1"):
            return formats.parquet_rows(data, self.path)
        if data.startswith(b"PK\x03\x04"):
            return self._of_workbook(data)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{self.path.name} is an old or protected Excel file. Save it as xlsx or CSV.")
        text, self.notices = decode(data, self.path, self.options.encoding)
        return self._of_text(text)

    def header_and_body(self) -> tuple[list[str], Iterator[Row]]:
        """The format is told from the content, never from the file's name."""
        rows = _filled(self._rows())
        start = list(islice(rows, _HEADER_WITHIN))
        if not start:
            raise InputError(f"{self.path.name} is empty. Check that it is the right file.")
        number, header = self.header(start).row
        width = max(index + 1 for index, cell in enumerate(header) if cell.strip())
        limits.check(self.path, "columns", width, limits.COLUMNS)
        return header, (row for row in chain(start, rows) if row[0] > number and row[1] != header)


def _texts(name: str, found: Sequence[FileColumn], rows: Iterable[list[str]]) -> dict[str, list[str]]:
    each = [[column.cell(row) for row in rows] for column in found]
    if len(found) == 1:
        return {name: each[0]}
    if name in _JOINED_BY:
        return {name: [_JOINED_BY[name].join(filter(None, parts)) for parts in zip(*each, strict=True)]}
    return {f"{name} {index:03}": texts for index, texts in enumerate(each)}


def column_names(path: Path, layout: Layout, options: FileOptions) -> list[str]:
    """The names that a user may give to fields, whether or not the file can be read as it is."""
    header, body = _Finder(path, layout, options).header_and_body()
    found = columns.of_file(header, [cells for _, cells in islice(body, _SAMPLE)])
    return list(dict.fromkeys(column.name for column in found if column.name and column.shape != "nested"))


def read_table(source: Path | InMemory, layout: Layout, options: FileOptions | None = None) -> Table:
    """The columns of a file that a layout understands."""
    finder = _Finder(source, layout, options or FileOptions())
    path = finder.path
    header, body = finder.header_and_body()
    sample = dict(islice(body, _SAMPLE))
    found = columns.of_file(header, list(sample.values()))
    mapped = columns.match(path, found, layout, finder.options.named_columns())
    if lacking := layout.missing(mapped):
        raise InputError(
            f"{path.name} lacks {lacking}. Its columns are {columns.listed(found)}. Rename one, or say "
            f"which is which with {setting('columns')}."
        )
    if not sample:
        raise InputError(f"{path.name} has a header but no rows. Check that it is the right file.")

    parts, overlong, count, body = [], [], 0, chain(sample.items(), body)
    while chunk := dict(islice(body, _CHUNK)):
        count += len(chunk)
        limits.check(path, "rows", count, limits.ROWS)
        overlong += [number for number, cells in chunk.items() if "".join(cells[len(header) :]).strip()]
        texts = {
            part: cells
            for name in mapped
            for part, cells in _texts(name, mapped[name], chunk.values()).items()
        }
        limits.check(
            path, "characters in a cell", max(map(len, chain(*texts.values()))), limits.CELL_CHARACTERS
        )
        parts.append(pd.DataFrame(texts, index=list(chunk), dtype="str"))
    return Table(
        path=path,
        cells=pd.concat(parts),
        columns=found,
        mapped=mapped,
        sample=sample,
        overlong=overlong,
        notices=finder.notices,
        sheet=finder.sheet,
    )


def name_rows(
    path: Path, problems: Mapping[str, list[int]], ways_out: Mapping[str, str] | None = None
) -> list[str]:
    """A sentence for each kind of unusable row, with the rows' numbers and what would keep them."""
    return [
        f"{len(rows)} row(s) of {path.name} {problem} and were left out: "
        f"{', '.join(map(str, rows[:20]))}{', ...' if len(rows) > 20 else ''}. "
        f"{(ways_out or {}).get(problem, '')}".rstrip()
        for problem, rows in problems.items()
        if rows
    ]
