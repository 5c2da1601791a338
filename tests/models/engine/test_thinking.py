"""Thoughts and the answers after them, against a model that reads one whole sequence at a time."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as tf

import tiny
from depthcal.models.engine import continuations, held, thinking
from depthcal.models.engine.answering import Answerer
from depthcal.models.engine.sampling import Sampler
from depthcal.models.engine.thinking import Thinker, Topic
from depthcal.models.engine.tokens import Encoder
from depthcal.questions import prompts
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Question
from engines import PROMPTS, engine_for, measure, normed, oracle, question

CHATML = "{% for m in messages %}[{{ m.role }}]\n{{ m.content }}</s>\n{% endfor %}"
# As SmolLM3's: the mode changes the system prompt, and the model is left to open its block.
THINKING = (
    "<s>[system]\nMode: {{ 'think at length, and step by step' if enable_thinking else 'answer' }}\n"
    f"{CHATML}{{% if add_generation_prompt %}}[assistant]\n"
    "{% if not enable_thinking %}<think>\n\n</think>\n{% endif %}{% endif %}"
)


def talker(architecture="llama", words="0123456789", **changes):
    """A sampling model that writes only these tokens, so that its text is tokenized as it was written."""
    model, tokenizer = tiny.model(architecture, **changes), tiny.tokenizer()
    model.generation_config.update(do_sample=True, temperature=1.5, top_p=0.95)
    head = model.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.zeros(len(tokenizer)), requires_grad=False)
    head.bias[tokenizer.convert_tokens_to_ids(list(words))] = 12
    return model


def think(engine, topics, read=None, seed=0):
    read = read or (lambda asked: engine.measure(asked, keep_states=True))
    found = dict(pair for batch in Thinker(engine).measure(topics, read, seed) for pair in batch)
    return [found[index] for index in range(len(topics))]


def plain_thought(model, tokenizer, opening, budget):
    """Sample with Transformers' own filters over the whole vocabulary, and no cache."""
    ids, tokens = tokenizer(opening, add_special_tokens=False).input_ids, []
    filters = tf.LogitsProcessorList(
        [tf.TemperatureLogitsWarper(1.5), tf.TopKLogitsWarper(50), tf.TopPLogitsWarper(0.95)]
    )
    for uniform in np.random.default_rng(int(fingerprint(0, opening), 16)).random(budget):
        inputs = {"input_ids": torch.tensor([ids + tokens])}
        if model.config.is_encoder_decoder:
            inputs = {"input_ids": torch.tensor([ids]), "decoder_input_ids": torch.tensor([[0, *tokens]])}
        shares, order = (
            filters(None, model(**inputs, use_cache=False).logits[:, -1])[0].softmax(-1).sort(descending=True)
        )
        tokens.append(int(order[(shares.cumsum(0) < uniform).sum()]))
        if tokens[-1] == tokenizer.eos_token_id:
            break
    return tuple(tokens)


