"""Files of questions that are easy to misread."""

import json

import pytest

import depthcal
from depthcal.questions import open_benchmark, prompts
from depthcal.records.errors import InputError, Setting
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import Question


def jsonl(*rows):
    return "\n".join(json.dumps(row) for row in rows)


def golds(questions):
    return [question.right_answers[0] for question in questions]


def way_out(read, content, name):
    """The value that the refusal of a file advises for a setting."""
    with pytest.raises(InputError) as refusal:
        read.questions(content)
    return next(mentioned.value for mentioned in refusal.value.settings if mentioned.name == name)


@pytest.mark.parametrize("alphabet", ["АБВГ", "ΑΒΓΔ", "أبجد", "কখগঘ"])
@pytest.mark.parametrize("layout", ["markers", "columns", "list", "own letters"])
def test_options_lettered_in_another_alphabet(read, alphabet, layout):
    rows = []
    for number, gold in enumerate((2, 1, 2, 3)):
        texts = dict(
            zip(alphabet, (f"{word}{number}" for word in ("cat", "dog", "table", "horse")), strict=True)
        )
        options = {
            "markers": {"answers": [{"marker": marker, "text": text} for marker, text in texts.items()]},
            "columns": texts,
            "list": {"options": list(texts.values())},
            "own letters": {"options": [f"{marker}) {text}" for marker, text in texts.items()]},
        }
        rows.append({"question": "Which is odd?", "correct_answers": [alphabet[gold]]} | options[layout])
    found = read.questions(jsonl(*rows))
    assert (golds(found), found[0].options) == (list("CBCD"), ("cat0", "dog0", "table0", "horse0"))


def test_a_cyrillic_look_alike_among_latin_letters_is_refused(read):
    with pytest.raises(InputError, match="mix Cyrillic and Latin"):
        read.questions("question,A,B,C,D,answer\nQ,w,x,y,z,В\nR,w,x,y,z,D")


@pytest.mark.parametrize("form", ["({}){}", "{}. {}", "{}：{}", "{} ) {}"])
@pytest.mark.parametrize("answer", ["B", "7", None])
def test_each_option_is_lettered_once(read, form, answer):
    options = [form.format(*pair) for pair in zip("ABC", "678", strict=True)]
    [question] = read.questions(
        jsonl({"question": "2 + 5?", "options": options, "answer": answer or options[1]})
    )
    assert (prompts.build(question).option_lines, question.gold) == (("A. 6", "B. 7", "C. 8"), 1)


def test_initials_and_decimals_are_no_letters(read):
    table = "question,A,B,answer\nWho?,A. Lincoln,B. Franklin,A\nHow much?,1.5,2.5,B\nWhat?,x,y,A"
    assert [q.options for q in read.questions(table)][:2] == [("A. Lincoln", "B. Franklin"), ("1.5", "2.5")]


@pytest.mark.parametrize(
    ("solution", "gold"),
    [
        ("There are 4*6=<<4*6=24>>24 jars.\n#### 24", "24"),
        ("That makes 5*300=<<5*300=1500>>1500 nails.\n#### 1,500", "1,500"),
        (r"As $|x| = 1$, half of it is $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ("It keeps 30 - 11.5 metres. The answer is 18.5.", "18.5"),
        ("The answer is blowing in the wind", "The answer is blowing in the wind"),
    ],
)
def test_a_worked_solution_gives_its_final_answer(read, solution, gold):
    assert read.questions(jsonl({"question": "How many?", "answer": solution}))[0].accepted == (gold,)


def test_a_solution_without_a_marked_answer_is_refused(read):
    with pytest.raises(InputError, match="worked solutions"):
        read.questions(jsonl({"question": "How many?", "answer": "One more makes two. " * 10}))


@pytest.mark.parametrize(
    ("names", "extra"),
    [
        (("question", "options", "label"), {"passage": None, "answer": None}),
        (("input", "choices", "target"), {}),
    ],
)
def test_the_gold_is_the_column_that_is_filled(read, names, extra):
    rows = [
        dict(zip(names, (f"Which {gold}?", ["x", "y", "z"], gold), strict=True)) | extra for gold in "BAC"
    ]
    assert golds(read.questions(jsonl(*rows))) == list("BAC")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Ein Korb hat 3 Äpfel, dazu kommen 4. Wie viele?\t7\nDas Doppelte von 6, bitte?\t12\n", ["7", "12"]),
        ('"Two, twice?",1,2,3,4,D\nWhich is a gas?,iron,air,wax,oil,B\n', ["D", "B"]),
    ],
)
def test_a_file_without_a_header_is_read_as_its_message_says(read, table, expected):
    assert golds(read.questions(table, columns=way_out(read, table, "columns"))) == expected


