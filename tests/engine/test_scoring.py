import math
import random

import numpy as np
import pytest
import torch
import transformers

import tiny
from depthcal import prompts
from depthcal.engine import attention, loading
from depthcal.engine.batching import Budget, batches, share_prefixes
from depthcal.engine.scoring import Engine, spelled_label
from depthcal.errors import DepthcalError, InputError
from depthcal.records.questions import LETTERS, Question
from depthcal.records.results import Skipped


def question(text, n_options=4):
    options = tuple(f"o{index}" for index in range(n_options))
    return Question(id=text, language="en", text=text, options=options, gold=0)


TEXTS = ["Why?", "Où est la gare ?", "东京在哪里", "A rather longer question than the rest?", "x"]
PROMPTS = [prompts.build(question(text, 2 + index)) for index, text in enumerate(TEXTS)]


def measure(engine, asked, **settings):
    found = dict(outcome for batch in engine.measure(asked, **settings) for outcome in batch)
    return [found[index] for index in range(len(asked))]


def normed(result):
    return result.readings["normed"]


def engine_for(model, tokenizer=None, **settings):
    return Engine(model, tokenizer or tiny.tokenizer(), name="tiny", **settings)


def oracle(model, tokenizer, text, n_options):
    """One unpadded prompt through a model's plain forward: label and all log-probabilities."""
    ids = tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
    if model.config.is_encoder_decoder:
        start = torch.tensor([[model.config.decoder_start_token_id]])
        logits = model(input_ids=ids, decoder_input_ids=start, use_cache=False).logits
        labels = tokenizer.convert_tokens_to_ids(list(LETTERS[:n_options]))
    else:
        logits = model(input_ids=ids, use_cache=False).logits
        labels = tokenizer.convert_tokens_to_ids([f"Ġ{letter}" for letter in LETTERS[:n_options]])
    everything = logits[0, -1].double().log_softmax(-1)
    return everything[labels].numpy(), everything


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


@pytest.mark.parametrize(
    ("architecture", "shares"),
    [("llama", True), ("gemma2", True), ("gpt2", True), ("opt", True), ("mamba", False)],
)
def test_a_prefix_is_shared_only_where_that_is_safe(architecture, shares):
    engine = engine_for(tiny.model(architecture))
    assert engine.forward.shares_prefix == shares
    assert engine.linear_head == (architecture != "gemma2")


@pytest.mark.parametrize("architecture", ["llama", "mistral", "gemma3_text", "gpt2"])
def test_sliced_attention_equals_the_plain_one_on_long_prompts(architecture):
    shots = [question("An example, to be shared. " * 3)]
    asked = [prompts.build(question(text * 12), shots) for text in TEXTS]
    fast, plain = engine_for(tiny.model(architecture), pack=True), engine_for(tiny.model(architecture))
    assert fast.forward.slices_attention and not plain.forward.slices_attention
    for prompts_at_once in (asked, asked[3:4]):  # with a shared prefix, and without
        for got, want in zip(measure(fast, prompts_at_once), measure(plain, prompts_at_once), strict=True):
            assert got.tokens > 2 * attention.STEP
            np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)


def test_attention_that_looks_ahead_is_not_sliced():
    model = tiny.model("gemma3_text", use_bidirectional_attention=True)
    assert not engine_for(model, pack=True).forward.slices_attention


def test_packed_bfloat16_stays_near_float32():
    exact = measure(engine_for(tiny.model("llama").bfloat16().float()), PROMPTS)
    packed = measure(engine_for(tiny.model("llama").bfloat16(), pack=True), PROMPTS)
    for got, want in zip(packed, exact, strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=0.15)