@pytest.mark.parametrize(
    ("architecture", "words", "is_held"),
    [
        ("llama", ["0", "1", "2", "3", "4", "5", "6", "</s>"], True),
        ("qwen3", ["a", "n", "s", "Ġ", "t", "h", "e", "Ã", "©"], True),  # tokenized otherwise than written
        ("gpt2", "0123456789", True),
        ("gemma2", "0123456789", False),  # its window is shorter than the prompts
        ("lfm2", "0123456789", False),
        ("t5", "0123456789", False),
    ],
)
def test_every_budget_is_read_as_the_plain_model_reads_its_text(architecture, words, is_held, monkeypatch):
    monkeypatch.setattr(held, "_GROWTH", 8)
    tokenizer, model = tiny.tokenizer(chat=THINKING), talker(architecture, words)
    engine, steps = engine_for(copy.deepcopy(model), tokenizer), []
    engine.forward.budget.tokens = 100  # so that a batch takes several passes
    step = held.HeldCache.step
    monkeypatch.setattr(held.HeldCache, "step", lambda *given: steps.append(given) or step(*given))
    results = think(engine, [Topic(prompt, (0, 3, 10)) for prompt in PROMPTS[:3]])
    assert (len(steps) > 2) == is_held  # two are its check's
    for prompt, (plain, short, long) in zip(PROMPTS, results, strict=False):
        opening = f"<s>[system]\nMode: think at length, and step by step\n[user]\n{prompt.question}</s>\n"
        opening += "[assistant]\n<think>\n"
        tokens = plain_thought(model, tokenizer, opening, 10)
        assert (long.thought.tokens, short.thought.tokens, plain.thought) == (tokens, tokens[:3], None)
        assert (long.thought.length, long.thought.cut) == (len(tokens), tokens[-1] != tokenizer.eos_token_id)
        assert long.prompt == f"{opening}{long.thought.text}\n</think>\nAnswer:"
        assert plain.prompt == engine.encoder.render(prompt)
        for result in (plain, short, long):
            expected, _ = oracle(model, tokenizer, result.prompt, len(prompt.labels))
            np.testing.assert_allclose(normed(result).logprobs[-1], expected, atol=2e-4)


def test_every_layer_its_state_and_its_attention_are_those_of_a_fresh_reading():
    engine = engine_for(talker())
    results = [result for [result] in think(engine, [Topic(prompt, (6,)) for prompt in PROMPTS])]
    asked = [replace(p, thought=result.thought.text) for p, result in zip(PROMPTS, results, strict=True)]
    for ours, fresh in zip(results, measure(engine, asked, keep_states=True), strict=True):
        np.testing.assert_allclose(ours.readings["raw"].logprobs, fresh.readings["raw"].logprobs, atol=2e-4)
        np.testing.assert_allclose(ours.states.values, fresh.states.values, atol=0.02)
        np.testing.assert_allclose(ours.attention, fresh.attention, atol=0.02)


def test_attention_is_recorded_to_the_options_and_not_to_a_thought_that_quotes_them():
    encoder, prompt = Encoder(tiny.tokenizer(), tiny.model("llama"), chat=True), PROMPTS[0]
    plain, quoting = encoder.encode([prompt, replace(prompt, thought=prompt.question)], with_places=True)
    assert plain.places and quoting.places == plain.places


def counted(engine):
    """Returns a list that grows by the number of tokens in each pass through the first block."""
    tokens = []
    engine.anatomy.blocks[0].register_forward_hook(
        lambda _, given, __: tokens.append(given[0][..., 0].numel())
    )
    return tokens


def test_no_token_is_read_twice_and_a_long_system_prompt_only_once():
    engine = engine_for(talker())
    thinker, asked = Thinker(engine), [replace(prompt, system="Be brief. " * 30) for prompt in PROMPTS]
    tokens = counted(engine)
    list(thinker.measure([Topic(prompt, (5, 20, 40)) for prompt in asked], engine.measure))
    rows = [
        row.decoder for row in engine.encoder.rows([engine.encoder.think_block(p).opening for p in asked])
    ]
    shared = thinking.common_length(rows)
    ending = len(tiny.tokenizer()("\n\nAnswer:").input_ids)  # with one more for the thought's last token
    assert shared > 200
    assert sum(tokens) <= shared + sum(len(row) - shared + 40 + 3 * ending for row in rows)


def test_a_thought_is_the_same_alone_in_small_batches_and_resumed(monkeypatch):
    engine = engine_for(talker())

    def thoughts(topics, seed=0):
        return [results[-1].thought.tokens for results in think(engine, topics, seed=seed)]

    whole = thoughts([Topic(prompt, (12,)) for prompt in PROMPTS])
    assert len(set(whole)) == len(PROMPTS) and thoughts([Topic(PROMPTS[2], (12,))]) == [whole[2]]
    assert thoughts([Topic(PROMPTS[2], (12,))], seed=1) != [whole[2]]
    monkeypatch.setattr(thinking, "_MOST_ROWS_ON_CPU", 2)
    begun = [tokens[: 3 * index] for index, tokens in enumerate(whole)]
    assert thoughts([Topic(p, (12,), start) for p, start in zip(PROMPTS, begun, strict=True)]) == whole
    assert thoughts([Topic(PROMPTS[0], (12,), (10**6,))]) == [whole[0]]  # no token of this model


