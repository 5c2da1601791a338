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
    gap = language_gap(data, scores.summary(data))
    assert (gap.overconfident, gap.underconfident) == (list(codes[1:]), ["en"])
    table = scores.by_layer(data)
    low = table[table["language"].isin(["ar", "hi", "sw"]) & (table["layer"] == 2)]
    groups = scores.by_group(table).set_index(["group", "layer"])
    assert groups.loc[("Low-resource", 2), "ece"] == pytest.approx(low["ece"].sum() / 3)


def test_four_questions_are_too_few_to_be_called_overconfident():
    def gap(n):
        data = synthetic.read(synthetic.stated(np.full((n, 1), 0.99), np.arange(n) % 4 == 0))
        return language_gap(data, scores.summary(data))

    assert (gap(4).overconfident, gap(4).too_few) == ([], ["en"])
    assert (gap(40).overconfident, gap(40).too_few) == (["en"], [])


@pytest.mark.parametrize(("confidence", "underconfident"), [(0.99, []), (0.9, ["en"])])
def test_a_hundred_right_answers_are_underconfident_only_if_luck_cannot_explain_them(
    confidence, underconfident
):
    data = synthetic.read(synthetic.stated(np.full((100, 1), confidence), np.ones(100, bool)))
    assert language_gap(data, scores.summary(data)).underconfident == underconfident  # 0.99 ** 100 is 37%
