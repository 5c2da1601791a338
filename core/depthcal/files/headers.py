"""The search for a file's format, delimiter, sheet and header row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from math import isnan
from pathlib import Path
from typing import Literal, NamedTuple

from depthcal.files import cells, columns, formats, limits
from depthcal.files.columns import Layout
from depthcal.files.formats import Row
from depthcal.files.json_rows import json_rows, looks_like_json
from depthcal.files.memory import InMemory
from depthcal.files.text import decode, read_bytes, unfenced
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions

_HEADER_WITHIN = 50  # non-empty rows; what comes before the header is a title
_DELIMITERS = ",;\t|"
_WORDS_IN_A_NAME = 5  # a longer cell is taken for a question


class MissingColumnsError(InputError):
    """A table that lacks the columns of a layout."""


class _Header(NamedTuple):
    """A row that could be the header."""

    complete: bool = False  # whether it has every field that the layout needs
    score: int = -1  # higher if more fields are recognised
    row: Row = (0, [])
    has_known_name: bool = False  # a letter does not count, since it may be an answer

    @property
    def fit(self) -> tuple[bool, int]:
        return self.complete, self.score


def _non_empty(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


def _looks_like_data(row: list[str]) -> bool:
    """Return whether a row holds a number or a question, as a header does not."""
    return any(
        not isnan(cells.number(cell)) or cell.endswith("?") or len(cell.split()) > _WORDS_IN_A_NAME
        for cell in row
    )


class TableFinder:
    """A search for the format, delimiter, sheet and header row that fit a layout best."""

    def __init__(self, source: Path | InMemory, layout: Layout, options: FileOptions) -> None:
        self.source, self.layout, self.options = source, layout, options
        self.path = source if isinstance(source, Path) else Path(source.name)
        self.notices: list[str] = []
        self.sheet: str | None = None
        self.format: Literal["delimited", "json", "parquet"] | None = None  # None for any other
        names = [name for given in options.named_columns().values() for name in given.split("+") if name]
        self.names_positions = bool(names) and all(re.fullmatch(r"\d{1,3}", name) for name in names)

    def _rate(self, row: Row) -> _Header:
        """Rate a row as a candidate for the header."""
        names = {columns.squeezed(cell) for cell in row[1][: limits.COLUMNS]}
        layout, named = self.layout, self.options.named_columns()
        fields = {name for name in layout.aliases if names & set(layout.spellings(name))}
        has_known_name = bool(fields)
        fields |= {
            name for name, pattern in layout.series.items() if any(re.fullmatch(pattern, n) for n in names)
        }
        for name, given in named.items():
            fields.discard(name)
            if not self.names_positions and names & {
                columns.squeezed(part) for part in (given, *given.split("+"), given.split(".")[0]) if part
            }:
                fields.add(name)
                has_known_name = True
        width = min(sum(map(bool, names)), 3)  # a title has a cell or two, and an unknown header has more
        return _Header(layout.missing(fields) is None, 4 * len(fields) + width, row, has_known_name)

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
            self.format = "json"
            return json_rows(text, self.path)
        limits.check(self.path, "rows", text.count("\n") - 1, limits.ROWS)  # at once, not after parsing them

        head = text[:2_000_000]

        def fit(delimiter: str) -> tuple[float, ...]:
            start: list[Row] = []
            with suppress(InputError):  # a fault further down must not hide the header
                start.extend(islice(_non_empty(formats.csv_rows(head, self.path, delimiter)), _HEADER_WITHIN))
            if (header := self.header(start)).has_known_name:
                return 1, *header.fit
            # Without names to go by, the right delimiter splits all rows alike. Sentences hold commas too.
            widths = Counter(len(row) for _, row in start if len(row) > 1)
            return 0, max(widths.values(), default=0) / max(len(start), 1), delimiter != ","

        self.format = "delimited"
        return formats.csv_rows(text, self.path, max(_DELIMITERS, key=fit))

    def _workbook_rows(self, data: bytes) -> Iterable[Row]:
        sheets, wanted = formats.sheets(data, self.path), self.options.sheet
        headers = {name: self.header(rows) for name, rows in sheets.items()}
        best = max((header.fit for header in headers.values()), default=None)
        usable = [n for n, h in headers.items() if h.complete or (h.fit == best and h.has_known_name)]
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
            self.format = "parquet"
            return formats.parquet_rows(data, self.path)
        if data.startswith(b"PK\x03\x04"):
            return self._workbook_rows(data)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{self.path.name} is an old or protected Excel file. Save it as xlsx or CSV.")
        text, self.notices = decode(data, self.path, self.options.encoding)
        return self._text_rows(text)

    def _is_header(self, header: _Header) -> bool:
        """Return whether a row is more than data that happens to hold a known name."""
        return header.complete or (header.has_known_name and not _looks_like_data(header.row[1]))

    def _no_header_error(self, first: list[str]) -> InputError:
        numbered = ", ".join(f"{number}: {cell[:40]!r}" for number, cell in enumerate(first[:12], 1))
        return MissingColumnsError(
            f"{self.path.name} has no header: its first row is {numbered}. Add one, or name the columns by "
            f"their numbers, as in {setting('columns', self.layout.by_position(len(first)))}."
        )

    def header_and_body(self) -> tuple[list[str], Iterator[Row]]:
        """Return the header and the rows after it. The format is detected from content, not the name."""
        rows = _non_empty(self._rows())
        start = list(islice(rows, _HEADER_WITHIN))
        if not start:
            raise InputError(f"{self.path.name} is empty. Check that it is the right file.")
        best = self.header(start)
        number, header = best.row
        first_number, first = next((row for row in start if sum(map(bool, row[1])) > 1), start[0])
        is_numbered = first == [str(position) for position in range(len(first))]  # as pandas writes it
        if is_numbered:
            number, header = first_number, first
        elif first_number and not self._rate((first_number, first)).has_known_name:
            if self.names_positions:
                number = first_number - 1
                header = [str(position + 1) for position in range(max(len(row) for _, row in start))]
            elif len(first) > 1 and _looks_like_data(first) and not self._is_header(best):
                raise self._no_header_error(first)
        width = max(index + 1 for index, cell in enumerate(header) if cell.strip())
        limits.check(self.path, "columns", width, limits.COLUMNS)
        body = (row for row in chain(start, rows) if row[0] > number and row[1] != header)
        if self.format == "delimited" and {"run", "provenance"} <= set(header):  # depthcal exported it
            body = ((number, list(map(cells.unguarded, row))) for number, row in body)
        return header, body
