from dataclasses import replace

import numpy as np
import pandas as pd

import depthcal
import synthetic
from depthcal.ingest.importers import importing
from depthcal.store import Store


def too_sure_in_unpaired_languages():
    """English has 30 questions, all of subject a. German and Swahili have 300 others each, of subject b."""
    logits, gold = synthetic.calibrated(np.random.default_rng(0), 630)
    found = replace(
        synthetic.choices(4 * logits[:, :, None], gold),
        language=np.repeat(np.array(["en", "de", "sw"], dtype=object), [30, 300, 300]),
        subject=np.repeat(np.array(["a", "b"], dtype=object), [30, 600]),
    )
    return depthcal.open_run(importing.save(Store(), synthetic.as_import(found)).run)


def test_labels_are_counted_in_the_fitting_language_and_a_filter_only_chooses_what_is_scored():
    run = too_sure_in_unpaired_languages()

    def curve(**view):
        return run.view(**view).table("labels", method="temperature", fit_on="en")

    others = curve(languages="de,sw")
    assert others["labels"].iloc[0] == 10 and 18 <= others["labels"].iloc[-1] <= 24  # of 30, less a fold
    assert (others["change"] < 0).all()
    pd.testing.assert_frame_equal(curve(subjects="b"), others)
    each = (curve(languages="de")["change"] + curve(languages="sw")["change"]) / 2
    np.testing.assert_allclose(others["change"], each)
    final = run.view(languages="de,sw").compare(fit_on="en").query("method == 'final' and language == 'all'")
    np.testing.assert_allclose(others["saving"], -others["change"] / final["loss"].item())
