import numpy as np

import synthetic
from depthcal.analysis import studies
from depthcal.analysis.label_curve import label_curve
from depthcal.records.settings import Fitting


def test_stability_transfer_and_label_curve():
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 600, 2)
    opposite = logits * np.array([4, 0.25])[:, None, None]  # English too sure, German too shy
    data = synthetic.trajectories(np.stack([logits, opposite], axis=2), gold, ("en", "de"))
    shares = studies.chosen_layers(data, Fitting(), []).set_index(["language", "layer"])["share"]
    assert shares["all", 1] > 0.95
    change = studies.transfer(data, Fitting(), "temperature").set_index(["fitted_on", "scored_on"])["change"]
    assert max(change["en", "en"], change["de", "de"]) < 0 < min(change["en", "de"], change["de", "en"])
    curve = label_curve(data, data, Fitting(), ["platt-per-language"])
    assert curve["labels"].iloc[-1] == 480 and curve["change"].iloc[-1] < min(curve["change"].iloc[0], 0)
