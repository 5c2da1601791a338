"""What a user can say to settle an ambiguous file."""

from dataclasses import dataclass
from typing import Literal

Numbering = Literal["letters", "text", "from-0", "from-1"]
Duplicates = Literal["refuse", "first", "last"]


@dataclass(frozen=True, slots=True, kw_only=True)
class FileOptions:
    """Each is needed only where a message asks for it."""

    encoding: str | None = None
    sheet: str | None = None
    answers: Numbering | None = None
    duplicates: Duplicates = "refuse"
    language: str | None = None  # of rows that name none
