"""What a user can say to settle an ambiguous file, and what was understood of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from depthcal.records.errors import InputError, setting
from depthcal.records.questions import MOST_OPTIONS
from depthcal.records.settings import normalise_fields

Numbering = Literal["letters", "text", "from-0", "from-1"]
Duplicates = Literal["refuse", "first", "last"]
ScoreKind = Literal["probabilities", "logprobs", "logits"]
Missing = Literal["skip", "zero"]
DecimalMark = Literal["point", "comma"]
FIELDS = (
    "id", "language", "subject", "context", "question", "answer", "options", "probabilities", "confidence",
    "correct", "prediction", "layer", "model",
)  # fmt: skip
FILE_NAME = "@file"  # in the place of a column: what sets a file's name apart from the others'

Columns = str | Mapping[str, str | Sequence[str]]  # "answer=gold,options=a+b", or the same as a mapping


def columns_text(columns: Columns | None) -> str | None:
    """Return a user's columns as the command line takes them."""
    if columns is None or isinstance(columns, str):
        return columns
    if not isinstance(columns, Mapping):
        raise InputError(
            f"{setting('columns')} takes a dict such as {{'answer': 'gold'}}, and {columns!r} is none."
        )
    return ",".join(
        f"{field}={names if isinstance(names, str) else '+'.join(names)}" for field, names in columns.items()
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class FileOptions:
    """How to read a user's file. Each option is needed only where a message asks for it."""

    encoding: str | None = None
    sheet: str | None = None
    columns: str | None = None
    answers: Numbering | None = None
    duplicates: Duplicates = "refuse"
    language: str | None = None  # of rows that name none
    labels: tuple[str, ...] = ()  # the options of every row
    scores: ScoreKind | None = None
    missing: Missing = "skip"  # what an empty cell among an item's scores means
    scale: float | None = None  # the confidence that means certainty
    decimal: DecimalMark | None = None
    shown: tuple[str, ...] = ()  # the columns that a prompt template names; no user sets this

    def __post_init__(self) -> None:
        normalise_fields(self)
        if self.scale is not None and not (isinstance(self.scale, int | float) and 0 < self.scale < 1e300):
            raise InputError(
                f"{setting('scale')} is the highest confidence, such as 10, and cannot be {self.scale!r}."
            )
        self.named_columns()
        distinct = {label.casefold() for label in self.labels}
        if self.labels and not 2 <= len(distinct) == len(self.labels) <= MOST_OPTIONS:
            raise InputError(
                f"{setting('labels')} takes 2 to {MOST_OPTIONS} different labels, such as good,bad."
            )

    def named_columns(self) -> dict[str, str]:
        """Return the columns that the user named for each field. "" means that the file has none."""
        named = {}
        for part in re.split(r",(?=\s*\w+\s*=)", self.columns) if self.columns else ():
            field, equals, names = part.partition("=")
            if not equals or field.strip().lower() not in FIELDS:
                raise InputError(
                    f"{setting('columns')} takes FIELD=COLUMN between commas, and {part!r} is not that. The "
                    f"fields are {', '.join(FIELDS)}."
                )
            named[field.strip().lower()] = names.strip()
        return named


@dataclass(frozen=True, slots=True, kw_only=True)
class ParseReport:
    """How a file was read, for the user to check before any work is done."""

    file: str
    kind: str  # what its rows are, such as "multiple-choice questions"
    columns: dict[str, str]  # each field's column or columns
    unused: list[str]
    example: dict[str, str]  # its first usable row, by field

    @property
    def notice(self) -> str:
        """The report as a few lines of text."""
        lines = [
            f"{self.file} is read as {self.kind}.",
            f"  Columns: {', '.join(f'{field}={names}' for field, names in self.columns.items())}",
            f"  Unused: {', '.join(self.unused) or 'none'}",
            "  Example: "
            f"{'; '.join(f'{field}: {_shortened(text)}' for field, text in self.example.items() if text)}",
        ]
        return "\n".join(lines)


def _shortened(text: str, length: int = 160) -> str:
    line = " ".join(
        "".join(character if character.isprintable() else " " for character in text[:1000]).split()
    )
    return line if len(line) <= length else f"{line[: length - 1]}…"
