"""A server that keeps a model's name, while the model behind it changes."""

import math
from itertools import cycle

import numpy as np
import pytest

import depthcal
import serving


def believing(p_of_b):
    return serving.said("B", {"B": math.log(p_of_b), "A": math.log(1 - p_of_b)})


@pytest.fixture
def server(cli):
    """Its `replies` are given in turn. `run` returns the run's id, and how much was computed and cached."""

    class Server:
        replies = cycle([believing(0.6)])

        def run(self, *arguments):
            report = cli.json("run", "--model", "m", "--endpoint", address, "--workers", 1, *arguments)
            return report["run"], report["computed"], report["cached"]

    found = Server()
    with serving.mock(lambda *_: next(found.replies)) as (address, found.requests):
        yield found


ENGLISH = ("--languages", "en", "--limit", 10, "--shots", 1)


def test_a_swapped_model_gets_a_run_of_its_own_and_the_old_one_gets_its_run_back(server, cli):
    first, *_ = server.run(*ENGLISH)
    assert server.run(*ENGLISH) == (first, 0, 10)
    assert len(server.requests) == 18 and all(again in server.requests[:10] for again in server.requests[10:])

    server.replies = cycle([believing(0.9)])
    second, *counts = server.run(*ENGLISH)
    assert second != first and counts == [10, 0] and f"differently than in run {first}" in cli.last.err
    assert server.run(*ENGLISH) == (second, 0, 10)
    for run, confidence in ((first, 0.6), (second, 0.9)):
        np.testing.assert_allclose(depthcal.open_run(run).predictions()["confidence"], confidence, atol=1e-5)

    server.replies = cycle([believing(0.6)])
    assert server.run(*ENGLISH) == (first, 0, 10)


def test_another_model_s_language_is_not_added_to_a_run(server):
    first, *_ = server.run("--languages", "en", "--limit", 3)
    server.replies = cycle([believing(0.9)])
    assert server.run("--languages", "de", "--limit", 3)[0] != first


def test_a_copy_of_a_file_does_not_borrow_another_model_s_answers(server, tmp_path):
    for name in ("one.csv", "copy.csv"):
        (tmp_path / name).write_text("question,answer\nOne?,B\nTwo?,B\n")
    server.run("--benchmark", tmp_path / "one.csv")
    server.replies = cycle([serving.said("Ice", {"Ice": math.log(0.6)})])
    assert server.run("--benchmark", tmp_path / "copy.csv")[1:] == (2, 0)


@pytest.mark.parametrize("later", [[0.65], [0.6, 0.99, 0.9]])
def test_a_small_change_or_a_noisy_server_keeps_the_run(server, later):
    first, *_ = server.run(*ENGLISH)
    server.replies = cycle(map(believing, later))
    assert server.run(*ENGLISH) == (first, 0, 10)


def test_short_answers_that_were_nearly_tied_may_trade_places(server):
    arguments = ("--benchmark", "atlas-open", "--languages", "en", "--limit", 2)
    server.replies = cycle([serving.said("Peru", {"Peru": math.log(0.41)})])
    first, *_ = server.run(*arguments)
    server.replies = cycle([serving.said("Chad", {"Chad": math.log(0.42)})])
    assert server.run(*arguments) == (first, 0, 2)


def test_a_server_that_fails_leaves_the_cached_run_usable(server, cli):
    first, *_ = server.run(*ENGLISH)
    server.replies = cycle([(503, {})])
    assert server.run(*ENGLISH) == (first, 0, 10) and "without a check" in cli.last.err