def test_batches_are_equal_and_fit_half_of_the_free_memory(monkeypatch):
    engine = engine_for(talker())
    thinker, topics = Thinker(engine), [Topic(prompts.build(question(f"{n}?")), (4,)) for n in range(7)]
    rows = engine.encoder.rows([engine.encoder.think_block(topic.prompt).opening for topic in topics])
    own_tokens = len(rows[0].decoder) + 4 - thinking.common_length([row.decoder for row in rows])
    row_bytes = own_tokens * tiny.LAYERS * 2 * 2 * 8 * 4  # keys and values, of 2 heads of 8 float32
    monkeypatch.setattr(thinking.devices, "least_free_memory", lambda _: 2 * 6 * row_bytes)
    assert [len(batch) for batch in thinker.measure(topics, engine.measure)] == [4, 3]


def test_a_thought_ends_at_its_tag_even_if_that_takes_several_tokens():
    tokenizer = tiny.tokenizer(chat=THINKING)
    written = tuple(tokenizer("It is é\n</think>", add_special_tokens=False).input_ids)
    within_the_letter = len(tokenizer("It is é", add_special_tokens=False).input_ids) - 1
    topic = Topic(PROMPTS[0], (within_the_letter, 100), written)
    [[cut, whole]] = think(engine_for(talker(), tokenizer), [topic])
    assert (cut.thought.text, cut.thought.cut) == ("It is", True)
    assert (whole.thought.text, whole.thought.cut, whole.thought.length) == ("It is é", False, len(written))


def test_a_thought_that_outgrows_the_context_is_skipped_and_shorter_budgets_stay():
    engine = engine_for(talker())
    engine.context_length = len(engine.encoder.encode([replace(PROMPTS[0], thought="")])[0].read) + 5
    longer = prompts.build(question("Why? " * 40))
    [plain, short, long], too_long = think(engine, [Topic(p, (0, 5, 50)) for p in (PROMPTS[0], longer)])
    assert (plain.thought, short.thought.length, long.reason) == (None, 5, "too long")
    assert [result.reason for result in too_long] == ["too long"] * 3


def test_short_answers_and_their_follow_ups_go_on_from_the_thought():
    engine = engine_for(talker(), tiny.tokenizer(chat=THINKING))
    answerer = Answerer(engine, max_new_tokens=3, samples=1)
    asked = [prompts.build(Question(id="", language="en", text=text)) for text in ("Who?", "And then where?")]
    thinker, tokens = Thinker(engine), counted(engine)
    [batch] = thinker.measure([Topic(prompt, (30,)) for prompt in asked], answerer.answer)
    results = [result for _, [result] in sorted(batch)]
    with_thinking, asked = (
        sum(tokens),
        [replace(p, thought=r.thought.text) for p, r in zip(asked, results, strict=True)],
    )
    fresh = dict(pair for batch in answerer.answer(asked) for pair in batch)
    assert with_thinking < 1.2 * (sum(tokens) - with_thinking)  # the answers alone read all of it once
    for index, ours in enumerate(results):
        assert (ours.answer, ours.samples) == (fresh[index].answer, fresh[index].samples)
        np.testing.assert_allclose(ours.token_logprobs, fresh[index].token_logprobs, atol=2e-4)
        np.testing.assert_allclose(ours.p_true, fresh[index].p_true, atol=2e-4)
    assert engine.encoder.render(prompts.follow_ups(asked[0], "Ann")[0]) == (
        f"{results[0].prompt} Ann</s>\n[user]\nIs that answer correct? Reply True or False.</s>\n"
        "[assistant]\n<think>\n\n</think>\nAnswer:"
    )


