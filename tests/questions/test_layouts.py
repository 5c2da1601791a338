"""The usual layouts of question files: the right questions, or a message that names the way out."""

import io
import json

import pandas as pd
import pytest

from depthcal.questions.own_file import QuestionFile
from depthcal.questions.selection import select
from depthcal.records.errors import InputError
from depthcal.records.file_options import FileOptions
from saving import CASES

ASKED = ("Which is a gas?", ("iron", "air", "wax"), 1)
LABELS, OPTIONS = ["A", "B", "C"], list(ASKED[1])
LAYOUTS = {
    "ARC": {"question": ASKED[0], "choices": {"text": OPTIONS, "label": ["1", "2", "3"]}, "answerKey": "2"},
    "OpenBookQA": {
        "question_stem": ASKED[0],
        "choices": {"text": OPTIONS, "label": LABELS},
        "answerKey": "B",
    },
    "CommonsenseQA": {
        "question": {
            "stem": ASKED[0],
            "question_concept": "x",
            "choices": [{"label": a, "text": b} for a, b in zip(LABELS, OPTIONS, strict=True)],
        },
        "answerKey": "B",
    },
    "MedMCQA": {"question": ASKED[0], "opa": "iron", "opb": "air", "opc": "wax", "cop": 1, "exp": "x"},
    "MedQA": {
        "question": ASKED[0],
        "options": dict(zip(LABELS, OPTIONS, strict=True)),
        "answer": "air",
        "answer_idx": "B",
    },
    "HellaSwag": {"ind": 4, "ctx_a": "x", "ctx_b": "y", "ctx": ASKED[0], "endings": OPTIONS, "label": "1"},
    "lower case": {"question": ASKED[0], "a": "iron", "b": "air", "c": "wax", "answer": "b"},
    "the model's answer too": {"question": ASKED[0], "options": OPTIONS, "answer": "C", "gold": "B"},
}
SAVERS = {
    "JSON": lambda rows: json.dumps(rows).encode(),
    "Parquet": lambda rows: pd.DataFrame(rows).to_parquet(),
    "CSV from pandas": lambda rows: pd.DataFrame(rows).to_csv().encode(),
    "CSV from Parquet": lambda rows: (
        pd.read_parquet(io.BytesIO(pd.DataFrame(rows).to_parquet())).to_csv().encode()
    ),
}


def plain(question):
    return question.text, question.options, question.gold


def case(name, **told):
    return QuestionFile(CASES / "questions" / name, FileOptions(**told)).questions("und")


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_multiple_choice(read, layout, saver):
    told = {"answers": "from-0"} if layout in ("MedMCQA", "HellaSwag") else {}
    assert [plain(question) for question in read.questions(SAVERS[saver]([LAYOUTS[layout]]), **told)] == [
        ASKED
    ]


@pytest.mark.parametrize(
    "name",
    ["nested_stem.jsonl", "labelled_choices.jsonl", "numbered_answers.csv", "unknown_option_names.csv"],
)
def test_the_same_three_questions(name):
    found = case(name)
    assert [(q.id, q.options[q.gold], q.gold, len(q.options)) for q in found] == [
        ("q0", "oxygen", 1, 4),
        ("q1", "hen", 0, 4),
        ("q2", "balance", 3, 4),
    ]
    assert found[1].text == "Which animal lays eggs?"


def test_short_answers():
    assert [q.accepted for q in case("answer_object.jsonl")] == [
        ("Sodium", "Natrium"),
        ("Mercury", "Planet Mercury"),
    ]
    assert [q.accepted for q in case("bars_and_brackets.csv")] == [("|x|",), ("[0, 1]",), ("water", "ice")]


def test_squad_flat_or_nested(read):
    asked = [
        {"id": "a", "question": "Who?", "answers": [{"text": "Ann", "answer_start": 0}]},
        {"id": "b", "question": "Why?", "answers": []},
    ]
    nested = {"version": "2", "data": [{"title": "t", "paragraphs": [{"context": "Ann won.", "qas": asked}]}]}
    flat = [
        row | {"context": "Ann won.", "answers": {"text": [a["text"] for a in row["answers"]]}}
        for row in asked
    ]
    for content in (nested, flat):
        file = QuestionFile(read.file(json.dumps(content)))
        assert [(q.context, q.text, q.accepted) for q in file.questions("und")] == [
            ("Ann won.", "Who?", ("Ann",))
        ]
        assert "1 row(s)" in file.notices[0]


