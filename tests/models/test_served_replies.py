"""Replies in the shapes that real servers give. The scripts in cases/served/ are model-written."""

import json
import math
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import depthcal
import serving
from depthcal.models import labels, replies
from depthcal.questions import prompts
from depthcal.records.questions import Question

CASES = Path(__file__).parents[1] / "cases" / "served"
CHOICES, SHORT = CASES / "marked_tokens.csv", CASES / "token_limit.csv"  # three questions each
B_AT_70 = serving.said("B", {"B": math.log(0.7), "A": math.log(0.2), "C": math.log(0.1)})


def command(address, questions):
    return "run", "--model", "mock", "--endpoint", address, "--benchmark", questions, "--workers", 1


@contextmanager
def case(name):
    """Yields the command that measures a scripted server, and the requests that it gets."""
    script = json.loads((CASES / f"{name}.server.json").read_text(encoding="utf-8"))

    def reply(body, _):
        for setting, message in script.get("refuse", {}).items():
            if setting in body:
                return 400, {"error": {"message": message}}
        text = "\n".join(message["content"] for message in body["messages"])
        found = next(each for each in script["replies"] if all(part in text for part in each["when"]))
        if "body" in found:
            return found["status"], found["body"]
        logprobs = {"content": found["steps"]} if body.get("logprobs") else None
        return 200, {"choices": [{"message": found["message"], "logprobs": logprobs}]}

    with serving.mock(reply) as (address, requests):
        yield command(address, CASES / f"{name}.csv"), requests


def predictions(**view):
    return depthcal.open_run(**view).predictions()


@pytest.mark.parametrize(
    ("name", "correct", "confidences", "view", "notice"),
    [
        ("no_alternatives", [1, 1, 0], [0.6, 0.45, 0.4], {}, "lists no token but the one"),
        ("marked_tokens", [1, 1, 0], [0.7, 0.5, 0.6], {}, ""),
        ("article_a", [1, 1], [0.7, 0.6], {}, ""),
        ("thinking_first", [1, 1, 1], [0.9, 0.8, 0.7], {}, "thinks before it answers"),
        ("stated_out_of", [1, 1, 1], [0.8, 0.9, 0.7], {"confidence": "verbalized"}, ""),
        ("letter_as_article", [0, 0, 1], [0.8, 0.8, 0.8], {}, ""),
    ],
)
def test_scripted_servers(cli, name, correct, confidences, view, notice):
    with case(name) as (measure, _):
        assert notice in cli(*measure).err
    found = predictions(**view)
    assert found["correct"].tolist() == correct
    np.testing.assert_allclose(found["confidence"], confidences, atol=1e-5)


def test_a_model_that_only_thinks_is_an_error_and_stores_nothing(cli):
    with case("only_thinks") as (measure, _):
        assert "on thinking" in cli.refusal(*measure)
    assert cli.json("runs") == []


def test_a_model_that_only_thinks_is_not_asked_every_question(cli):
    thinks = 200, {"choices": [{"message": {"content": "<think>Let me"}, "finish_reason": "length"}]}
    with serving.mock(lambda *_: thinks) as (address, requests):
        assert "on thinking" in cli.refusal(*command(address, "atlas"), "--languages", "en,de", "--limit", 50)
    assert len(requests) < 50


def test_the_limit_on_tokens_is_sent_under_its_other_name(cli):
    with case("token_limit") as (measure, requests):
        assert cli(*measure).err.count("refuses max_tokens") == 1
    assert [request["max_completion_tokens"] for request in requests[1:]] == [24, 6, 8] * 3


def test_a_filtered_question_is_left_out_and_named(cli):
    with case("one_filtered") as (measure, _):
        first, again = cli.json(*measure), cli.json(*measure)
    assert [(each["computed"], each["cached"], each["skipped"]) for each in (first, again)] == [
        (2, 0, 1),
        (0, 2, 1),
    ]
    assert "(en 1)" in cli.last.err and "content filter" in cli.last.err
    assert predictions()["item"].tolist() == ["2", "3"]
    assert "server gave no answer to read in English (1)" in cli("metrics").err


def test_a_refusal_in_other_words_counts_against_the_question_only_if_another_passes(cli):
    refusal = 400, {"error": {"message": "Sensitive input."}}
    with serving.mock(lambda *_: refusal) as (address, _):
        assert "Sensitive input" in cli.refusal(*command(address, CHOICES))
    with serving.mock(lambda body, _: refusal if "cuts wood" in str(body) else B_AT_70) as (address, _):
        report = cli.json(*command(address, CHOICES))
    assert (report["computed"], report["skipped"]) == (2, 1) and "The server refuses" not in cli.last.err


def test_a_run_without_any_letter_is_an_error(cli):
    with serving.mock(lambda *_: serving.said("Well", {"Well": -0.1, "So": -3})) as (address, _):
        assert "no option's letter" in cli.refusal(*command(address, CHOICES))
    assert cli.json("runs") == []


@pytest.mark.parametrize(
    "fault",
    [
        {"error": {"code": 502, "message": "Provider returned error"}},
        {"choices": [{"message": {"content": ""}, "finish_reason": "error", "error": {"code": 429}}]},
        {"choices": []},
        serving.said("A")[1],
    ],
)
def test_a_passing_fault_with_status_200_is_retried(cli, fault):
    with serving.mock(lambda _, n: (200, fault) if n % 3 else B_AT_70) as (address, _):
        cli(*command(address, CHOICES))
    np.testing.assert_allclose(predictions()["confidence"], [0.7] * 3, atol=1e-5)


