"""Files as people really save them give the clean file's result."""

import csv
import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from depthcal import limits
from depthcal.datasets import harness, predictions
from depthcal.datasets.question_file import QuestionFile
from depthcal.datasets.tables import cells
from depthcal.errors import InputError
from depthcal.records import FileOptions
from depthcal.reports import tables

QUESTIONS = [
    ["id", "language", "question", "A", "B", "C", "answer"],
    ["007", "de", 'Größe; "wie",\nzwei Zeilen?', "None", "NA", "007", "C"],
    ["2", "fr", "Où ça ?", "là", "null", "", "A"],
    ["3", "no", "Hva?", "ja", "nei", "1,5", "B"],
]
PREDICTIONS = [
    ["id", "language", "answer", "p_A", "p_B", "p_C"],
    ["1", "de", "A", "0.7", "0.2", "0.1"],
    ["2", "de", "B", "0.25", "0.25", "0.125"],
    ["1", "en", "C", "0.005", "0.095", "0.9"],
]


def delimited(rows, delimiter=",", encoding="utf-8", **settings):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **settings).writerows(rows)
    return text.getvalue().encode(encoding)


def workbook(*sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


def edited(rows, column, change):
    at = [index for index, name in enumerate(rows[0]) if name.startswith(column)]
    return [
        rows[0],
        *([change(cell) if index in at else cell for index, cell in enumerate(row)] for row in rows[1:]),
    ]


FORMS = {
    "semicolons": lambda rows: delimited(edited(rows, "p_", lambda p: p.replace(".", ",")), ";"),
    "percentages": lambda rows: delimited(edited(rows, "p_", lambda p: f"{float(p) * 100:g} %")),
    "tabs": lambda rows: delimited(rows, "\t"),
    "bom": lambda rows: delimited(rows, encoding="utf-8-sig"),
    "utf-16": lambda rows: delimited(rows, "\t", "utf-16"),
    "utf-16 without bom": lambda rows: delimited(rows, encoding="utf-16-le"),
    "cp1252": lambda rows: delimited(rows, encoding="cp1252"),
    "old mac": lambda rows: delimited(rows, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "headers": lambda rows: delimited(
        [[f" {name.swapcase().replace('_', ' ')} " for name in rows[0]], *rows[1:]]
    ),
    "titles": lambda rows: delimited([["sep=,"], ["My study", ""], [], rows[0], [""] * 7, *rows[1:], []]),
    "lower case": lambda rows: delimited(edited(rows, "answer", lambda letter: f"({letter.lower()})")),
    "language names": lambda rows: delimited(
        edited(rows, "language", lambda c: {"de": "German", "fr": "fra_Latn", "en": "EN_US"}.get(c, c))
    ),
    "columns reversed": lambda rows: delimited([row[::-1] for row in rows]),
    "gzip": lambda rows: gzip.compress(delimited(rows)),
    "json": lambda rows: frame(rows).to_json(orient="records", indent=1).encode(),
    "json of columns": lambda rows: frame(rows).to_json().encode(),
    "json lines": lambda rows: frame(rows).to_json(orient="records", lines=True).encode(),
    "fenced": lambda rows: b"```csv\n" + delimited(rows) + b"```\n",
    "commented": lambda rows: b"// made today\n" + frame(rows).to_json(orient="records").encode(),
    "parquet": lambda rows: frame(rows).to_parquet(),
    "xlsx": lambda rows: workbook([["Notes"]], [["Title"], [], *rows]),
}


@pytest.fixture
def read(tmp_path):
    class Read:
        def file(self, content):
            (tmp_path / "file.csv").write_bytes(content.encode() if isinstance(content, str) else content)
            return tmp_path / "file.csv"

        def questions(self, content, **told):
            opened = QuestionFile(self.file(content), FileOptions(**told))
            return [question for code in opened.languages() for question in opened.questions(code)]

        def predictions(self, content, **told):
            options = FileOptions(**told)
            return predictions.parse(predictions.read_rows(self.file(content), options), options)

    return Read()


def test_the_clean_files(read):
    first, second, third = read.questions(delimited(QUESTIONS))
    assert (first.id, first.text, first.options, first.gold) == (
        "007",
        QUESTIONS[1][2],
        ("None", "NA", "007"),
        ("C",),
    )
    assert (second.options, third.language) == (("là", "null"), "no")
    np.testing.assert_allclose(
        np.exp(read.predictions(delimited(PREDICTIONS)).logprobs[1, 0]), [0.4, 0.4, 0.2]
    )


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(read, form):
    assert read.questions(FORMS[form](QUESTIONS)) == read.questions(delimited(QUESTIONS))
    assert read.predictions(FORMS[form](PREDICTIONS)).key == read.predictions(delimited(PREDICTIONS)).key


@pytest.mark.parametrize(
    "options", ['["x", "None"]', "['x', 'None']", "['x' 'None']", '{"B": "None", "A": "x"}', "x|None"]
)
def test_options_as_a_list_and_answers_as_text(read, options):
    [question] = read.questions(delimited([["question", "choices", "answer"], ["Why?", options, "none"]]))
    assert (question.options, question.gold) == (("x", "None"), ("B",))


def test_several_accepted_short_answers(read):
    first, second = read.questions('question,answer\nWho?,Curie | Marie Curie\nWhen?,"[1994, ""94""]"\n')
    assert (first.options, first.gold, second.gold) == ((), ("Curie", "Marie Curie"), ("1994", "94"))


def test_spreadsheet_numbers_read_as_they_are_shown(read):
    book = Workbook()
    book.active.append(["id", "question", "A", "B", "answer"])
    book.active.append([1.0, "Which?", 0.07, 7, "A"])
    book.active["C2"].number_format, book.active["D2"].number_format = "0%", "000"
    book.save(file := io.BytesIO())
    [question] = read.questions(file.getvalue())
    assert (question.id, question.options) == ("1", ("7%", "007"))


@pytest.mark.parametrize(
    ("language", "text", "page"),
    [
        ("ru", "Какой город является столицей этой большой страны на севере?", "cp1251"),
        ("pl", "Które miasto jest stolicą państwa położonego nad Bałtykiem?", "cp1250"),
        ("tr", "Aşağıdakilerden hangisi başkenttir?", "cp1254"),
        ("ja", "次のうち、日本の首都はどれですか。正しいものを選んでください。", "cp932"),
        ("zh", "下面哪一个城市是这个国家的首都？请选择正确的答案。", "gbk"),
    ],
)
def test_code_pages_are_read_right_or_refused(read, language, text, page):
    assert (
        read.questions(f"language,question,A,B,answer\n{language},{text},x,y,A".encode(page))[0].text == text
    )
    bare = f"question,A,B,answer\n{text},x,y,A".encode(page)
    assert read.questions(bare, encoding=page)[0].text == text
    try:
        assert read.questions(bare)[0].text == text
    except InputError as error:
        assert "--encoding" in str(error)


@pytest.mark.parametrize(
    ("content", "flag", "told", "gold"),
    [
        ("question,A,B,C,answer\nQ,x,y,z,1\nR,x,y,z,2", "--answers", {"answers": "from-0"}, "B"),
        ("question,A,B,answer\nQ,2,1,2", "--answers", {"answers": "text"}, "A"),
        ("id,question,A,B,answer\n1,Q,x,y,A\n1,R,x,y,B", "--duplicates", {"duplicates": "last"}, "B"),
        ("question,A,B,answer\nДа?,ю,ж,ж".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, "B"),
        (workbook(QUESTIONS, QUESTIONS[::2]), "--sheet", {"sheet": "Sheet2"}, "A"),
    ],
    ids=["numbering", "number or text", "id", "encoding", "sheet"],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, content, flag, told, gold):
    with pytest.raises(InputError, match=flag):
        read.questions(content)
    assert read.questions(content, **told)[0].gold == (gold,)


def test_numbered_answers_that_can_be_told(read):
    assert [q.gold for q in read.questions("question,A,B,answer\nQ,x,y,0\nR,x,y,1")] == [("A",), ("B",)]
    assert [q.gold for q in read.questions("question,A,B,answer\nQ,x,y,2\nR,x,y,1")] == [("B",), ("A",)]


def test_unusable_rows_are_counted_and_named(cli, read):
    rows = (
        "id,confidence,correct\n1,70%,TRUE\n2,0.7,no\n3,,1\n4,1.5,yes\n5,0.5,maybe\n1,0.7,1\n6,0.5,1,extra\n"
    )
    [done] = cli.json("import", read.file(rows))
    assert (done["imported"], done["skipped"]) == (2, 5)
    assert "between 0 and 1 and were left out: 4, 5." in cli.last.err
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


def test_real_harness_logs_give_their_recorded_accuracy(cli, real_data):
    logs = sorted((real_data / "lm_eval_samples").iterdir())
    done = cli.json("import", real_data / "lm_eval_samples")
    assert "kobest" in cli.last.err
    for entry, log in zip(done, logs[:2], strict=True):
        recorded = [json.loads(line)["acc"] for line in log.read_text(encoding="utf-8").splitlines()]
        [row] = cli.json("metrics", entry["run"])
        assert (row["language"], row["n"], row["accuracy"]) == (
            "it",
            len(recorded),
            pytest.approx(np.mean(recorded)),
        )
    assert "holds no probabilities" in cli.refusal("import", logs[2])


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("global_mmlu_full_de_anatomy", ("global_mmlu_full", "de", "anatomy")),
        ("mmmlu_sw_ke_us_foreign_policy", ("mmmlu", "sw", "us_foreign_policy")),
        ("global_mmlu_full_de_us_foreign_policy", ("global_mmlu_full", "de", "us_foreign_policy")),
        ("belebele_zho_Hans", ("belebele", "zh", "")),
        ("mmlu_us_foreign_policy", ("mmlu", "en", "us_foreign_policy")),
        ("my_task", ("my_task", "und", "")),
    ],
)
def test_the_language_comes_from_the_task(tmp_path, task, expected):
    assert harness.task_of(tmp_path / f"samples_{task}_2026-01-02T03-04-05.678.jsonl") == expected