def test_yes_or_no(read):
    assert [(q.options, q.gold) for q in case("booleans.json")] == [(("Yes", "No"), 1), (("Yes", "No"), 0)]
    [boolq] = read.questions('{"question": "is it", "passage": "It is.", "idx": 0, "label": 1}')
    assert (boolq.context, boolq.options, boolq.gold) == ("It is.", ("Yes", "No"), 0)
    assert plain(read.questions("language,question,answer\nde,Ist es so?,nein")[0])[1:] == (("Ja", "Nein"), 1)
    assert [q.accepted for q in read.questions("question,answer\n1-1?,0\n1*1?,1")] == [("0",), ("1",)]
    assert read.questions("question,answer\nSo?,no", columns="options=")[0].accepted == ("no",)


@pytest.mark.parametrize(
    ("header", "answer"), [("correct_answer,distractor1,distractor2", ""), ("A,B,C,answer", ",A")]
)
def test_a_right_option_that_is_always_in_one_column_is_shuffled_by_the_seed(read, run, cli, header, answer):
    rows = [f"{n},{code},Q{n}?,right,wrong,worse{answer}" for n in range(30) for code in ("en", "de")]
    path = read.file("\n".join([f"id,language,question,{header}", *rows]))
    first, second = (
        [t.question for t in select(QuestionFile(path), ["en", "de"], limit=None, shots=0, seed=s)]
        for s in (0, 1)
    )
    assert {q.options[q.gold] for q in first} == {"right"} and {q.gold for q in first} == {0, 1, 2}
    assert [q.options for q in first[:30]] == [q.options for q in first[30:]]
    assert {q.id: q.gold for q in first} != {q.id: q.gold for q in second}
    run("--benchmark", path, "--limit", 1)
    assert "shuffled" in cli.last.err and "is read as multiple-choice questions" in cli.last.err


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("question,first,second,answer\nWhich is a gas?,iron,air,B", "options=first+second"),
        ("question,w1,w2,answer\nWhich is a gas?,iron,air,air", "options=w1+w2"),
        ('{"question": "Which is a gas?", "pool": ["iron", "air"], "answer": "air"}', "options=pool"),
        ("question,A,B,answer,target\nWhich is a gas?,iron,air,A,B", "answer=target"),
        (
            '{"question": {"de": "Was?", "en": "Which is a gas?"}, "A": "iron", "B": "air", "answer": "B"}',
            "question=question.en",
        ),
        (
            '{"question": "Which is a gas?", "options": [{"w": "iron"}, {"w": "air"}], "answer": "B"}',
            "options=options.w",
        ),
        ("Frage;X;Y;Lösung\nWhich is a gas?;iron;air;B", "question=Frage,options=X+Y,answer=Lösung"),
    ],
)
def test_what_is_unclear_is_asked_about_and_the_columns_settle_it(read, content, columns):
    with pytest.raises(InputError) as refusal:
        read.questions(content)
    assert {mentioned.name for mentioned in refusal.value.settings} == {"columns"}
    assert plain(read.questions(content, columns=columns)[0]) == ("Which is a gas?", ("iron", "air"), 1)


def test_no_json_goes_into_a_prompt(read):
    content = json.dumps(
        [{"question": "Who?", "context": {"title": ["x"], "sentences": [["y"]]}, "answer": "Ann"}]
    )
    file = QuestionFile(read.file(content))
    assert (file.questions("und")[0].context, file.understood.unused) == ("", ["context"])
    with pytest.raises(InputError, match="holds objects"):
        read.questions(content, columns="context=context")


def test_other_columns_of_one_file_make_another_run_and_attach_remembers_them(run, cli, read, tmp_path):
    path = read.file("id,en,de,A,B,answer\n1,Which?,Welches?,x,y,A\n")
    ids = [run("--benchmark", path, "--columns", f"question={code}") and run.id for code in ("en", "de")]
    cli("export", "--format", "bundle", "--no-text", "--out", tmp_path / "run.depthcal")
    other = ("--store", tmp_path / "other.duckdb")
    cli("import", tmp_path / "run.depthcal", *other)
    assert len(set(ids)) == 2 and "1 of 1" in cli("attach", "--data", path, *other).out
