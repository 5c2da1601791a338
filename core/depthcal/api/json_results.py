"""JSON values among a run's stored results."""

import json
from contextlib import suppress

import numpy as np

from depthcal.store.snapshot import Snapshot


def get(snapshot: Snapshot, key: str) -> object:
    """Return the value under a key, or None."""
    with suppress(LookupError, ValueError):
        return json.loads(snapshot.results.get([key])[key]["json"].tobytes())
    return None


def put(snapshot: Snapshot, key: str, content: object) -> None:
    """Store a value, unless it is there already."""
    text = json.dumps(content)
    if text != json.dumps(get(snapshot, key)):
        snapshot.results.put({key: {"json": np.frombuffer(text.encode(), dtype=np.uint8)}})
