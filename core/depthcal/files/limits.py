"""Size limits on a user's files. All are far above normal use."""

from pathlib import Path

from depthcal.records.errors import InputError

FILE_BYTES = 1_000_000_000  # a table, both on disk and unpacked
BUNDLE_BYTES = 4_000_000_000  # a bundle's tables, unpacked; its hidden states are streamed
ROWS = 10_000_000
SHEET_ROWS = 1_048_576  # Excel's limit
COLUMNS = 2_000
CELL_CHARACTERS = 1_000_000
JSON_DEPTH = 50


def exceeded(path: Path, what: str, limit: int) -> InputError:
    """Return the error for a file that exceeds a limit."""
    return InputError(
        f"{path.name} is over the limit of {limit:,} {what}. "
        "Check that it is the right file, or split it into smaller ones."
    )


def check(path: Path, what: str, amount: float, limit: int) -> None:
    """Raise an InputError if `amount` exceeds the limit."""
    if amount > limit:
        raise exceeded(path, what, limit)