def test_one_bad_file_imports_nothing(cli, read, tmp_path):
    (tmp_path / "good.csv").write_bytes(delimited(PREDICTIONS))
    assert "lacks the column 'correct'" in cli.refusal(
        "import", tmp_path / "good.csv", read.file("confidence\n0.5\n")
    )
    assert cli.json("runs") == []


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda: b"x" * 3_000_001, "bytes"),
        (lambda: gzip.compress(b"0" * 4_000_000), "bytes unpacked"),
        (lambda: zipped({"xl/sharedStrings.xml": "0" * 4_000_000}), "bytes unpacked"),
        (lambda: b"confidence,correct\n" + b"1,1\n" * 1001, "rows"),
        (lambda: b"confidence,correct\n" + b"1" * 1_000_001 + b",1", "characters in a cell"),
        (lambda: b"[" * 100_000, "levels of JSON nesting"),
        (lambda: b'{"a":' * 60 + b"1" + b"}" * 60, "levels of JSON nesting"),
    ],
)
def test_a_file_past_a_limit_is_refused(cli, read, monkeypatch, make, what):
    monkeypatch.setattr(limits, "FILE_BYTES", 3_000_000)
    monkeypatch.setattr(limits, "ROWS", 1000)
    assert f" {what}. " in cli.refusal("import", read.file(make()))


