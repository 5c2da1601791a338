"""A user's own file of questions."""

import pytest

from depthcal.records.errors import InputError
from saving import QUESTIONS, delimited, workbook


@pytest.mark.parametrize(
    "options", ['["x", "None"]', "['x', 'None']", "['x' 'None']", '{"B": "None", "A": "x"}', "x|None"]
)
def test_options_as_a_list_and_answers_as_text(read, options):
    [question] = read.questions(delimited([["question", "choices", "answer"], ["Why?", options, "none"]]))
    assert (question.options, question.gold) == (("x", "None"), 1)


def test_several_accepted_short_answers(read):
    first, second = read.questions('question,answer\nWho?,Curie | Marie Curie\nWhen?,"[1994, ""94""]"\n')
    assert (first.options, first.accepted, second.accepted) == ((), ("Curie", "Marie Curie"), ("1994", "94"))


@pytest.mark.parametrize(
    ("content", "told", "gold"),
    [
        ("question,A,B,C,answer\nQ,x,y,z,1\nR,x,y,z,2", {"answers": "from-0"}, "B"),
        ("question,A,B,answer\nQ,2,1,2", {"answers": "text"}, "A"),
        ("id,question,A,B,answer\n1,Q,x,y,A\n1,Q,x,y,B", {"duplicates": "last"}, "B"),
        (workbook(QUESTIONS, QUESTIONS[::2]), {"sheet": "Sheet2"}, "A"),
    ],
    ids=["numbering", "number or text", "id", "sheet"],
)
def test_an_ambiguous_file_names_the_setting_that_settles_it(read, content, told, gold):
    with pytest.raises(InputError) as refusal:
        read.questions(content)
    assert [mentioned.name for mentioned in refusal.value.settings] == list(told)
    assert read.questions(content, **told)[0].right_answers == (gold,)


def test_numbered_answers_that_can_be_told(read):
    assert [q.gold for q in read.questions("question,A,B,answer\nQ,x,y,0\nR,x,y,1")] == [0, 1]
    assert [q.gold for q in read.questions("question,A,B,answer\nQ,x,y,2\nR,x,y,1")] == [1, 0]
