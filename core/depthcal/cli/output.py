"""What commands print: tables, JSON, notices and progress."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from typing_extensions import override

from depthcal.api.progress import ProgressBar
from depthcal.dashboard.job_queue import PROGRESS_VARIABLE, write_json
from depthcal.dashboard.job_queue import Progress as JobProgress
from depthcal.records.commands import as_flag
from depthcal.records.errors import worded
from depthcal.records.hashing import JsonObject

if TYPE_CHECKING:
    import pandas as pd

    from depthcal.display.columns import Column

_PLAIN: JsonObject = {"markup": False, "highlight": False, "emoji": False}
_LOG_LINE = "{desc}: {n}/{total}{postfix}, {remaining} left\n"
_LOG_EVERY = 30.0  # seconds between progress lines when stderr is a file


def note(text: str) -> None:
    """Say something beside the result, with its settings named as flags."""
    print(worded(text, as_flag), file=sys.stderr)


def print_json(value: object) -> None:
    """Print the one JSON value of a command."""
    print(json.dumps(value, allow_nan=False))


def records(table: pd.DataFrame, keys: Sequence[str]) -> list[JsonObject]:
    """Return a table's rows for JSON, with null where a value is undefined."""
    table = table.reindex(columns=keys)
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _cell(column: Column, row: JsonObject) -> str:
    """Return a cell's text. Only a change has room for its interval."""
    shown, interval = column.show(row.get(column.key)), column.interval(row)
    return f"{shown} ({interval})" if interval and column.kind == "change" else shown


def print_table(rows: Sequence[JsonObject], columns: Sequence[Column], caption: str = "") -> None:
    """Print rows. A recommended one is bold."""
    table = Table(
        box=box.SIMPLE_HEAD, pad_edge=False, caption=caption, caption_justify="left", collapse_padding=True
    )
    for column in columns:
        table.add_column(column.title, justify="right" if column.numeric else "left", overflow="fold")
    for row in rows:
        cells = (_cell(column, row) for column in columns)
        table.add_row(*cells, style="bold" if row.get("recommended") else None)
    Console(width=None if sys.stdout.isatty() else 200, **_PLAIN).print(table)


class Bar(ProgressBar):
    """A bar on a terminal, now and then a line elsewhere, and the card of a dashboard's job."""

    def __init__(self, label: str) -> None:
        in_a_file = {
            "bar_format": _LOG_LINE,
            "mininterval": _LOG_EVERY,
            "miniters": 1,
            "delay": _LOG_EVERY,
        }
        super().__init__(label, as_flag, leave=False, **({} if sys.stderr.isatty() else in_a_file))
        self._job, self._job_file = JobProgress(), os.environ.get(PROGRESS_VARIABLE)

    def _tell_job(self, progress: JobProgress) -> None:
        self._job = progress
        if self._job_file:
            write_json(Path(self._job_file), asdict(progress))

    @override
    def filling(self, run: str) -> None:
        self._tell_job(replace(self._job, run=run))

    @override
    def notice(self, text: str) -> None:
        super().notice(text)
        self._tell_job(replace(self._job, notices=[*self._job.notices, text]))

    @override
    def progress(self, done: int, total: int, tokens: int = 0) -> None:
        super().progress(done, total, tokens)
        left = self.elapsed / done * (total - done) if done else None
        self._tell_job(replace(self._job, done=done, total=total, speed=self.speed(tokens), left=left))
