"""A classifier's predictions, and numbers that could be misread. A row of a table ends at each "|"."""

import json
import math

import numpy as np
import pytest

from depthcal.records.errors import InputError, Setting
from depthcal.records.measurements import Choices


def outcomes(parsed):
    """Each item's confidence and verdict, the least confident first."""
    found = parsed.measurements
    if isinstance(found, Choices):
        last = found.logprobs[:, -1]
        pairs = zip(np.exp(last.max(axis=1)), last.argmax(axis=1) == found.gold, strict=True)
    else:
        pairs = zip(found.confidence[:, -1], found.correct[:, -1], strict=True)
    return sorted((round(float(confidence), 3), int(correct)) for confidence, correct in pairs)


def lines(table):
    return table.replace("|", "\n")


@pytest.mark.parametrize(
    "table",
    [
        "true_label,pred_label,confidence|3,3,0.9|7,2,0.55|0,0,0.75|41,41,0.6",
        "y_true,y_pred,max_prob|3.0,3,90|7.0,2,55|0.0,0,75|41.0,41,60",
        "label,prediction,score|1,LABEL_1,0.9|2,LABEL_0,0.55|0,LABEL_0,0.75|2,LABEL_2,0.6",
        "gold,label,score|good,GOOD,0.9|good,BAD,0.55|bad,BAD,0.75|good,GOOD,0.6",
        "actual,predicted,probability|True,1,0.9|True,0,0.55|False,0,0.75|True,1,0.6",
        "answer,model_answer,confidence|B,(B),0.9|A,c,0.55|C,C.,0.75|A,a,0.6",
    ],
)
def test_a_gold_and_a_predicted_label(read, table):
    assert outcomes(read.predictions(lines(table))) == [(0.55, 0), (0.6, 1), (0.75, 1), (0.9, 1)]


@pytest.mark.parametrize(
    ("header", "yes", "no", "told"),
    [
        ("y_true,y_prob", "1", "0", {}),
        ("y_true,y_pred", "1", "0", {}),
        ("label,score", "True", "False", {}),
        ("target,probability", "1", "-1", {}),
        ("label,prob_1", "1", "0", {}),
        ("label,prob_0", "0", "1", {}),
        ("label,p_spam", "spam", "ham", {}),
        ("label,prob_ham", "ham", "spam", {}),
        ("label,y_prob", "cat", "dog", {"labels": ("dog", "cat")}),
        ("ill,risk", "1", "0", {"columns": "answer=ill,probabilities=risk"}),
    ],
)
def test_the_probability_of_one_of_two_classes(read, header, yes, no, told):
    parsed = read.predictions(lines(f"{header}|{yes},0.9|{no},0.2|{yes},0.3|{no},0.1"), **told)
    assert (parsed.classes, outcomes(parsed)) == ((no, yes), [(0.7, 0), (0.8, 1), (0.9, 1), (0.9, 1)])


@pytest.mark.parametrize(
    "table",
    [
        "label,pred,probability|spam,spam,0.9|ham,ham,0.2|spam,ham,0.3",
        "y_true,probability,correct|1,0.9,1|0,0.2,1|1,0.3,0",
    ],
)
def test_a_probability_that_decides_the_prediction_is_no_confidence(read, table):
    assert outcomes(read.predictions(lines(table))) == [(0.7, 0), (0.8, 1), (0.9, 1)]


@pytest.mark.parametrize("column", ["prob_{}", "{}", "{}_score", "P({})", "Probability of {}"])
@pytest.mark.parametrize("names", [("negative", "neutral", "very positive"), ("-1", "0", "1")])
@pytest.mark.parametrize("unseen", [False, True])
def test_a_column_for_each_class(read, column, names, unseen):
    rows = [(0, "0.7,0.2,0.1"), (1, "0.2,0.6,0.2"), (0 if unseen else 2, "0.3,0.5,0.2")]
    header = ",".join(["id,length,label", *(column.format(name.upper()) for name in names)])
    body = [f"{at},{40 + at},{names[gold]},{scores}" for at, (gold, scores) in enumerate(rows)]
    parsed = read.predictions("\n".join([header, *body]))
    assert parsed.classes == (*names[:2], names[2].upper() if unseen else names[2])
    assert outcomes(parsed) == [(0.5, 0), (0.6, 1), (0.7, 1)]


