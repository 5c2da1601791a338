"""Every layer's scores equal the model's own."""

import math
import random

import numpy as np
import pytest
import torch

import tiny
from depthcal.models.engine.batching import Budget
from depthcal.questions import prompts
from depthcal.records.errors import InputError
from depthcal.records.questions import LETTERS, spelled_label
from depthcal.records.results import Skipped
from engines import PROMPTS, engine_for, measure, normed, oracle, question


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_every_layer_matches_the_model_cut_there(architecture):
    model, tokenizer = tiny.model(architecture), tiny.tokenizer()
    engine = engine_for(tiny.model(architecture), tokenizer, pack=True)
    runs = []
    for budget, seed in [(Budget(1, 10**6), 0), (Budget(150, 8), 1), (Budget(10**4, 40), 2)]:
        engine.forward.budget = budget
        order = random.Random(seed).sample(range(len(PROMPTS)), len(PROMPTS))
        runs.append(dict(zip(order, measure(engine, [PROMPTS[i] for i in order]), strict=True)))
    for layer in range(tiny.LAYERS):
        short = tiny.cut(model, layer + 1)
        for index, prompt in enumerate(PROMPTS):
            labels, everything = oracle(short, tokenizer, runs[0][index].prompt, len(prompt.labels))
            entropy = -(everything.exp() * everything).sum() / math.log(2)
            for got in (run[index] for run in runs):
                np.testing.assert_allclose(normed(got).logprobs[layer], labels, atol=1e-4)
                assert normed(got).entropy[layer] == pytest.approx(entropy.item(), abs=1e-4)
                assert normed(got).top_probs[layer, 0] == pytest.approx(
                    everything.max().exp().item(), abs=1e-4
                )
                assert normed(got).top_tokens[layer][0] == tokenizer.decode([everything.argmax()])


def test_the_raw_lens_skips_the_final_norm_except_at_the_last_layer():
    model, tokenizer = tiny.model("llama"), tiny.tokenizer()
    got = measure(engine_for(model), PROMPTS[:1], keep_states=True)[0]
    ids = tokenizer(got.prompt, add_special_tokens=False, return_tensors="pt").input_ids
    hidden = torch.cat(model(ids, output_hidden_states=True).hidden_states[1:])[:, -1]
    expected = (hidden @ model.lm_head.weight.T).log_softmax(-1)
    labels = tokenizer.convert_tokens_to_ids(["ĠA", "ĠB"])
    np.testing.assert_allclose(got.readings["raw"].logprobs, expected[:, labels], atol=1e-4)
    before_norm = torch.tensor(got.states.values)
    np.testing.assert_allclose(before_norm[:-1], hidden[:-1], atol=1e-4, rtol=1e-3)  # kept in float16
    np.testing.assert_allclose(model.model.norm(before_norm[-1]), hidden[-1], atol=1e-4, rtol=1e-3)


def test_a_run_of_format_1_gets_its_one_lens_and_the_head_s_inputs():
    model = tiny.model("llama")
    [both], [one] = (
        measure(engine_for(model), PROMPTS[:1], recorded_lens=t, keep_states=True) for t in (None, "normed")
    )
    assert list(one.readings) == ["normed"] and one.attention is None
    np.testing.assert_allclose(normed(one).logprobs, normed(both).logprobs, atol=1e-5)
    after_norm = model.model.norm(torch.tensor(both.states.values))
    np.testing.assert_allclose(one.states.values, after_norm, atol=4e-3)  # float16's rounding


@pytest.mark.parametrize("merged", ["", "ABC", LETTERS])
def test_26_labels_of_one_or_two_tokens(merged):
    model, tokenizer = tiny.model("llama"), tiny.tokenizer(merged=merged)
    got = measure(engine_for(model, tokenizer), [prompts.build(question("Which?", 26))])[0]
    # With no merged letter, the bare space belongs to the prompt and is not scored.
    start = len(tokenizer(got.prompt, add_special_tokens=False).input_ids) + (not merged)
    for index, letter in enumerate(LETTERS):
        ids = tokenizer(f"{got.prompt} {letter}", add_special_tokens=False).input_ids
        steps = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        expected = sum(steps[at - 1, ids[at]] for at in range(start, len(ids)))
        assert normed(got).logprobs[-1, index] == pytest.approx(expected.item(), abs=1e-4)


@pytest.mark.parametrize("chat", [True, False])
def test_there_is_exactly_one_start_token(chat):
    item = engine_for(tiny.model("llama"), chat=chat).encoder.encode(PROMPTS[:1])[0]
    assert item.decoder[0] == 1 and item.decoder.count(1) == 1
    assert ("[assistant]" in item.text) == chat


def test_chat_templates_that_think_tell_the_date_or_refuse_a_system_turn():
    template = (
        "{% if messages[0].role == 'system' %}{{ raise_exception('no system turn') }}{% endif %}"
        "{{ strftime_now('%Y') }} {{ messages[0].content }}<think>\n"
    )
    engine = engine_for(tiny.model("llama"), tiny.tokenizer(chat=template))
    text = engine.encoder.render(prompts.build(question("Why?"), system="Be brief."))
    assert text.startswith("2025 Be brief.\n\n")
    assert text.endswith("<think>\n\n</think>\n\nAnswer:")


def test_bfloat16_label_logits_do_not_tie():
    model = tiny.model("llama").to(torch.bfloat16)
    a, b = tiny.tokenizer().convert_tokens_to_ids(["ĠA", "ĠB"])
    model.lm_head.weight[a, 0] = 0
    model.lm_head.weight[b] = model.lm_head.weight[a]
    model.lm_head.weight[b, 0] = 1e-4
    got = measure(engine_for(model), PROMPTS[:1])[0]
    assert (normed(got).logprobs[:, 0] != normed(got).logprobs[:, 1]).all()


def test_a_prompt_longer_than_the_context_is_skipped():
    engine = engine_for(tiny.model("gpt2", n_positions=128))
    long, short = measure(engine, [prompts.build(question("ß" * 100)), PROMPTS[0]])
    assert long == Skipped("too long") and short.tokens <= 128


def test_a_model_whose_unembedding_needs_more_than_the_last_state_is_refused():
    model, early = tiny.model("llama"), []
    model.model.embed_tokens.register_forward_hook(lambda _, __, output: early.append(output))
    model.model.norm.register_forward_pre_hook(lambda _, args: args[0] + 9 * early[-1])
    with pytest.raises(InputError, match="does not reproduce"):
        engine_for(model)


def test_tokens_spell_labels_after_normalisation():
    assert [spelled_label(t) for t in ["A", " B", "Ｃ", "a", "AB", "", " "]] == [0, 1, 2] + [-1] * 4
