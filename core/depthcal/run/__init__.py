"""`Run`: a stored run under a `View`, and the only way to its tables, verdicts and figures."""

from depthcal.run.run import Run, open_run

__all__ = ["Run", "open_run"]
