"""The store of measurements: all SQL, locks, migrations, side files and bundles."""

from depthcal.store.store import Store

__all__ = ["Store"]
