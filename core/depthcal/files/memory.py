"""Tables that are already in memory: a DataFrame, or a data set from the Hub."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from depthcal.files.formats import Rows, cell_text
from depthcal.records.errors import InputError, setting


@dataclass(frozen=True, slots=True)
class InMemory:
    """A table in memory, which is read like a file with this name, header and rows."""

    name: str
    header: Sequence[object]
    values: Callable[[], Iterable[Iterable[object]]]  # each call starts again at the first row

    def rows(self) -> Rows:
        """Yield the header as row 0, and then the rows as text."""
        yield 0, [cell_text(name) for name in self.header]
        for number, row in enumerate(self.values(), 1):
            yield number, [cell_text(value) for value in row]


def of_frame(frame: object, argument: str) -> InMemory:
    """Wrap the DataFrame that a user passed as `argument`. A named index becomes a column."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{setting(argument)} cannot be a {type(frame).__name__}. Give a pandas DataFrame.")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(named) if named else frame.copy()
    for position, dtype in enumerate(table.dtypes):
        if dtype == "float32":  # cast via text, so that 0.7 stays 0.7
            table.isetitem(position, table.iloc[:, position].astype(str).astype(float))
    table = table.astype(object).where(table.notna(), None)
    return InMemory("DataFrame", list(table.columns), partial(table.itertuples, index=False, name=None))
