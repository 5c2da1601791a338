"""The default rule for short answers. The pairs are model-written."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthcal.questions.grading.lenient import lenient_match
from depthcal.questions.grading.words import words

# Each line: the language, the gold answer, the right answers, the wrong ones, and perhaps the question.
PAIRS = """
en | Gaborone | Gaborone, Botswana |
en | Paris | The capital is Paris.; It's Paris; Paris, not Lyon; **Paris**; Probably Paris | Paris or Lyon
en | Paris | No, it is Paris | Not Paris; It isn't Paris; Lyon, not Paris; Paris Hilton; Lyon, Paris or Nice
en | Paris | | Parisian; Paris/Lyon; Paris is not the capital; Neither Paris nor Lyon; ...
en | Paris, France | Paris | France; Paris, Texas
en | Jose | José |
en | Guinea | It is in Guinea. | Papua New Guinea; papua new guinea; Guinea-Bissau; guinea pig
en | Papua New Guinea | | Guinea; New Guinea
en | New Guinea | | Papua New Guinea
en | York | | It is in New York.
en | New York | New York City | York
en | 4 | four; There are 4.; four seasons; 4th; 4.0 | 14; twenty-four; four hundred; 4 million
en | 4 | 2 + 2 = 4 | 4 + 1 = 5; 3-4; 1/4; -4; 4.5; 4%; 3 or 4
en | twenty-one | 21 | 20; 1
en | 1,500,000 | 1.5 million | 1.5
en | 205 | two hundred five; two hundred and five | five
en | 5 km | 5; 5km | 5 miles; 15 km; km
en | 50% | 50 percent; about 50 % | 50
en | USA | the U.S.A. | U.K.
en | $5 | $5.00 | €5
en | 1 August 1965 | August 1, 1965; Aug. 1st, 1965; 1965 | 2 August 1965
en | 1 August 1965 | It was in August 1965. | May 1965; August 1
en | 1920 | 3 May 1920 | 1920s; 1920 or 1921; 1919, 1920
en | Vitamin A | vitamin a; It is vitamin A. | Vitamin; Vitamin C; Vitamin C is a vitamin
en | Hepatitis A virus | | Hepatitis virus; Hepatitis B virus
en | A minor | | B minor; minor
en | A | A.; The answer is A | B; a cat
en | the piano | piano; A piano |
en | A lacteal | lacteal; They are called lacteals. |
en | World War II | World War 2 | World War; World War I; World War III
en | Toy Story | | Toy Story 2
en | E = mc² | E=mc² | mc²
en | C | | C++; C#
en | carbon | | Carbon monoxide; It is carbon monoxide
en | no | No, it is not. | Yes, there is no doubt
en | not guilty | | guilty
en | The Who | Who |
en | red and blue | blue and red | red
en | 1, 2, 3 | | 3, 2, 1
en | International Border (IB) | the international border |
en | John F. Kennedy | Kennedy; John Kennedy | John; Robert Kennedy | Who won in 1960?
en | Christopher Allen Lloyd | The part went to Christopher Lloyd in 1985. | Christopher Allen Smith
en | Albert Einstein | Einstein | Albert | Which physicist was it?
en | Lake Victoria | Victoria | Lake; Queen Victoria; Lake Chad
en | Nile | the River Nile | Blue Nile
en | Battle of Bunker Hill | | Battle of Breed Hill
en | left heart failure | | right heart failure
en | metal | a heavy metal | non-metal
en | Nicklaus | Jack Nicklaus | Jack | Who won most often?
en | Christopher Lloyd | Christopher Allen Lloyd | Christopher Walken and Harold Lloyd
en | subdural hematoma | subdural | hematoma; epidural hematoma | Which hematoma is it?
en | Venus | Venus is larger than Mars; It is Venus | Mars is larger than Venus | Mars or Venus: larger?
en | shark | A shark is not a mammal | | Which is not a mammal?
pt | tipo O | É o tipo O. | tipo; tipo A
pt | O negativo | | A negativo; negativo
de | Paris | Die Hauptstadt ist Paris. | Nicht Paris; Paris oder Lyon
de | 21 | einundzwanzig | zwanzig
de | 1 | eins; ein | ein Hund
fr | Soudan | C'est le Soudan. | Soudan du Sud; Ce n'est pas le Soudan
fr | Guinée | la Guinee | Il est en Guinée équatoriale
fr | Brésil | Brasil | Brasilia
fr | espagnol | Español | Espagne
fr | 97 | quatre-vingt-dix-sept | quatre
es | 12 de octubre de 1492 | 1492 | mayo de 1492
tr | İzmir | Izmir; İzmir'dir | İzmir değil
vi | má | | ma
ru | Париж | Столица — Париж.; в Париже; Это Париж | Не Париж; Париж или Лион
ru | 4 | четыре | четырнадцать
el | Αθήνα | ΑΘΗΝΑ; Η πρωτεύουσα είναι η Αθήνα. | Σπάρτη
ar | باريس | العاصمة هي باريس | ليست باريس; باريس أو ليون
ar | غينيا | | بابوا غينيا الجديدة
ar | 4 | ٤; أربعة | ١٤
he | פריז | הבירה היא פריז | לא פריז
hi | पेरिस | फ्रांस की राजधानी पेरिस है। | पेरिस नहीं; पेरिस या ल्यों
bn | প্যারিস | রাজধানী হল প্যারিস। | প্যারিস নয়
zh | 巴黎 | 首都是巴黎。; 巴黎市; 巴黎是法国的首都 | 不是巴黎; 巴黎或里昂
zh | 巴黎 | 法国首都巴黎 | | 法国首都是哪里？
zh-TW | 幾內亞 | | 巴布亞紐幾內亞; 赤道幾內亞
zh | 4 | 四; 四个; ４ | 十四; 四百
zh | 1994年 | 1994; 一千九百九十四年 | 1995年
zh | 维生素A | 是维生素A | 维生素; 维生素C
ja | パリ | 首都はパリです。 | パリではない; パリまたはリヨン
ja | 京都 | 京都です | 東京都; 首都は東京都です
ko | 파리 | 수도는 파리입니다. | 파리가 아닙니다; 파리 또는 리옹
th | ปารีส | เมืองหลวงคือปารีส; กรุงปารีส | ไม่ใช่ปารีส; ปารีสหรือลียง
th | ข้าว | | ขาว
und | Paris | The capital is Paris.; Die Hauptstadt ist Paris. | Not Paris; Paris oder Lyon
und | 巴黎 | 首都是巴黎。 | 不是巴黎
und | 4 | four | 14
"""


@pytest.mark.parametrize("line", PAIRS.strip().splitlines())
def test_answers_are_graded_as_a_person_would(line):
    language, gold, right, wrong, *question = (cell.strip() for cell in line.split("|"))
    expected = {gold: True} | dict.fromkeys(right.split("; "), True) | dict.fromkeys(wrong.split("; "), False)
    expected[""] = False
    assert {answer: lenient_match(answer, [gold], language, *question) for answer in expected} == expected


def test_it_agrees_with_people_on_each_half_of_the_judged_questions(real_data):
    lines = (real_data / "nq301_judged.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    questions = list(dict.fromkeys(row["question"] for row in rows))
    for half in (questions[::2], questions[1::2]):
        graded = [
            (lenient_match(row["answer"], row["accepted"], "en", row["question"]), row["judged_right"])
            for row in rows
            if row["question"] in half
        ]
        accepted = [by_people for by_rule, by_people in graded if by_rule]
        assert sum(by_rule == by_people for by_rule, by_people in graded) / len(graded) >= 0.77
        assert sum(accepted) / len(accepted) >= 0.9


PIECES = st.sampled_from(
    ["a", "A", "not", "or", "4", "-5%", "1990", "May", "million", "II", "是", ",", "Paris", "who"]
)
TEXTS = st.text() | st.lists(PIECES, max_size=6).map(" ".join)


@settings(derandomize=True, deadline=None, database=None)
@given(TEXTS, TEXTS, TEXTS, st.sampled_from(["en", "fr", "ar", "zh-TW", "th", "und", "x-own"]))
def test_any_text_can_be_graded_and_matches_itself(answer, other, question, language):
    assert lenient_match(answer, [other, answer], language, question) == bool(words(answer, language))
