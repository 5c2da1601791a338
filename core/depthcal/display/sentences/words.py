"""Lists, counts and names."""

from collections.abc import Iterable, Sequence

from depthcal.records import languages


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 layer" or "3,200 items"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    """Join names as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]])) if names else ""


def named(codes: Iterable[str]) -> str:
    """Join the names of these languages as in "German, Swahili and Thai"."""
    return listed([languages.name(code) for code in codes])


def some_of(codes: Sequence[str], among: Sequence[str]) -> str:
    """Name these languages, or say "every language but ..." if that is much shorter."""
    others = [code for code in among if code not in codes]
    if len(codes) < 5 or 3 * len(others) > len(codes):
        return named(codes)
    return f"every language but {named(others)}" if others else "every language"


def layer_name(number: int, numbers: Sequence[int]) -> str:
    """Return "Layer N", or "Final layer" for the last of `numbers`."""
    return "Final layer" if number == numbers[-1] else f"Layer {number}"


def duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
