import numpy as np
import pytest

import synthetic
from depthcal.analysis import scores
from depthcal.analysis.gaps import language_gap


def test_many_languages_are_summed_up():
    codes = ("en", "ar", "de", "es", "fr", "hi", "ja", "ko", "sw")
    logits, gold, _ = synthetic.layered(codes=codes)
    logits[0, :, -1] /= 10
    data = synthetic.trajectories(logits, gold, codes)
    gap = language_gap(scores.summary(data))
    assert (gap.overconfident, gap.underconfident) == (list(codes[1:]), ["en"])
    table = scores.by_layer(data)
    low = table[table["language"].isin(["ar", "hi", "sw"]) & (table["layer"] == 2)]
    groups = scores.by_group(table).set_index(["group", "layer"])
    assert groups.loc[("Low-resource", 2), "ece"] == pytest.approx(low["ece"].sum() / 3)


def test_four_questions_are_too_few_to_be_called_overconfident():
    def gap(n):
        found = synthetic.stated(np.full((n, 1), 0.99), np.arange(n) % 4 == 0)
        return language_gap(scores.summary(synthetic.read(found)))

    assert (gap(4).overconfident, gap(4).too_few) == ([], ["en"])
    assert (gap(40).overconfident, gap(40).too_few) == (["en"], [])
