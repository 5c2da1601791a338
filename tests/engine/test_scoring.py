import math
import random

import numpy as np
import pytest
import torch
import transformers

import tiny
from depthcal import prompts
from depthcal.engine import loading, tree
from depthcal.engine.anatomy import Anatomy
from depthcal.engine.answering import Answerer
from depthcal.engine.batching import Budget, batches, share_prefixes
from depthcal.engine.scoring import Engine
from depthcal.errors import DepthcalError, InputError
from depthcal.records.questions import LETTERS, Question, spelled_label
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
    assert engine_for(tiny.model("mistral")).forward.tree_reach == 16
    assert engine_for(tiny.model("gemma3_text", use_bidirectional_attention=True)).forward.tree_reach == 0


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
        lambda found: np.tri(len(found.ids), found.inherited + len(found.ids), found.inherited, dtype=bool),
    )
    run("--languages", "en", "--limit", 2, "--dtype", "bfloat16")
    assert "on cpu in bfloat16" in cli.last.err and "are dropped: prefix tree." in cli.last.err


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
    assert events[start : start + 5] == ["block", "head", "head", "head", "read"]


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
        tmp_path / "small", "small", "float32", torch.device("cpu"), trust_remote_code=False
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
    before_norm = torch.tensor(got.states.values)
    np.testing.assert_allclose(before_norm[:-1], hidden[:-1], atol=1e-4, rtol=1e-3)  # kept in float16
    np.testing.assert_allclose(model.model.norm(before_norm[-1]), hidden[-1], atol=1e-4, rtol=1e-3)


def test_a_run_of_format_1_gets_its_one_tail_and_what_the_head_received():
    model = tiny.model("llama")
    [both], [one] = (
        measure(engine_for(model), PROMPTS[:1], tail=t, keep_states=True) for t in (None, "normed")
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


def test_out_of_memory_halves_the_batch():
    model = tiny.model("llama")
    engine = engine_for(model)
    engine.forward.budget = Budget(10**4, 10**3)
    expected, room = measure(engine, PROMPTS), [150]

    def small_card(_, args):
        if args[0].shape[:2].numel() > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.model.layers[1].register_forward_pre_hook(small_card)
    for got, want in zip(measure(engine, PROMPTS), expected, strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)
    room[0] = 0
    with pytest.raises(DepthcalError, match="Out of memory on a single prompt"):
        measure(engine, PROMPTS)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("Invalid buffer size: 9 GB"),
    ],
)
def test_out_of_memory_in_the_read_out_decodes_fewer_at_once(error):
    model = tiny.model("llama")
    engine = engine_for(model)
    expected, room = measure(engine, PROMPTS), [2 * tiny.LAYERS]

    def small_card(_, args):
        if args[0].shape[:2].numel() > room[0]:
            raise error

    model.lm_head.register_forward_pre_hook(small_card)
    for got, want in zip(measure(engine, PROMPTS), expected, strict=True):
        np.testing.assert_allclose(normed(got).logprobs, normed(want).logprobs, atol=1e-4)
    room[0] = 0
    with pytest.raises(DepthcalError, match="Out of memory while decoding"):
        measure(engine, PROMPTS)


@pytest.mark.parametrize(
    "where",
    ["transformers.AutoModelForCausalLM.from_pretrained", "depthcal.engine.forward.Forward.prefix_cache"],
)
def test_out_of_memory_on_loading_is_a_message(cli, model, monkeypatch, where):
    def full(*_, **__):
        raise RuntimeError("MPS backend out of memory")

    monkeypatch.setattr(where, full)
    result = cli.attempt("run", "--model", model, "--limit", 1)
    assert result.status == 1 and "Out of memory while loading" in result.err


def test_out_of_memory_on_a_shared_start_is_a_message(monkeypatch):
    engine = engine_for(tiny.model("mistral"))
    monkeypatch.setattr(engine.forward, "prefix_cache", lambda _: torch.empty(2**50))
    with pytest.raises(DepthcalError, match="Out of memory on a shared start"):
        measure(engine, PROMPTS)


def test_cuda_without_an_index_means_every_card(monkeypatch, model):
    asked = {}
    monkeypatch.setattr(torch, "empty", lambda *_, **__: None)
    devices = [loading.pick_device(name) for name in ("cuda", "cuda:1")]
    monkeypatch.undo()
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM, "from_pretrained", lambda _, **given: asked.update(given)
    )
    for device, expected in zip(devices, ("auto", torch.device("cuda:1")), strict=True):
        with pytest.raises(InputError):
            loading.load(model, "tiny", "float32", device)
        assert asked["device_map"] == expected


class OnSecondCard(torch.Tensor):
    """Stands for a tensor on another device: it mixes with no plain one until `to` brings it back."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.Tensor.to and isinstance(args[1], torch.device):
            return args[0].as_subclass(torch.Tensor)
        if function is torch.cat and len({type(part) for part in args[0]}) > 1:
            raise RuntimeError("Expected all tensors to be on the same device")
        return super().__torch_function__(function, types, args, kwargs)


def test_the_raw_tail_with_its_head_on_a_second_card():
    spread = tiny.model("opt")
    for module in (spread.model.decoder.project_out, spread.lm_head):
        module.register_forward_hook(lambda _, __, output: output.as_subclass(OnSecondCard))
    [got], [want] = (measure(engine_for(model), PROMPTS[:1]) for model in (spread, tiny.model("opt")))
    np.testing.assert_allclose(got.readings["raw"].logprobs, want.readings["raw"].logprobs, atol=1e-5)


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
