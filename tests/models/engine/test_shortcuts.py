"""Batches, shared prefixes and packed weights change no number, or are dropped."""

import random

import numpy as np
import pytest
import torch

import tiny
from depthcal.models.engine import tree
from depthcal.models.engine.anatomy import Anatomy
from depthcal.models.engine.answering import Answerer
from depthcal.models.engine.batching import Budget, batches, share_prefixes
from depthcal.questions import prompts
from engines import PROMPTS, TEXTS, engine_for, measure, normed, oracle, question


@pytest.mark.parametrize(
    ("architecture", "shares"),
    [("llama", True), ("gemma2", True), ("gpt2", True), ("opt", True), ("mamba", False)],
)
def test_a_prefix_is_shared_only_where_that_is_safe(architecture, shares):
    engine = engine_for(tiny.model(architecture))
    assert engine.forward.shares_prefix == shares
    assert engine.linear_head == (architecture != "gemma2")


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gpt2", "mixtral"])
def test_a_tree_equals_the_plain_pass_on_long_prompts_and_computes_each_token_once(architecture):
    wide = {"sliding_window": 2000} if architecture == "gemma2" else {}
    shots = [[question(f"An example, to be shared by {n}. " * 3)] for n in range(2)]
    asked = [prompts.build(question(text * 12, n), each) for text in TEXTS for each in shots for n in (2, 3)]
    model, seen = tiny.model(architecture, **wide), []
    engine = engine_for(model, pack=True)
    engine.forward.budget.tokens = 300
    model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: seen.append(ids[0].shape[1] if len(ids[0]) == 1 else 0)
    )
    found = measure(engine, asked)
    rows = [item.decoder for item in engine.encoder.encode(asked)]
    assert sum(length for length in seen if length > 1) == len(
        {row[:end] for row in rows for end in range(1, len(row) + 1)}
    )
    plain = tiny.model(architecture, **wide)
    for got, prompt in zip(found, asked, strict=True):
        labels, _ = oracle(plain, tiny.tokenizer(), got.prompt, len(prompt.labels))
        np.testing.assert_allclose(normed(got).logprobs[-1], labels, atol=1e-4)


def test_a_tree_reaches_no_further_than_a_sliding_window_and_never_over_attention_that_looks_ahead():
    assert engine_for(tiny.model("mistral")).forward.max_tree_length == 16
    assert (
        engine_for(tiny.model("gemma3_text", use_bidirectional_attention=True)).forward.max_tree_length == 0
    )


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "mixtral"])
def test_in_bfloat16_no_shortcut_is_dropped_for_rounding_alone(architecture):
    """Each block's output is rounded in another way at each pass, as by a GPU's other kernels."""
    model, generator = tiny.model(architecture).bfloat16(), torch.Generator().manual_seed(0)

    def round_otherwise(_, __, output):
        return output * (1 + torch.randint(-1, 2, output.shape, generator=generator) / 128).bfloat16()

    for block in Anatomy(model).blocks:
        block.mlp.register_forward_hook(round_otherwise)
    engine = engine_for(model)
    Answerer(engine, max_new_tokens=1)
    assert len(engine.trials.checks) == 7 and all(check.passed for check in engine.trials.checks)


def test_in_bfloat16_a_wrong_shortcut_is_still_dropped_and_the_run_says_so(run, cli, monkeypatch):
    monkeypatch.setattr(
        tree,
        "_ancestors",
        lambda rows: np.tri(len(rows.ids), rows.inherited + len(rows.ids), rows.inherited, dtype=bool),
    )
    run("--languages", "en", "--limit", 2, "--dtype", "bfloat16")
    assert "on cpu in bfloat16" in cli.last.err and "are dropped: prefix tree." in cli.last.err


def test_packed_bfloat16_stays_near_float32():
    exact = measure(engine_for(tiny.model("llama").bfloat16().float()), PROMPTS)
    packed = measure(engine_for(tiny.model("llama").bfloat16(), pack=True), PROMPTS)
    for got, want in zip(packed, exact, strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=0.15)


def test_a_shared_prefix_is_computed_once():
    model = tiny.model("llama")
    engine, seen = engine_for(model), []
    model.get_input_embeddings().register_forward_hook(
        lambda _, args, __: seen.append(args[0].numel() if args[0].shape[1] > 1 else 0)
    )
    shots = [question(f"example {index}") for index in range(5)]
    results = measure(engine, [prompts.build(question(f"q{n}"), shots) for n in range(10)])
    assert sum(seen) < sum(result.tokens for result in results) / 3


def test_long_rope_does_not_depend_on_the_batch():
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    model = tiny.model("phi3", rope_parameters=rope, original_max_position_embeddings=90)
    engine = engine_for(model)
    engine.forward.budget = Budget(10**4, 100)
    results = measure(engine, PROMPTS)
    assert min(r.tokens for r in results) < 90 < max(r.tokens for r in results)
    for got, prompt in zip(results, PROMPTS, strict=True):
        labels, _ = oracle(model, tiny.tokenizer(), got.prompt, len(prompt.labels))
        np.testing.assert_allclose(normed(got).logprobs[-1], labels, atol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_groups_and_batches_cover_each_sequence_once(seed):
    rng = random.Random(seed)
    stems = [tuple(rng.choices(range(3), k=rng.randrange(40))) for _ in range(4)]
    rows = [rng.choice(stems) + tuple(rng.choices(range(3), k=rng.randint(1, 5))) for _ in range(60)]
    groups = share_prefixes(rows, overhead=4)
    assert sorted(index for _, members in groups for index in members) == list(range(60))
    for depth, members in groups:
        assert len({rows[index][:depth] for index in members}) == 1
        assert all(len(rows[index]) > depth for index in members)
    found = list(batches({index: len(row) for index, row in enumerate(rows)}, Budget(100, 8)))
    assert sorted(index for batch in found for index in batch) == list(range(60))
    assert all(len(batch) * len(rows[batch[0]]) <= 100 for batch in found)
