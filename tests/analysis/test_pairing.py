"""Two runs are paired only on questions that are known to be the same."""

import numpy as np
import pandas as pd
import pytest

import depthcal
from depthcal.api.comparing import RunComparison


@pytest.fixture
def beside(cli, tmp_path):
    def pair(*frames, same_ids=False):
        runs = {}
        for label, frame in zip("ab", frames, strict=True):
            frame.to_csv(tmp_path / f"{label}.csv", index=False)
            runs[label] = depthcal.open_run(cli.json("import", tmp_path / f"{label}.csv")[0]["run"])
        return RunComparison(runs, same_ids=same_ids).paired

    return pair


def model_right_on(count, **columns):
    return pd.DataFrame({"confidence": 0.9, "correct": np.arange(100) < count} | columns)


def test_imports_without_ids_are_not_paired_by_their_outcomes(beside):
    assert beside(model_right_on(82), model_right_on(40)).languages == []


def test_row_numbers_pair_only_on_the_user_s_word(beside):
    frames = [model_right_on(count, id=range(1, 101)) for count in (82, 40)]
    assert (beside(*frames).languages, beside(*frames).doubtful) == ([], 100)
    assert beside(*frames, same_ids=True).finals["accuracy"].tolist() == pytest.approx([0.82, 0.4])


def test_the_same_wording_pairs_whatever_the_ids_and_another_never_does(beside):
    asked = [f"Question {number}?" for number in range(100)]
    first = model_right_on(82, id=range(100), question=asked)
    shuffled = model_right_on(40, id=range(100), question=asked[::-1]).iloc[:50]
    found = beside(first, shuffled, same_ids=True).finals
    assert found[["n", "accuracy"]].to_numpy().tolist() == [[50, 0.64], [50, 0.8]]


def test_distinctive_ids_pair(beside):
    ids = [f"anatomy/test/{number}" for number in range(100)]
    found = beside(model_right_on(82, id=ids), model_right_on(40, id=ids)).finals
    assert found["accuracy_change"].tolist() == pytest.approx([0, -0.42])


def test_row_numbers_pair_where_the_gold_letters_prove_it(beside):
    def table(seed, p):
        gold = np.random.default_rng(seed).choice(["A", "B"], 100)
        return pd.DataFrame({"id": range(100), "answer": gold, "p_A": p, "p_B": 1 - p})

    assert beside(table(0, 0.7), table(0, 0.2)).finals["n"].tolist() == [100, 100]
    assert beside(table(0, 0.7), table(1, 0.2)).languages == []
