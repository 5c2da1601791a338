"""What commands print: tables, JSON, notices and progress."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from typing_extensions import override

from depthcal.dashboard.job_queue import PROGRESS_VARIABLE, write_json
from depthcal.dashboard.job_queue import Progress as JobProgress
from depthcal.records.commands import as_flag
from depthcal.records.errors import worded
from depthcal.records.hashing import JsonObject
from depthcal.records.listeners import Listener

if TYPE_CHECKING:
    import pandas as pd

    from depthcal.display.columns import Column

_PLAIN: JsonObject = {"markup": False, "highlight": False, "emoji": False}
_LOG_EVERY = 30.0  # seconds between progress lines when stderr is a file


def note(text: str) -> None:
    """Say something beside the result, with its settings named as flags."""
    print(worded(text, as_flag), file=sys.stderr)


def print_json(value: object) -> None:
    """Print the one JSON value of a command."""
    print(json.dumps(value, allow_nan=False))


def records(table: pd.DataFrame, keys: Sequence[str]) -> list[JsonObject]:
    """Rows for JSON, in which undefined is null."""
    table = table.reindex(columns=keys)
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _cell(column: Column, row: JsonObject) -> str:
    """Only a change has room for its interval."""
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


class Bar(Listener):
    """Items, tokens per second and time left: a bar on a terminal, and now and then a line elsewhere."""

    def __init__(self, label: str) -> None:
        self._console = Console(stderr=True, **_PLAIN)
        self._bar = Progress(
            TextColumn(label),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            TimeRemainingColumn(),
            console=self._console,
            disable=not self._console.is_terminal,
            speed_estimate_period=600,
            transient=True,
        )
        self._label, self._file = label, os.environ.get(PROGRESS_VARIABLE)
        self._task = self._bar.add_task("", total=None, visible=False)
        self._started = self._logged = time.monotonic()
        self._job = JobProgress()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _tell_job(self, progress: JobProgress) -> None:
        """Where the dashboard started this command, its card shows this."""
        self._job = progress
        if self._file:
            write_json(Path(self._file), asdict(progress))

    def measured(self, run: str) -> None:
        """Say which run the command has filled."""
        self._tell_job(replace(self._job, run=run))

    @override
    def notice(self, text: str) -> None:
        self._tell_job(replace(self._job, notices=[*self._job.notices, text]))
        self._console.print(worded(text, as_flag), soft_wrap=True)

    @override
    def progress(self, done: int, total: int, tokens: int = 0) -> None:
        now = time.monotonic()
        if not done:
            self._started = now
        elapsed = max(now - self._started, 1e-6)
        speed = f"{tokens / elapsed:,.0f} tokens/s" if tokens else ""
        left = elapsed / done * (total - done) if done else None
        self._bar.start()  # not before, so that a download's own bar has the terminal
        self._bar.update(self._task, completed=done, total=total, description=speed, visible=True)
        self._tell_job(replace(self._job, done=done, total=total, speed=speed, left=left))
        if left and not self._console.is_terminal and now - self._logged > _LOG_EVERY:
            note(f"{self._label}: {done}/{total} {speed}, {left / 60:.0f} min left")
            self._logged = now
