"""Tables of predictions."""

import pytest

from saving import PREDICTIONS, delimited


def test_unusable_rows_are_counted_and_named(cli, read):
    rows = (
        "id,confidence,correct\n1,70%,TRUE\n2,0.7,no\n3,,1\n4,1.5,yes\n5,0.5,maybe\n1,0.7,1\n6,0.5,1,extra\n"
    )
    [done] = cli.json("import", read.file(rows))
    assert (done["imported"], done["skipped"]) == (2, 5)
    assert "left out: 5. For another scale, give its top with --scale" in cli.last.err
    [row] = cli.json("metrics")
    assert (row["language"], row["layer"], row["entropy"]) == ("und", 1, None)
    assert (row["accuracy"], row["ece"], row["auroc"]) == pytest.approx((0.5, 0.2, 0.5))


def test_layers_ties_and_bin_edges_of_an_import(cli, read, sql):
    rows = "id,layer,answer,p_A,p_B\na,8,B,1,1\na,16,B,0.3,0.7\nb,16,B,0.65,0.35\nb,8,B,0,2\nc,8,A,1,0\n"
    assert cli.json("import", read.file(rows))[0]["skipped"] == 1
    early, last = cli.json("metrics", "--layer", "all")
    assert (early["layer"], early["accuracy"], last["layer"]) == (8, 0.5, 16)
    assert last["ece"] == pytest.approx(0.175)  # 0.7 shares the bin (0.6, 0.7]
    assert sql("SELECT layer, answer FROM predictions WHERE item = 'a' ORDER BY 1") == [(8, "A"), (16, "B")]
    assert "--readout options" in cli.refusal("metrics", "--readout", "vocabulary")


def test_the_reference_predictions(cli, real_data):
    [done] = cli.json("import", real_data / "predictions" / "mmlu_llama-3.1-8b.csv")
    assert (done["imported"], done["skipped"]) == (14038, 4)
    [row] = cli.json("metrics")
    assert (row["accuracy"], row["ece"], row["brier"]) == pytest.approx((0.6143, 0.1073, 0.1947), abs=6e-5)
    assert row["auroc"] == pytest.approx(0.787, abs=1e-3)


def test_one_bad_file_imports_nothing(cli, read, tmp_path):
    (tmp_path / "good.csv").write_bytes(delimited(PREDICTIONS))
    assert "lacks the column 'correct'" in cli.refusal(
        "import", tmp_path / "good.csv", read.file("confidence\n0.5\n")
    )
    assert cli.json("runs") == []