def test_a_class_whose_scores_cannot_be_read_is_not_passed_over(read):
    parsed = read.predictions(lines("label,p_cat,p_dog,p_owl|dog,n/a,0.2,0.1|owl,?,0.2,0.1|dog,0.5,0.3,0.2"))
    assert (outcomes(parsed), parsed.skipped) == ([(0.5, 0)], 2)


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ("label,prob_cat,prob_dog|0,0.7,0.3|1,0.6,0.4", {}),
        ("label,pred,logit_cat,logit_dog|cat,cat,0.8473,0|dog,cat,0.4055,0", {}),
        ('label,probs|cat,"[0.7, 0.3]"|dog,"[0.6, 0.4]"', {"labels": ("cat", "dog")}),
        (
            "|".join(
                json.dumps(
                    {"gold": gold, "scores": [{"label": "dog", "score": 1 - p}, {"label": "cat", "score": p}]}
                )
                for gold, p in (("cat", 0.7), ("dog", 0.6))
            ),
            {},
        ),
    ],
)
def test_other_ways_to_name_the_classes(read, table, told):
    parsed = read.predictions(lines(table), **told)
    assert (parsed.classes, outcomes(parsed)) == (("cat", "dog"), [(0.6, 0), (0.7, 1)])


def test_numbered_labels_in_another_order_than_the_columns_are_asked_about(read):
    table = lines("label,p_owl,p_cat,p_dog" + "|0,0.1,0.8,0.1|1,0.1,0.2,0.7|2,0.6,0.2,0.2" * 5)
    with pytest.raises(InputError) as refusal:
        read.predictions(table)
    assert Setting("labels") in refusal.value.settings
    assert set(outcomes(read.predictions(table, labels=("cat", "dog", "owl")))) == {
        (0.6, 1),
        (0.7, 1),
        (0.8, 1),
    }


@pytest.mark.parametrize("as_list", [False, True])
def test_the_spellings_of_a_letter_are_summed(read, as_list):
    rows = []
    for gold, tokens in (
        ("B", {"A": 0.4, "B": 0.3, " B": 0.25, "C": 0.05}),
        ("A", {"A": 0.5, "▁A": 0.3, "B": 0.1, "C": 0.1}),
        ("C", {"B": 0.6, "C": 0.2, "ĠC": 0.1, "A": 0.1}),
    ):
        logs = {token: math.log(p) for token, p in tokens.items()}
        listed = [{"token": token, "logprob": score} for token, score in logs.items()]
        rows.append(json.dumps({"answer": gold, "logprobs": listed if as_list else logs}))
    assert outcomes(read.predictions("\n".join(rows))) == [(0.55, 1), (0.6, 0), (0.8, 1)]


@pytest.mark.parametrize(
    ("table", "told", "expected"),
    [
        ('answer,logprob_A,logprob_B,logprob_C|A,-12.5,"-9,999",-14.0', {}, [(0.818, 1)]),
        ("answer;logprob_A;logprob_B;logprob_C|A;-12,5;-9.999;-14,0", {}, [(0.818, 1)]),
        ("answer;logit_A;logit_B|A;2,500;1,500", {}, [(0.731, 1)]),
        ('answer,p_A,p_B|A,"1,200",300|B,40,"2,500"', {"scores": "probabilities"}, [(0.8, 1), (0.984, 1)]),
        ('answer,p_A,p_B|A,"3,000,000","1,000,000"', {}, [(0.75, 1)]),
        ('answer,p_A,p_B|A,"1,234",617', {"decimal": "point"}, [(0.667, 1)]),
        ("confidence,correct|18,1|15,0", {"scale": 20}, [(0.75, 0), (0.9, 1)]),
    ],
)
def test_thousands_and_scales(read, table, told, expected):
    assert outcomes(read.predictions(lines(table), **told)) == expected


@pytest.mark.parametrize(
    ("table", "way_out"),
    [
        ("confidence,correct|18,1|19,1|20,1|15,0", Setting("scale")),
        ("confidence,correct|90,1|80,1|70,1|0.8,0|0.9,1", Setting("scale")),
        ('answer,p_A,p_B|A,"1,234",617', Setting("decimal", "point")),
        ("label,y_prob|spam,0.9|ham,0.2", Setting("labels", "ham,spam")),
        ('label,probs|cat,"[0.7, 0.3]"|dog,"[0.6, 0.4]"', Setting("labels")),
        ("label,prob_a1,prob_b1|c1,0.5,0.1|c1,0.2,0.1|a1,0.8,0.1", Setting("labels")),
        ("label,score|POSITIVE,0.99|NEGATIVE,0.98", Setting("columns", "probabilities=score")),
        ("label,pred,confidence|1,1,0.9|0,0,0.2", Setting("columns", "confidence=confidence")),
        ("label,pred,confidence|cat,1,0.9|dog,0,0.6", Setting("columns")),
        ("answer,pred,confidence|Paris,It is Paris.,0.9|Rome,Rome,0.6|Bern,Ulm,0.6", Setting("columns")),
        ("answer,label,pred,confidence|a,b,a,0.9|b,b,b,0.6", Setting("columns", "answer=label")),
        ("0.9,1|0.6,0", Setting("columns", "confidence=1,correct=2")),
    ],
)
def test_what_is_unclear_is_asked_about(read, table, way_out):
    with pytest.raises(InputError) as refusal:
        read.predictions(lines(table))
    assert way_out in refusal.value.settings
