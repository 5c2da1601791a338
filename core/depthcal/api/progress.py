"""Notices and progress for a Python program or a notebook."""

import sys
from typing import Self

from tqdm import tqdm
from typing_extensions import override

from depthcal.records.errors import worded
from depthcal.records.listeners import Listener


class Printer(Listener):
    """Writes to stderr. Its bar is plain text, which Jupyter shows without any extension."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @override
    def notice(self, text: str) -> None:
        tqdm.write(worded(text), file=sys.stderr)

    @override
    def progress(self, done: int, total: int, tokens: int = 0) -> None:
        if self._bar is None:
            self._bar = tqdm(desc="Measuring", total=total, unit=" questions")
        self._bar.update(done - self._bar.n)
