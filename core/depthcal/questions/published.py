"""Code shared by the readers of published benchmarks."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from typing_extensions import override

from depthcal.files.columns import Layout
from depthcal.files.tables import read_table
from depthcal.questions.source import Benchmark, BenchmarkFiles
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.questions import Question


def requiring(columns: str) -> Callable[[Collection[str]], str | None]:
    """Return a check for `Layout.missing` that requires these space-separated columns."""
    return lambda names: next((f"the column {name!r}" for name in columns.split() if name not in names), None)


def read_records(path: Path, required: str, optional: str = "") -> list[dict[str, str]]:
    """Read the named columns of a file in a benchmark's official layout."""
    layout = Layout(dict.fromkeys(f"{required} {optional}".split(), ""), requiring(required))
    return list(read_table(path, layout).rows().values())


@contextmanager
def official_layout(path: Path) -> Iterator[None]:
    """Turn the errors that a file in another layout causes into one message."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not in the benchmark's official layout ({type(error).__name__}: {error}). "
            f"Download it again, or give your own file of questions as {setting('benchmark')}."
        ) from error


def checked_gold(index: int, n_options: int) -> int:
    """Return the index of the right option, or raise a ValueError if it is out of range."""
    if not 0 <= index < n_options:
        raise ValueError("a gold answer is not one of the options")
    return index


def letter_index(answer: str) -> int:
    """Return the index of an answer from A to D."""
    return checked_gold("ABCD".find(answer.strip().upper() or "?"), 4)


class Published(Benchmark):
    """A benchmark with one file per language."""

    repository: str
    pattern: str  # matches the end of a file's path, and captures its language
    example: str  # a path that matches, for error messages

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder)
        self.files = BenchmarkFiles(self.repository, folder)

    @cached_property
    def paths(self) -> dict[str, str]:
        """Each language's file."""
        paths: dict[str, str] = {}
        for name in sorted(self.files.names(), key=len):
            if match := re.search(rf"(?:^|/){self.pattern}$", name):
                with suppress(InputError):  # a folder that is not a language's
                    paths.setdefault(languages.normalise(match[1]), name)
        if not paths:
            raise InputError(
                f"{self.folder or self.repository} holds no files of {self.name}. Give {setting('data')} the "
                f"folder that holds files such as {self.example}."
            )
        if self.files.offline:
            self.notices.append(
                f"huggingface.co is unreachable, so {self.name} has only the languages that were downloaded "
                f"before: {', '.join(languages.in_order(paths))}."
            )
        return paths

    @override
    def languages(self) -> list[str]:
        return list(self.paths)

    @abstractmethod
    def read(self, path: Path, language: str) -> Iterator[Question]:
        """Yield the questions of one file."""

    def read_file(self, name: str, language: str) -> list[Question]:
        """Return the questions of a file. A question without an id gets a hash of its content."""
        path = self.files.path(name)
        with official_layout(path):
            questions = list(self.read(path, language))
        if not all(question.id for question in questions):
            self.notices.append(
                f"Some {self.name} files have no ids, so their questions cannot be paired with "
                "their translations."
            )
        named = (question if question.id else replace(question, id=question.digest) for question in questions)
        return list({question.id: question for question in named}.values())

    @override
    def questions(self, language: str) -> list[Question]:
        return self.read_file(self.paths[language], language)
