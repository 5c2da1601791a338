"""Recognise a request that was fulfilled before, without reading its benchmark again.

Reading all of MMMLU takes many times longer than the rest of a cached run. So a finished request is
remembered with the state of its data files and of its run; if either has changed, it is planned anew.
"""

import json
from importlib.metadata import version
from typing import Any

from depthcal import datasets, prompts
from depthcal.measure import models
from depthcal.measure.plan import Request
from depthcal.records import MEASUREMENT_VERSION, fingerprint
from depthcal.store import Store


def key(request: Request, store: Store) -> str | None:
    """None for a request that must look at its questions, or at its state files, every time."""
    if request.benchmark.lower() not in datasets.BENCHMARKS or request.states == "all" or request.revision:
        return None
    folders = datasets.open_benchmark(request.benchmark, request.data).local_folders()
    paths = sorted(path for folder in folders for path in folder.resolve().rglob("*") if path.is_file())
    files = [(str(path), (found := path.stat()).st_size, found.st_mtime_ns) for path in paths]
    asked = repr((request, models.locate(request.model, store)))
    versions = (MEASUREMENT_VERSION, prompts.WORDING_VERSION, version("depthcal"))
    return f"request {fingerprint(asked, files, versions)}"


def recall(store: Store, key: str | None) -> dict[str, Any] | None:
    """What `remember` was given, if the run is still as it was then. It becomes the run last used."""
    known = json.loads((key and store.recall(key)) or "null")
    for info in store.runs() if known else ():
        if (info.run, info.stamp) == (known["run"], known["stamp"]):
            store.write(info)
            return known
    return None


def remember(store: Store, key: str | None, run: str, **outcome: Any) -> None:
    if key:
        info = store.find(run)
        store.write(info, remember={key: json.dumps({"run": run, "stamp": info.stamp} | outcome)})
