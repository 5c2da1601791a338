"""How today's output is held to a release's."""

import numpy as np
import pytest

from depthcal.calibration.methods import METHODS, selection


def keep_the_old_default_rule(monkeypatch):
    """Leave stored short answers under `unicode`, by which the releases before format 3 graded them."""
    for module in ("formats", "merging"):
        monkeypatch.setattr(f"depthcal.store.{module}.regrade", lambda connection, run: None)


def undo_corrections(monkeypatch):
    """Take back what has changed on purpose since format 1, so that all else must be equal."""
    monkeypatch.setattr(selection, "ranking_layers", lambda data: np.ones(data.layers, dtype=bool))
    keep_the_old_default_rule(monkeypatch)
    monkeypatch.setattr("depthcal.calibration.metrics.bootstrap.auroc_spread", lambda area, correct: None)
    for added in [
        "platt-per-subject",
        "probe",
        "attention-heads",
        *(name for name in METHODS if "last-layer" in name),
    ]:
        del METHODS[added]


def assert_same_rows(now, then):
    """Rows and keys may have been added. The verdict and a reason's wording are no figures."""

    def name(row):
        return row.get("method"), row["language"], row.get("layer")

    by_name = {name(row): row for row in now}
    for old in then:
        new = by_name[name(old)]
        assert bool(new.get("unavailable")) == bool(old.get("unavailable")), name(old)
        figures = {key: value for key, value in old.items() if key not in ("recommended", "unavailable")}
        assert {key: new[key] for key in figures} == pytest.approx(figures, abs=2e-5), name(old)