def test_text_stays_text_in_spreadsheets():
    table = pd.DataFrame({"text": ["=1+1", "@x", "-y", 'a,"b"\nc', "bell\x07"], "number": [-1.5] * 5})
    rows = list(csv.reader(io.StringIO(tables.to_csv(table).decode())))
    assert rows[1:5] == [["'=1+1", "-1.5"], ["'@x", "-1.5"], ["'-y", "-1.5"], ['a,"b"\nc', "-1.5"]]
    sheet = load_workbook(io.BytesIO(tables.to_xlsx(table))).active
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["B2"].value) == ("=1+1", "s", -1.5)


FUZZ = settings(
    derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
SAMPLES = [
    FORMS[form](rows)
    for form in ("semicolons", "json", "json of columns", "gzip", "parquet", "xlsx")
    for rows in (QUESTIONS, PREDICTIONS)
]


@FUZZ
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4)), max_size=3),
)
def test_a_damaged_file_is_read_or_refused(read, content, damage):
    for share, length, patch in damage:
        at = int(share * len(content))
        content = content[:at] + patch + content[at + length :]
    for reader in (read.questions, read.predictions):
        try:
            assert reader(content)
        except InputError as error:
            assert "file.csv" in str(error)


@FUZZ
@given(st.text() | st.text("0123456789.,%e-+[]{}'\" :"), st.floats(0, 1))
def test_any_cell_parses_and_numbers_round_trip(text, value):
    assert not np.isinf(cells.number(text))
    assert all(isinstance(item, str) for item in cells.as_list(text) or [])
    assert cells.number(repr(value).replace(".", ",")) == value
