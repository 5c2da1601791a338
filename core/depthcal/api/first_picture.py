"""The example with which a story opens, read from the store without pandas, SciPy or the run's arrays."""

from contextlib import suppress
from dataclasses import asdict

from depthcal.api import json_results
from depthcal.records import serializing
from depthcal.records.caching import cached
from depthcal.records.example import Example, QuotedExample
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import Kind
from depthcal.store import reading
from depthcal.store.results import FOR_PAGES
from depthcal.store.snapshot import Snapshot

_KEY = f"{FOR_PAGES}first picture"


@cached
def quoted(snapshot: Snapshot, example: Example) -> QuotedExample:
    """Return an example with the text that is within the snapshot's scope."""
    english = reading.item(snapshot, "en", example.item).question.text if example.in_english else ""
    item = reading.item(snapshot, example.language, example.item)
    return QuotedExample(example, item, english, snapshot.info.classes)


def _version(snapshot: Snapshot, example: Example) -> str:
    """Return a value that changes when the example's numbers may have.

    A measured multiple-choice question is never graded or imported again, so its value holds in any store.
    """
    info = snapshot.info
    if info.imported or info.kind is not Kind.CHOICE:
        return info.stamp
    return fingerprint(info.counts, quoted(snapshot, example).item.question.digest)


def put(snapshot: Snapshot, example: Example) -> None:
    """Store the example that opens the whole run's story."""
    json_results.put(snapshot, _KEY, [_version(snapshot, example), asdict(example)])


def get(snapshot: Snapshot) -> QuotedExample | None:
    """Return that example, unless none was stored or the run has changed since."""
    match json_results.get(snapshot, _KEY):
        case [str(version), dict(saved)]:
            with suppress(ValueError, LookupError):  # another release stored it, or its question is gone
                example = serializing.from_json(Example, saved)
                if version == _version(snapshot, example):
                    return quoted(snapshot, example)
    return None
