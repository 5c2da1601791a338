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
from depthcal.files.columns import ColumnsByField, FileColumn, Layout
from depthcal.files.formats import Row
from depthcal.files.json_rows import json_rows, looks_like_json
from depthcal.files.memory import InMemory
from depthcal.files.text import decode, read_bytes, unfenced
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ParseReport

_HEADER_WITHIN = 50  # non-empty rows; what comes before the header is a title
_SAMPLE_ROWS = 200  # rows that are kept whole, to inspect the unused columns
_CHUNK_ROWS = 50_000
_DELIMITERS = ",;\t|"
_JOINED_BY = {"id": "/", "subject": "/", "language": "-", "question": "\n", "context": "\n"}


@dataclass(slots=True, kw_only=True)
class Table:
    """The columns of a file that a layout recognised."""

    path: Path
    cells: pd.DataFrame  # text, indexed by the row number that an editor shows
    columns: list[FileColumn]  # every column of the file, used or not
    mapped: ColumnsByField
    sample: dict[int, list[str]]  # the first rows with all their cells, by row number
    overlong: list[int] = field(default_factory=list)  # rows with more cells than the header
    notices: list[str] = field(default_factory=list)
    sheet: str | None = None  # of a workbook

    @property
    def headers(self) -> dict[str, str]:
        """The file's column name for each field. Several columns are joined with +."""
        return {
            name: "+".join(column.name for column in file_columns)
            for name, file_columns in self.mapped.items()
        }

    @property
    def unused(self) -> list[FileColumn]:
        """The columns from which nothing is read."""
        return columns.unused(self.columns, self.mapped)

    def parts(self, name: str) -> list[str]:
        """Return the columns of `cells` that hold a field: none, one, or several, as for options A to D."""
        return [part for part in self.cells if part == name or part.startswith(f"{name} ")]

    def first_cells(self, column: FileColumn) -> list[str]:
        """Return a column's cells in the sample rows. The column may be an unused one."""
        return [column.cell(row) for row in self.sample.values()]

    def rows(self) -> dict[int, dict[str, str]]:
        """Return each row's cells, by row number."""
        return self.cells.to_dict("index")

    def understood(self, kind: str, example: dict[str, str]) -> ParseReport:
        """Return a report of how the file was read."""
        unused = [column.name for column in self.unused]
        return ParseReport(
            file=self.path.name, kind=kind, columns=self.headers, unused=unused, example=example
        )


class _Header(NamedTuple):
    """A row that could be the header."""

    complete: bool = False  # whether it has every field that the layout needs
    score: int = -1  # higher if more fields are recognised
    row: Row = (0, [])

    @property
    def fit(self) -> tuple[bool, int]:
        return self.complete, self.score


