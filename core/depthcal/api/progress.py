"""Notices and progress on stderr, for a terminal or a notebook."""

import sys
from collections.abc import Callable
from typing import Self

from tqdm import tqdm
from typing_extensions import override

from depthcal.records.errors import Setting, as_argument, worded
from depthcal.records.listeners import Listener


class ProgressBar(Listener):
    """A plain-text bar, which Jupyter shows without any extension.

    Args:
        label: What is being done.
        naming: Words the settings that a notice mentions.
        style: Further arguments of tqdm.
    """

    def __init__(
        self, label: str = "", naming: Callable[[Setting], str] = as_argument, **style: object
    ) -> None:
        self._label, self._naming, self._style = label, naming, style
        self._bar: tqdm | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @override
    def notice(self, text: str) -> None:
        tqdm.write(worded(text, self._naming), file=sys.stderr)

    @override
    def progress(self, done: int, total: int, tokens: int = 0) -> None:
        if self._bar is None:  # not earlier, so that a download's own bar has the terminal
            self._bar = tqdm(desc=self._label, total=total, smoothing=0, **self._style)
        self._bar.set_postfix_str(self.speed(tokens), refresh=False)
        self._bar.update(done - self._bar.n)

    def speed(self, tokens: int) -> str:
        """Return the tokens per second as text, or nothing if no tokens were read."""
        return f"{tokens / max(self.elapsed, 1e-6):,.0f} tokens/s" if tokens else ""

    @property
    def elapsed(self) -> float:
        """The seconds since the first progress was reported."""
        return 0.0 if self._bar is None else self._bar.format_dict["elapsed"]