def test_options_are_scored_by_their_text_after_the_thought():
    engine, prompt = engine_for(talker()), prompts.build(question("Why?"), by_text=True)
    [[ours]] = think(
        engine, [Topic(prompt, (5,))], lambda asked: continuations.measure(engine, asked, "normed")
    )
    [[(_, fresh)]] = continuations.measure(engine, [replace(prompt, thought=ours.thought.text)], "normed")
    np.testing.assert_allclose(normed(ours).logprobs, normed(fresh).logprobs, atol=2e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"do_sample": False, "repetition_penalty": 3.0},
        {"do_sample": True},
        {"do_sample": True, "temperature": 0.6, "top_p": 0.8, "top_k": 0, "repetition_penalty": 1.5},
        {"do_sample": True, "top_k": 20, "min_p": 0.4},
    ],
)
def test_tokens_are_drawn_with_the_probabilities_of_generate(settings):
    model, ids = tiny.model("llama"), torch.arange(5, 200)[None]
    model.generation_config.update(**settings)
    output = model.generate(ids, max_new_tokens=1, output_scores=True, return_dict_in_generate=True)
    scores, draws = output.scores[0][0], 500
    expected = scores.softmax(-1) if settings["do_sample"] else (scores == scores.max()).float()
    logits, evenly = model(ids).logits[:, -1].expand(draws, -1), (np.arange(draws) + 0.5) / draws
    drawn = Sampler(model.generation_config).draw(logits, ids.tolist() * draws, evenly.tolist())
    np.testing.assert_allclose(np.bincount(drawn, minlength=len(scores)) / draws, expected, atol=1.01 / draws)


def ending_with(reply, turn=""):
    last = f"{{% if m.role == 'assistant' and loop.last %}}{turn}{{% endif %}}"
    turns = f"{{% for m in messages %}}<{{{{ m.role }}}}>{last}{{{{ m.content }}}}<end>{{% endfor %}}"
    return f"{turns}{{% if add_generation_prompt %}}<assistant>{reply}{{% endif %}}"


IF_OFF = "{% if not enable_thinking %}"
BLOCKS = {
    "qwen-3": (
        ending_with(
            f"{IF_OFF}<think>\n\n</think>\n\n{{% endif %}}",
            "<think>\n{{ m.reasoning_content }}\n</think>\n\n",
        ),
        "<think>\nHm\n</think>\n\n",
        "</think>",
    ),
    "deepseek-r1": (ending_with("<think>\n"), "<think>\nHm\n</think>\n\n", "</think>"),
    "deepseek-v3.1": (
        ending_with("{{ '<think>' if thinking else '</think>' }}", "</think>"),
        "<think>Hm\n</think>",
        "</think>",
    ),
    "always closed": (ending_with("<think></think>"), "<think>\nHm\n</think>", "</think>"),
    "gemma-4": (
        ending_with(f"{IF_OFF}<|channel>thought\n<channel|>{{% endif %}}"),
        "<|channel>thought\nHm\n<channel|>",
        "<channel|>",
    ),
    "gpt-oss": (
        ending_with("", "{% if m.thinking %}<analysis>{{ m.thinking }}<end><assistant>{% endif %}<final>"),
        "<analysis>Hm<end><assistant><final>",
        "<end>",
    ),
    "none": (ending_with(""), "Denken wir vor der Antwort Schritt für Schritt nach.Hm\n\n", "Antwort:"),
}


@pytest.mark.parametrize("family", BLOCKS)
def test_the_thought_stands_in_the_template_s_own_block_or_after_an_instruction(family):
    source, block, end = BLOCKS[family]
    encoder = Encoder(tiny.tokenizer(chat=source), tiny.model("llama"), chat=True)
    prompt = replace(prompts.build(replace(question("Warum?"), language="de")), thought="Hm")
    assert encoder.render(prompt) == f"<user>{prompt.question}<end><assistant>{block}Antwort:"
    assert encoder.think_block(prompt).end == end
