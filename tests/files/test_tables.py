"""Files as people really save them give the clean file's result."""

import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from depthcal.files import cells
from depthcal.questions.own_file import QuestionFile
from depthcal.records.errors import InputError
from saving import FORMS, PREDICTIONS, QUESTIONS, delimited


def test_the_clean_files(read):
    first, second, third = read.questions(delimited(QUESTIONS))
    assert (first.id, first.text, first.options, first.gold) == (
        "007",
        QUESTIONS[1][2],
        ("None", "NA", "007"),
        2,
    )
    assert (second.options, third.language) == (("là", "null"), "no")
    np.testing.assert_allclose(
        np.exp(read.predictions(delimited(PREDICTIONS)).measurements.logprobs[2, 0]), [0.4, 0.4, 0.2]
    )


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(read, form):
    assert read.questions(FORMS[form](QUESTIONS)) == read.questions(delimited(QUESTIONS))
    assert read.predictions(FORMS[form](PREDICTIONS)).key == read.predictions(delimited(PREDICTIONS)).key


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
def test_a_code_page_is_read_right_and_named(read, language, text, page):
    assert (
        read.questions(f"language,question,A,B,answer\n{language},{text},x,y,A".encode(page))[0].text == text
    )
    bare = f"question,A,B,answer\n{text},x,y,A".encode(page)
    assert read.questions(bare, encoding=page)[0].text == text
    guessed = QuestionFile(read.file(bare))
    assert guessed.questions("und")[0].text == text and "by a guess" in guessed.notices[0]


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
