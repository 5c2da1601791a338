"""All SQL, locks, state files and bundles."""

from depthcal.store.store import Store

__all__ = ["Store"]
