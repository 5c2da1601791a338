import pytest

from depthcal.display import paper


def test_the_published_tables_agree_with_their_own_averages():
    table = paper.published()
    assert sorted(table["table"].unique()) == list(range(1, 12))
    first = table.query("table == 1 and metric == 'ece'").set_index("language")["percent"]
    assert first[first.index.str.len() == 2].mean() == pytest.approx(first["all"], abs=0.01)
    for _, rows in table.groupby("table"):
        assert (
            not paper.arranged(rows[rows["metric"] == rows["metric"].iloc[0]])
            .duplicated(["row", "series"])
            .any()
        )
