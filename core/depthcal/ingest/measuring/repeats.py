"""Recognise a request that was fulfilled before, without reading its benchmark again.

Reading all of MMMLU takes many times longer than the rest of a cached run. So a finished request is
remembered with the state of its data files and of its run; if either has changed, it is planned anew.
"""

import json
from dataclasses import asdict, dataclass
from importlib.metadata import version

from depthcal import questions
from depthcal.ingest.measuring.request import Request
from depthcal.models import sources
from depthcal.questions import prompts
from depthcal.records.hashing import fingerprint
from depthcal.records.runs import MEASUREMENT_VERSION
from depthcal.store import Store


@dataclass(frozen=True, slots=True)
class Fulfilled:
    """How a request ended, and the stamp that its run had then."""

    run: str
    stamp: str
    cached: int
    skipped: int
    notices: list[str]


def key(request: Request, store: Store) -> str | None:
    """None for a request that must look at its questions, or at its side files, every time."""
    by_names = isinstance(request.model, str) and questions.is_named(request.benchmark)
    if not by_names or request.states == "all" or request.revision:
        return None
    folders = [request.data] if request.data else []
    paths = sorted(path for folder in folders for path in folder.resolve().rglob("*") if path.is_file())
    files = [(str(path), (found := path.stat()).st_size, found.st_mtime_ns) for path in paths]
    asked = repr((request, sources.identify(request.model_ref, store.get_metadata)))
    versions = (MEASUREMENT_VERSION, prompts.WORDING_VERSION, version("depthcal"))
    return f"request {fingerprint(asked, files, versions)}"


def lookup(store: Store, key: str | None) -> Fulfilled | None:
    """What `remember` was given, if the run is still as it was then. It becomes the run last used."""
    saved = store.get_metadata(key) if key else None
    if saved is None:
        return None
    known = Fulfilled(**json.loads(saved))
    if not any((info.run, info.stamp) == (known.run, known.stamp) for info in store.runs()):
        return None
    store.touch(known.run)
    return known


def remember(
    store: Store, key: str | None, run: str, *, cached: int, skipped: int, notices: list[str]
) -> None:
    """Note that the request of this key is fulfilled by the run as it now stands."""
    if key:
        fulfilled = Fulfilled(run, store.find(run).stamp, cached, skipped, notices)
        store.put_metadata({key: json.dumps(asdict(fulfilled))})