def test_nothing_is_read_back_from_the_device_inside_a_batch():
    model, events = tiny.model("llama"), []
    engine = engine_for(model)
    engine.forward.budget, engine.rows_at_once = Budget(10**4, 10**3), 2
    model.model.layers[0].register_forward_hook(lambda *_: events.append("block"))
    model.lm_head.register_forward_hook(lambda *_: events.append("head"))

    class Reads(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("item", "tolist", "cpu", "nonzero", "__bool__", "__int__", "__index__"):
                events.append("read")
            return function(*args, **(kwargs or {}))

    with Reads():
        measure(engine, PROMPTS)
    start = events.index("block")
    assert events[start:].index("read") > 6 and "head" not in events[events.index("read", start) :]


def test_a_model_that_is_spread_over_devices_gives_the_same_numbers(tmp_path):
    """With one device here, accelerate's hooks are exercised by keeping a block and the head on disk."""
    places = dict.fromkeys(["embed_tokens", "layers.0", "layers.1", "norm", "rotary_emb"], "cpu")
    places = {f"model.{name}": place for name, place in (places | {"layers.2": "disk"}).items()}
    spread = transformers.AutoModelForCausalLM.from_pretrained(
        tiny.save(tmp_path / "model"),
        device_map=places | {"lm_head": "disk"},
        offload_folder=tmp_path / "off",
    )
    assert spread.lm_head.weight.is_meta
    found = measure(engine_for(spread, pack=True), PROMPTS)
    for got, want in zip(found, measure(engine_for(tiny.model("llama")), PROMPTS), strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)


def test_a_model_that_is_already_quantized(tmp_path):
    pytest.importorskip("bitsandbytes")
    transformers.AutoModelForCausalLM.from_pretrained(
        tiny.save(tmp_path / "whole", hidden_size=64, intermediate_size=128),
        quantization_config=transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4"),
        device_map="cpu",
    ).save_pretrained(tmp_path / "small")
    tiny.tokenizer().save_pretrained(tmp_path / "small")
    model, tokenizer = loading.load(
        str(tmp_path / "small"), "small", "float32", torch.device("cpu"), trust_remote_code=False
    )
    assert model.model.layers[0].mlp.up_proj.weight.dtype == torch.uint8
    for got, prompt in zip(measure(engine_for(model, tokenizer, pack=True), PROMPTS), PROMPTS, strict=True):
        labels, _ = oracle(model, tokenizer, got.prompt, len(prompt.labels))
        np.testing.assert_allclose(normed(got).logprobs[-1], labels, atol=0.05)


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


def test_the_raw_tail_skips_the_final_norm_except_at_the_last_layer():
    model, tokenizer = tiny.model("llama"), tiny.tokenizer()
    got = measure(engine_for(model), PROMPTS[:1], keep_states=True)[0]
    ids = tokenizer(got.prompt, add_special_tokens=False, return_tensors="pt").input_ids
    hidden = torch.cat(model(ids, output_hidden_states=True).hidden_states[1:])[:, -1]
    expected = (hidden @ model.lm_head.weight.T).log_softmax(-1)
    labels = tokenizer.convert_tokens_to_ids(["ĠA", "ĠB"])
    np.testing.assert_allclose(got.readings["raw"].logprobs, expected[:, labels], atol=1e-4)
    before_norm = torch.tensor(got.states)
    np.testing.assert_allclose(before_norm[:-1], hidden[:-1], atol=1e-4)
    np.testing.assert_allclose(model.model.norm(before_norm[-1]), hidden[-1], atol=1e-4)


def test_a_run_of_format_1_gets_its_one_tail_and_what_the_head_received():
    model = tiny.model("llama")
    [both], [one] = (
        measure(engine_for(model), PROMPTS[:1], tail=t, keep_states=True) for t in (None, "normed")
    )
    assert list(one.readings) == ["normed"] and one.attention is None
    np.testing.assert_allclose(normed(one).logprobs, normed(both).logprobs, atol=1e-5)
    np.testing.assert_allclose(one.states, model.model.norm(torch.tensor(both.states)), atol=1e-4)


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


def test_nan_is_not_a_result():
    model = tiny.model("llama")
    model.get_input_embeddings().weight[tiny.tokenizer().convert_tokens_to_ids("!")] = math.nan
    bad, good = measure(engine_for(model), [prompts.build(question("!")), PROMPTS[0]])
    assert bad == Skipped("not finite") and np.isfinite(normed(good).logprobs).all()


def test_out_of_memory_halves_the_batch():
    model = tiny.model("llama")
    engine = engine_for(model)
    engine.forward.budget = Budget(10**4, 10**3)
    expected, room = measure(engine, PROMPTS), [2]

    def small_card(_, args):
        if len(args[0]) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.model.layers[1].register_forward_pre_hook(small_card)
    for got, want in zip(measure(engine, PROMPTS), expected, strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)
    room[0] = 0
    with pytest.raises(DepthcalError, match="Out of memory on a single prompt"):
        measure(engine, PROMPTS)


def test_a_model_whose_tail_needs_more_than_the_last_state_is_refused():
    model, early = tiny.model("llama"), []
    model.model.embed_tokens.register_forward_hook(lambda _, __, output: early.append(output))
    model.model.norm.register_forward_pre_hook(lambda _, args: args[0] + 9 * early[-1])
    with pytest.raises(InputError, match="does not reproduce"):
        engine_for(model)


def test_tokens_spell_labels_after_normalisation():
    assert [spelled_label(t) for t in ["A", " B", "Ｃ", "a", "AB", "", " "]] == [0, 1, 2] + [-1] * 4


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
