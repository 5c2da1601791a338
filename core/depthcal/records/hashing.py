"""Hashes that identify things, and the JSON values that they are made of."""

import hashlib
import json
from typing import Any, TypeAlias

# The json module gives no better type to what it parses.
JsonObject: TypeAlias = dict[str, Any]


def fingerprint(*parts: object) -> str:
    """Return a short hash of JSON values, the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
