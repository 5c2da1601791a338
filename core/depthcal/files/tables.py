"""One tolerant reader for CSV, TSV, JSON, JSON Lines, gzip, Parquet and xlsx.

Every cell comes back as text, so that "None", "NA" and "007" stay what they are. A list or object comes
back as its JSON.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from depthcal.files import columns, limits
from depthcal.files.columns import ColumnsByField, FileColumn, Layout
from depthcal.files.headers import MissingColumnsError, TableFinder
from depthcal.files.memory import InMemory
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions, ParseReport

_SAMPLE_ROWS = 200  # rows that are kept whole, to inspect the unused columns
_CHUNK_ROWS = 50_000
_JOINED_BY = {"id": "/", "subject": "/", "model": " ", "language": "-", "question": "\n", "context": "\n"}


@dataclass(slots=True, kw_only=True)
class Table:
    """The columns of a file that a layout recognised."""

    name: str  # for messages: that of its file, or of a set of files
    path: Path
    cells: pd.DataFrame  # text, indexed by the row number that an editor shows
    columns: list[FileColumn]  # every column of the file, used or not
    mapped: ColumnsByField
    sample: dict[int, list[str]]  # the first rows with all their cells, by row number
    overlong: list[int] = field(default_factory=list)  # rows with more cells than the header
    notices: list[str] = field(default_factory=list)
    sheet: str | None = None  # of a workbook
    starts: dict[int, str] = field(default_factory=dict)  # of a `stack`: what is added to each file's rows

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

    def row_name(self, number: int) -> str:
        """Return a row's number for a message, with its file's name if the table is a `stack`."""
        if not self.starts:
            return str(number)
        start = max(start for start in self.starts if start < number)
        return f"{number - start} in {self.starts[start]}"

    def only(self, rows: pd.Index) -> "Table":
        """Return a table of these rows."""
        sample = {number: row for number, row in self.sample.items() if number in rows}
        return replace(self, cells=self.cells.loc[rows], sample=sample)

    def without(self, *names: str) -> "Table":
        """Return a table in which these fields are not read, so that their columns are unused."""
        mapped = {name: matched for name, matched in self.mapped.items() if name not in names}
        parts = [part for name in names for part in self.parts(name)]
        return replace(self, cells=self.cells.drop(columns=parts), mapped=mapped)

    def moved(self, old: str, new: str) -> "Table":
        """Return a table in which the one column of the field `old` is read as the field `new`."""
        if old == new:
            return self
        table = self.without(new)
        mapped = {new if name == old else name: matched for name, matched in table.mapped.items()}
        return replace(table, cells=table.cells.rename(columns={old: new}), mapped=mapped)

    def understood(self, kind: str, example: dict[str, str]) -> ParseReport:
        """Return a report of how the file was read."""
        unused = [column.name for column in self.unused]
        return ParseReport(file=self.name, kind=kind, columns=self.headers, unused=unused, example=example)


def stack(name: str, tables: Mapping[str, Table]) -> Table:
    """Return the rows of several tables, given by their names, as one that is described like the first."""
    starts, parts, overlong, start = {}, [], [], 0
    for file, table in tables.items():
        starts[start] = file
        parts.append(table.cells.set_axis(table.cells.index + start))
        overlong += [start + number for number in table.overlong]
        start += int(table.cells.index.max())
    notices = [notice for table in tables.values() for notice in table.notices]
    cells = pd.concat(parts).fillna("")
    first = next(iter(tables.values()))
    return replace(first, name=name, cells=cells, overlong=overlong, notices=notices, starts=starts)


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
    try:
        header, body = TableFinder(path, layout, options).header_and_body()
    except MissingColumnsError:  # it has no header, so its columns go by their numbers
        header, body = TableFinder(path, layout, replace(options, columns="id=1")).header_and_body()
    file_columns = columns.of_file(header, [cells for _, cells in islice(body, _SAMPLE_ROWS)])
    return list(
        dict.fromkeys(column.name for column in file_columns if column.name and column.shape != "nested")
    )


def read_table(source: Path | InMemory, layout: Layout, options: FileOptions | None = None) -> Table:
    """Read the columns of a file that a layout recognises."""
    finder = TableFinder(source, layout, options or FileOptions())
    path = finder.path
    header, body = finder.header_and_body()
    sample = dict(islice(body, _SAMPLE_ROWS))
    file_columns = columns.of_file(header, list(sample.values()))
    mapped = columns.match(
        path,
        file_columns,
        layout,
        finder.options,
        lambda column: [column.cell(row) for row in sample.values()],
    )
    if missing := layout.missing(mapped):
        raise MissingColumnsError(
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
        name=path.name,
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
    name: str,
    problems: Mapping[str, list[int]],
    ways_out: Mapping[str, str] | None = None,
    row_name: Callable[[int], str] = str,
    outcome: str = "were left out",
) -> list[str]:
    """Return a sentence for each kind of unusable row, with the row numbers and how to keep those rows."""
    return [
        f"{len(rows)} row(s) of {name} {problem} and {outcome}: "
        f"{', '.join(map(row_name, rows[:20]))}{', ...' if len(rows) > 20 else ''}. "
        f"{(ways_out or {}).get(problem, '')}".rstrip()
        for problem, rows in problems.items()
        if rows
    ]
