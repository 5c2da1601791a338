"""An engine on a tiny model, a few prompts for it, and the plain pass to hold it to."""

import torch

import tiny
from depthcal.models.engine.scoring import Engine
from depthcal.questions import prompts
from depthcal.records.questions import LETTERS, Question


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