def test_a_question_whose_replies_never_have_log_probabilities_is_left_out(cli):
    def reply(body, _):
        return serving.said("honey", None if "bees" in str(body) else {"honey": -0.5})

    with serving.mock(reply) as (address, _):
        cli(*command(address, SHORT))
    assert predictions()["item"].tolist() == ["1", "3"]


def test_together_s_lists_are_read(cli):
    logprobs = {"tokens": ["B", "<|eot_id|>"], "token_logprobs": [math.log(0.8), -0.1]}
    reply = 200, {"choices": [{"message": {"content": "B"}, "logprobs": logprobs}]}
    with serving.mock(lambda *_: reply) as (address, _):
        cli(*command(address, CHOICES))
    np.testing.assert_allclose(predictions()["option_probs"][0], [0.1, 0.8, 0.1], atol=1e-5)


@pytest.mark.parametrize(
    "switch",
    [
        {"reasoning_effort": "none"},
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"thinking": {"type": "disabled"}},
        {"reasoning": {"enabled": False}},
    ],
)
def test_thinking_is_switched_off_in_the_way_that_the_server_knows(cli, switch):
    thinks = 200, {"choices": [{"message": {"content": "", "reasoning": "Hm"}, "finish_reason": "length"}]}
    with serving.mock(lambda body, _: B_AT_70 if switch.items() <= body.items() else thinks) as (address, _):
        assert cli.json(*command(address, CHOICES))["computed"] == 3


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("chat_template_kwargs", "Unrecognized request argument supplied: chat_template_kwargs"),
        ("reasoning_effort", "Reasoning is mandatory for this endpoint and cannot be disabled."),
    ],
)
def test_a_refused_setting_is_dropped_alone_and_with_a_notice(cli, setting, message):
    refusal = 400, {"error": {"message": message}}
    with serving.mock(lambda body, _: refusal if setting in body else B_AT_70) as (address, requests):
        notices = cli(*command(address, CHOICES)).err
    assert set(requests[0]) - set(requests[-1]) == {setting}
    assert notices.count("The server refuses") == notices.count(f"The server refuses {setting}.") == 1


def parsed(content, tokens, **message):
    """A reply whose n-th token has the log-probability -n."""
    steps = [{"token": token, "logprob": -place} for place, token in enumerate(tokens)]
    return replies.parse(
        {"choices": [{"message": {"content": content} | message, "logprobs": {"content": steps}}]}
    )


@pytest.mark.parametrize(
    ("content", "tokens", "message", "text", "places"),
    [
        (
            "<think>end?</think>\nend",
            ["<think>", "end", "?", "</think>", "\n", "end", "<|im_end|>"],
            {},
            "end",
            [5],
        ),
        ("ice?</think>ice", ["ice", "?", "</", "think", ">", "ice"], {}, "ice", [5]),
        ("ice", ["ice"], {"reasoning": "Is it ice?"}, "ice", [0]),
        ("ice", ["Is", " it", " ice", "?"], {"reasoning": "Is it ice?"}, "ice", []),
        ("东京", ["Hm", "</think>", "\ufffd", "\ufffd"], {"reasoning": "Hm"}, "东京", [2, 3]),
    ],
)
def test_only_the_tokens_after_a_thought_are_read(content, tokens, message, text, places):
    found = parsed(content, tokens, **message)
    assert (found.text.strip(), [-step.logprob for step in found.steps], bool(found.thought)) == (
        text,
        places,
        True,
    )


@pytest.mark.parametrize(
    ("content", "tokens", "spelled"),
    [
        (" São Tomé\n", ["ĠSÃ£o", "ĠTomÃ©", "Ċ"], [" São", " Tomé", "\n"]),
        (" São Tomé\n", ["▁São", "▁Tomé", "<0x0A>"], [" São", " Tomé", "\n"]),
        ("Ġermanja", ["Ġ", "ermanja"], ["Ġ", "ermanja"]),  # Maltese
    ],
)
def test_tokens_are_spelled_as_in_the_text(content, tokens, spelled):
    assert [step.token for step in parsed(content, tokens).steps] == spelled


@pytest.mark.parametrize(
    ("reply", "place"),
    [
        ("A", 0),
        ("A|.| Cat", 0),
        ("A| Cat", 0),
        ("A| is| right|,| not| B", 0),
        ("B| seems| right", 0),
        ("**|C|**", 1),
        ("Answer|:| A| fits", 2),
        ("答案是|B|选项", 1),
        ("C|'est| la| B", 3),
        ("A|ber| C", 2),
        ("I| think| B", 2),
        ("A| resposta| correta| é| a| letra", None),
    ],
)
def test_a_letter_that_is_a_word_is_no_label(reply, place):
    prompt = prompts.build(Question(id="", language="en", text="?", options=("Cat", *"bcdefghij")))
    step = labels.option_step(parsed(reply.replace("|", ""), reply.split("|")).steps, prompt)
    assert (step and -step.logprob) == place