def _non_empty(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


class _TableFinder:
    """A search for the format, delimiter, sheet and header row that fit a layout best."""

    def __init__(self, source: Path | InMemory, layout: Layout, options: FileOptions) -> None:
        self.source, self.layout, self.options = source, layout, options
        self.path = source if isinstance(source, Path) else Path(source.name)
        self.notices: list[str] = []
        self.sheet: str | None = None

    def _rate(self, row: Row) -> _Header:
        """Rate a row as a candidate for the header."""
        names = {columns.squeezed(cell) for cell in row[1][: limits.COLUMNS]}
        layout, named = self.layout, self.options.named_columns()
        fields = {name for name in layout.aliases if names & set(layout.spellings(name))}
        fields |= {
            name for name, pattern in layout.series.items() if any(re.fullmatch(pattern, n) for n in names)
        }
        for name, given in named.items():
            fields.discard(name)
            if names & {
                columns.squeezed(part) for part in (given, *given.split("+"), given.split(".")[0]) if part
            }:
                fields.add(name)
        is_wide = sum(map(bool, names)) > 1  # a title is one cell, and even an unknown header is several
        return _Header(layout.missing(fields) is None, 2 * len(fields) + is_wide, row)

    def header(self, rows: Iterable[Row]) -> _Header:
        """Return the first row that has every field the layout needs, or else the row with the most."""
        best = _Header()
        for row in islice(_non_empty(rows), _HEADER_WITHIN):
            best = max(best, self._rate(row), key=lambda header: header.fit)
            if best.complete or row[0] == 0:  # JSON and Parquet have no title
                break
        return best

    def _text_rows(self, text: str) -> Iterable[Row]:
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

    def _workbook_rows(self, data: bytes) -> Iterable[Row]:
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
            return self._workbook_rows(data)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{self.path.name} is an old or protected Excel file. Save it as xlsx or CSV.")
        text, self.notices = decode(data, self.path, self.options.encoding)
        return self._text_rows(text)

    def header_and_body(self) -> tuple[list[str], Iterator[Row]]:
        """Return the header and the rows after it. The format is detected from content, not the name."""
        rows = _non_empty(self._rows())
        start = list(islice(rows, _HEADER_WITHIN))
        if not start:
            raise InputError(f"{self.path.name} is empty. Check that it is the right file.")
        number, header = self.header(start).row
        width = max(index + 1 for index, cell in enumerate(header) if cell.strip())
        limits.check(self.path, "columns", width, limits.COLUMNS)
        return header, (row for row in chain(start, rows) if row[0] > number and row[1] != header)


def _field_texts(name: str, sources: Sequence[FileColumn], rows: Iterable[list[str]]) -> dict[str, list[str]]:
    """Return a field's cells as one column of text, or as numbered columns if its parts are not joined."""
    per_column = [[column.cell(row) for row in rows] for column in sources]
    if len(sources) == 1:
        return {name: per_column[0]}
    if name in _JOINED_BY:
        return {name: [_JOINED_BY[name].join(filter(None, parts)) for parts in zip(*per_column, strict=True)]}
    return {f"{name} {index:03}": texts for index, texts in enumerate(per_column)}


def column_names(path: Path, layout: Layout, options: FileOptions) -> list[str]:
    """Return the column names that a user may assign to fields, even if the file does not fit the layout."""
    header, body = _TableFinder(path, layout, options).header_and_body()
    file_columns = columns.of_file(header, [cells for _, cells in islice(body, _SAMPLE_ROWS)])
    return list(
        dict.fromkeys(column.name for column in file_columns if column.name and column.shape != "nested")
    )


def read_table(source: Path | InMemory, layout: Layout, options: FileOptions | None = None) -> Table:
    """Read the columns of a file that a layout recognises."""
    finder = _TableFinder(source, layout, options or FileOptions())
    path = finder.path
    header, body = finder.header_and_body()
    sample = dict(islice(body, _SAMPLE_ROWS))
    file_columns = columns.of_file(header, list(sample.values()))
    mapped = columns.match(path, file_columns, layout, finder.options.named_columns())
    if missing := layout.missing(mapped):
        raise InputError(
            f"{path.name} lacks {missing}. Its columns are {columns.listed(file_columns)}. Rename one, or "
            f"say which is which with {setting('columns')}."
        )
    if not sample:
        raise InputError(f"{path.name} has a header but no rows. Check that it is the right file.")

    parts, overlong, count, body = [], [], 0, chain(sample.items(), body)
    while chunk := dict(islice(body, _CHUNK_ROWS)):
        count += len(chunk)
        limits.check(path, "rows", count, limits.ROWS)
        overlong += [number for number, cells in chunk.items() if "".join(cells[len(header) :]).strip()]
        texts = {
            part: cells
            for name in mapped
            for part, cells in _field_texts(name, mapped[name], chunk.values()).items()
        }
        limits.check(
            path, "characters in a cell", max(map(len, chain(*texts.values()))), limits.CELL_CHARACTERS
        )
        parts.append(pd.DataFrame(texts, index=list(chunk), dtype="str"))
    return Table(
        path=path,
        cells=pd.concat(parts),
        columns=file_columns,
        mapped=mapped,
        sample=sample,
        overlong=overlong,
        notices=finder.notices,
        sheet=finder.sheet,
    )


def name_rows(
    path: Path, problems: Mapping[str, list[int]], ways_out: Mapping[str, str] | None = None
) -> list[str]:
    """Return a sentence for each kind of unusable row, with the row numbers and how to keep those rows."""
    return [
        f"{len(rows)} row(s) of {path.name} {problem} and were left out: "
        f"{', '.join(map(str, rows[:20]))}{', ...' if len(rows) > 20 else ''}. "
        f"{(ways_out or {}).get(problem, '')}".rstrip()
        for problem, rows in problems.items()
        if rows
    ]
