"""Predictions as people have them: the right result, or a message that names the way out."""

import pytest

import depthcal
from saving import CASES, zipped


@pytest.fixture
def imported(cli, read):
    """The predictions of a case, or of some text."""

    def rows(source, *flags):
        cli("import", read.file(source) if "\n" in source else CASES / "predictions" / source, *flags)
        return depthcal.open_run().predictions()

    return rows


@pytest.mark.parametrize(
    ("source", "flags", "confidences", "golds"),
    [
        ("answer_and_gold.csv", (), [0.7, 0.6, 0.6, 0.5], "ACCB"),
        ("logprobs.csv", (), [0.8, 0.6, 0.7, 1], "ABCA"),
        ("logits_named_p.csv", ("--scores", "logits"), [0.982, 0.955, 0.926, 0.963], "ABCB"),
        ("lists.jsonl", (), [0.8, 0.6, 0.7, 0.9], "ABCB"),
        ("top_k.csv", ("--missing", "zero"), [1, 0.999, 0.429, 0.459], "ACBD"),
        ("scale_of_ten.csv", ("--scale", 10), [0.9, 0.7, 1, 0.4], ""),
        ("id,gold,logit_0,logit_1\n1,0,2,0\n2,1,-1,1\n", (), [0.881, 0.881], "01"),
        (
            'id,gold,probs\n1,B,[0.8 0.2]\n2,A,"tensor([0.1, 0.6, 0.3])"\n3,A,"0,7;0,3"\n',
            (),
            [0.8, 0.6, 0.7],
            "BAA",
        ),
        (
            '{"id": 1, "gold": "C", "probs": {" C": 0.6, "A": 0.2, "The": 0.2}}\n',
            ("--missing", "zero"),
            [0.75],
            "C",
        ),
        ('{"id": 1, "label": "spam", "scores": {"spam": 0.9, "ham": 0.1}}\n', (), [0.9], "spam"),
        ('{"id": 1, "answer": "y", "choices": ["x", "y"], "probs": [0.3, 0.7]}\n', (), [0.7], "B"),
        ("id,answer,p_A,p_B,p_C,p_D\n1,B,0.33,0.33,0.33,\n2,A,0.7,0.1,0.1,0.11\n", (), [0.333, 0.693], "BA"),
        ("id,answer,p_A,p_B\n1,B,70.5,29.4\n2,A,60,40\n", (), [0.706, 0.6], "BA"),
        ("id,answer,p_A,p_B\n1,B,7,3\n2,A,12,3\n", (), [0.7, 0.8], "BA"),
        ("id,answer,p_A,p_B\n1,B,0.3,0.1\n", (), [0.75], "B"),
        ("id,answer,p_A,p_B\n1,B,0.9,0.6\n", ("--scores", "probabilities"), [0.6], "B"),
        ("id,answer,label,p_A,p_B\n1,B,1,0.3,0.7\n2,A,0,0.3,0.7\n", (), [0.7, 0.7], "BA"),
        ("id,answer,label,p_A,p_B\n1,B,art,0.3,0.7\n2,A,law,0.3,0.7\n", (), [0.7, 0.7], "BA"),
        ("id,confidence,correct\n1,85,1\n2,5,0\n3,100,1\n", (), [0.85, 0.05, 1], ""),
        ("id,confidence,correct\n1,1.0000001,1\n2,0.5,0\n", (), [1, 0.5], ""),
        ("id,logprob,correct\n1,-0.1054,1\n", (), [0.9], ""),
        (
            '{"k": 1, "out": {"p": [0.2, 0.8]}, "ref": {"at": "A"}}\n',
            ("--columns", "id=k,probabilities=out.p,answer=ref.at"),
            [0.8],
            "A",
        ),
        ("id,yes,no,truth\n1,0.1,0.9,B\n", ("--columns", "probabilities=yes+no,answer=truth"), [0.9], "B"),
    ],
)
def test_the_right_result(imported, source, flags, confidences, golds):
    rows = imported(source, *flags)
    assert rows["confidence"].tolist() == pytest.approx(confidences, abs=6e-4)
    assert "".join(rows["gold"].dropna()) == golds