@pytest.mark.parametrize("header", ["text,label", "sentence,sentiment", "input,label"])
def test_texts_with_labels_get_the_advice_to_name_them(read, header):
    table = f"{header}\nFine.,good\nAwful.,bad\nGreat.,good\nPoor.,bad"
    labels = tuple(way_out(read, table, "labels").split(","))
    assert [q.options[q.gold] for q in read.questions(table, labels=labels)] == ["good", "bad"] * 2


def test_different_questions_are_never_repeats(read):
    table = "id,language,subject,question,answer\n1,en,a,P,p\n1,en,b,Q,q\n1,en,b,R,r\n1,de,a,S,s"
    found = read.questions(table, duplicates="first")
    assert golds(found) == list("pqrs") and found[0].id == found[3].id == "a/1"


def test_a_template_names_any_column(read):
    template = "{question}\nReply: {response}\nReference: {answer}\n{options}\nVerdict:"
    path = read.file("question,Response,answer,label\n2+2?,{four},4,good\n2+2?,five,4,bad")
    options = FileOptions(labels=("good", "bad"))
    first, second = open_benchmark(str(path), None, options, template).questions("und")
    shown = prompts.build(first, template=template).question
    assert shown == "2+2?\nReply: {four}\nReference: 4\nA. good\nB. bad"
    assert (first.gold, second.gold) == (0, 1) and Question.from_json(first.to_json()) == first
    with pytest.raises(InputError, match="'Response'") as refusal:
        open_benchmark(str(path), None, options, "{question} {reply}")
    assert refusal.value.settings == [Setting("template")]
    with pytest.raises(InputError, match=r"unknown field \{response}"):
        open_benchmark("atlas", template=template)


def test_a_template_s_columns_stand_for_a_missing_question(read):
    path, template = read.file("premise,hypothesis,label\nIt rains.,It is wet.,yes"), "{premise} {hypothesis}"
    [question] = open_benchmark(str(path), template=template).questions("und")
    assert prompts.build(question, template=template).question == "It rains. It is wet."


def test_a_judge_is_measured_and_calibrated_with_its_template(read, run):
    def judged(*replies):
        rows = (f"2+2?,{reply},{'good' if at % 2 else 'bad'}" for at, reply in enumerate(replies))
        path = read.file("\n".join(["question,response,label", *rows]))
        template = "{question}\nReply: {response}\n{options}\nVerdict:"
        return run("--benchmark", path, "--labels", "good,bad", "--template", template)

    assert (judged(*range(40)), judged(*range(39), "edited")) == ((40, 0, 0), (1, 39, 0))
    measured = depthcal.open_run(run.id)
    [row] = measured.predictions().query("prompt.str.contains('Reply: edited')").tail(1).itertuples()
    calibrator = measured.calibrator("final")
    [answer] = calibrator.answer_many([{"question": "2+2?", "response": "edited", "language": "und"}])
    assert answer.confidence == pytest.approx(row.confidence, abs=1e-4)
    with pytest.raises(InputError, match="response"):
        calibrator.answer("2+2?")
