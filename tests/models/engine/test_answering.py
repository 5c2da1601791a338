import math

import numpy as np
import pytest
import torch

import tiny
from depthcal.models.engine.answering import Answerer
from depthcal.models.engine.batching import Budget
from depthcal.models.engine.scoring import Engine
from depthcal.questions import prompts
from depthcal.questions.prompts import VERBAL_TOKENS, follow_ups
from depthcal.records.questions import Question

TEXTS = ["Why?", "Où est la gare ?", "东京", "A rather longer question?", "x"]
PROMPTS = [prompts.build(Question(id=t, language="en", text=t, accepted=("a",))) for t in TEXTS]
NEW_TOKENS = 5
ENDS = list(range(2, 340, 7))  # many end tokens, so that rows finish at different steps


def build(architecture):
    model = tiny.model(architecture)
    model.generation_config.eos_token_id = ENDS
    model.generation_config.forced_eos_token_id = None
    return model


def answer(model, asked=PROMPTS, budget=None, **settings):
    engine = Engine(model, tiny.tokenizer(), name="tiny")
    answerer = Answerer(engine, max_new_tokens=NEW_TOKENS, **settings)
    answerer.budget = budget or answerer.budget
    found = dict(outcome for batch in answerer.answer(asked) for outcome in batch)
    return engine, [found[index] for index in range(len(asked))]


def ids_of(text):
    return tiny.tokenizer()(text, add_special_tokens=False, return_tensors="pt").input_ids


def generate(model, text, limit):
    ids = ids_of(text)
    output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit, do_sample=False)
    tokens = output[0, 1 if model.config.is_encoder_decoder else ids.shape[1] :].tolist()
    text = tiny.tokenizer().decode([t for t in tokens if t not in ENDS], skip_special_tokens=True)
    return tokens, text.lstrip().partition("\n")[0].strip()


def steps(model, text, continuation):
    """Log-probabilities at each position that predicts a token of the continuation, and one more."""
    ids, more = ids_of(text), torch.tensor([continuation], dtype=torch.long)
    if model.config.is_encoder_decoder:
        start = torch.tensor([[model.config.decoder_start_token_id]])
        logits = model(input_ids=ids, decoder_input_ids=torch.cat([start, more], 1), use_cache=False).logits
    else:
        logits = model(torch.cat([ids, more], 1), use_cache=False).logits
    return logits[0, -len(continuation) - 1 :].log_softmax(-1)


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gpt2", "mamba", "t5", "lfm2"])
def test_answers_equal_generate_and_scores_equal_the_cut_model(architecture):
    model, tokenizer = build(architecture), tiny.tokenizer()
    engine, results = answer(model)
    cuts = [tiny.cut(model, layer + 1) for layer in range(tiny.LAYERS)]
    verdicts = tokenizer.convert_tokens_to_ids(["T", "F"] if architecture == "t5" else ["ĠT", "ĠF"])
    for prompt, got in zip(PROMPTS, results, strict=True):
        tokens, text = generate(model, got.prompt, NEW_TOKENS)
        assert got.answer == text
        is_true, how_sure = map(engine.encoder.render, follow_ups(prompt, text))
        assert got.verbal_reply == generate(model, how_sure, VERBAL_TOKENS)[1]
        scored = tokens[: len(got.answer_tokens)]
        assert len(scored) == 1 or not set(scored) & set(ENDS)
        for layer, short in enumerate(cuts):
            everything = steps(short, got.prompt, scored)[:-1]
            expected = everything[range(len(scored)), scored]
            np.testing.assert_allclose(got.token_logprobs[layer], expected, atol=1e-4)
            entropy = -(everything.exp() * everything).sum(-1).mean().item() / math.log(2)
            assert got.entropy[layer] == pytest.approx(entropy, abs=1e-4)
            p_true = steps(short, is_true, [])[0, verdicts].softmax(-1)[0].item()
            assert got.p_true[layer] == pytest.approx(p_true, abs=1e-4)


@pytest.mark.parametrize("architecture", ["mamba", "lfm2"])
def test_a_recurrent_or_hybrid_model_generates_with_its_cache(architecture):
    model, fed = tiny.model(architecture), []
    answerer = Answerer(Engine(model, tiny.tokenizer(), name="tiny"), max_new_tokens=20)
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: fed.append(ids[0].numel()))
    [[(_, result)]] = answerer.answer(PROMPTS[:1])
    assert len(result.answer_tokens) > 10 and sum(fed) < 8 * result.tokens


def test_samples_depend_on_the_seed_and_not_on_the_batch():
    model = build("llama")
    together = [result.samples for result in answer(model, samples=3)[1]]
    alone = [result.samples for result in answer(model, PROMPTS[::-1], Budget(1, 0), samples=3)[1]]
    assert together == alone[::-1]
    assert len({sample for samples in together for sample in samples}) > 5
    assert together != [result.samples for result in answer(model, samples=3, seed=1)[1]]