@pytest.mark.parametrize(
    ("source", "flag"),
    [
        ("logits_named_p.csv", "--scores"),
        ("scale_of_ten.csv", "--scale"),
        ("answer,p_A,p_B\nA,-0.1,-2.3\n", "--scores"),
        ("answer,logprob_A,logprob_B\nA,0.9,0.1\n", "--scores"),
        ("confidence,correct\n-0.2,1\n", "--scores"),
        ("confidence,correct\n1,1\n5,0\n1,0\n1,1\n1,0\n", "--scale"),
        ("confidence,correct\n850,1\n90,0\n", "--scale"),
        ("answer,label,p_A,p_B\nA,B,0.9,0.1\nB,B,0.2,0.8\n", "--columns answer=label"),
        ("answer,truth,p_A,p_B\nA,B,0.9,0.1\nB,A,0.2,0.8\n", "--columns answer=truth"),
        ("answer,correct,p_A,p_B\nA,1,0.9,0.1\nB,0,0.2,0.8\n", "--columns"),
        ("truth,yes,no\nA,0.9,0.1\n", "--columns"),
    ],
)
def test_what_is_unclear_is_asked_about(cli, read, source, flag):
    assert flag in cli.refusal(
        "import", read.file(source) if "\n" in source else CASES / "predictions" / source
    )
    assert cli.json("runs") == []


def test_an_import_says_what_it_understood(imported, cli):
    imported("answer_and_gold.csv")
    assert cli.last.err.splitlines() == [
        "answer_and_gold.csv is read as each option's probabilities.",
        "  Columns: probabilities=p_A+p_B+p_C, answer=gold, id=id",
        "  Unused: answer",
        "  Example: language: Unnamed language; id: 1; probabilities: A 70.0% · B 20.0% · C 10.0%; answer: A",
    ]


def test_rows_that_are_left_out_name_the_flag_that_keeps_them(imported, cli):
    assert len(imported("top_k.csv")) == 2
    assert "2 row(s)" in cli.last.err and "--missing zero" in cli.last.err


def test_a_layer_may_be_called_final(imported):
    rows = imported("id,layer,confidence,correct\n1,Final,0.9,1\n1,layer_12,0.5,0\n")
    assert rows[["layer", "confidence"]].to_numpy().tolist() == [[12, 0.5], [13, 0.9]]


def test_regions_stay_apart_only_where_there_are_several(imported, cli, tmp_path):
    assert imported("two_portuguese.csv")["language"].value_counts().to_dict() == {"pt-BR": 2, "pt-PT": 2}
    assert [row["language"] for row in cli.json("metrics", "--languages", "pt_pt")] == ["pt-PT"]
    cli("export", "--format", "bundle", "--out", tmp_path / "run.depthcal")
    assert cli.json("import", tmp_path / "run.depthcal")[0]["imported"] == 4
    assert set(imported("id,lang,confidence,correct\n1,pt-BR,0.9,1\n2,pt,0.9,1\n")["language"]) == {"pt"}


def test_a_language_called_all_is_not_the_mean_over_the_languages(imported, cli):
    imported("id,language,confidence,correct\n1,all,0.9,1\n2,all,0.8,1\n1,de,0.9,0\n2,de,0.8,0\n")
    final = {row["language"]: row["accuracy"] for row in cli.json("compare") if row["method"] == "final"}
    assert final == {"de": 0, "mul": 1, "all": 0.5}


@pytest.mark.parametrize("pattern", ["{}.csv", "{}/results.csv", "llama_{}_id.csv"])
def test_a_file_or_a_folder_for_each_language_is_one_run(cli, tmp_path, pattern):
    paths = [tmp_path / "out" / pattern.format(name) for name in ("en", "German", "pt-BR", "pt-PT")]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"id,confidence,correct\n1,0.{number},1\n")
    [done] = cli.json("import", tmp_path / "out")
    assert cli.json("import", *paths[::-1]) == [done]
    rows = depthcal.open_run().predictions()
    assert dict(zip(rows["language"], rows["confidence"], strict=True)) == {
        "en": 0,
        "de": 0.1,
        "pt-BR": 0.2,
        "pt-PT": 0.3,
    }


def test_files_that_differ_in_anything_else_stay_runs_of_their_own(cli, tmp_path):
    for number, name in enumerate(("old", "new", "dev")):
        (tmp_path / f"{name}.csv").write_text(f"id,confidence,correct\n1,0.{number},1\n")
    assert len(cli.json("import", *tmp_path.glob("*.csv"))) == 3


def test_a_zip_that_is_no_workbook_is_not_called_one(cli, read):
    message = cli.refusal("import", read.file(zipped({"results.csv": "confidence,correct"})))
    assert "Unpack it" in message and "workbook" not in message


def test_a_mistake_in_the_columns_is_named(cli):
    path = CASES / "predictions" / "lists.jsonl"
    assert "'probs'" in cli.refusal("import", path, "--columns", "probabilities=prbs")
    assert "The fields are" in cli.refusal("import", path, "--columns", "colour=probs")
