"""The recorded attention against `output_attentions`."""

import numpy as np
import pytest
import torch

import tiny
from depthcal.models.engine import recording
from depthcal.models.engine.batching import Budget
from depthcal.models.engine.scoring import Engine
from depthcal.questions import prompts
from depthcal.records.questions import Question

SHOTS = [Question(id="s", language="en", text="An example, to be shared. " * 3, options=("x", "y"), gold=0)]
TEXTS = ["Why?", "Où est la gare ?", "A rather longer question than the rest? " * 4]
WITH_ATTENTION = [name for name in tiny.ARCHITECTURES if name not in ("mamba", "lfm2")]


def prompt(index, shots):
    options = tuple(f"o{n} ß" * (1 + n % 2) for n in range(2 + index))
    return prompts.build(Question(id="", language="en", text=TEXTS[index], options=options, gold=0), shots)


def measure(engine, asked):
    found = dict(outcome for batch in engine.measure(asked, keep_states=True) for outcome in batch)
    return [found[index] for index in range(len(asked))]


def oracle(model, text, lines):
    """(layers, heads, options, places) from the whole matrix of one unpadded prompt."""
    encoded = tiny.tokenizer()(text, add_special_tokens=False, return_tensors="pt")
    if model.config.is_encoder_decoder:
        start = torch.tensor([[model.config.decoder_start_token_id]])
        weights = model(encoded.input_ids, decoder_input_ids=start, output_attentions=True).cross_attentions
    else:
        weights = model(encoded.input_ids, output_attentions=True).attentions
    row, places = torch.cat(weights)[:, :, -1], []
    for line in lines:
        at = text.rindex(line)
        label, end = encoded.char_to_token(at), encoded.char_to_token(at + len(line))
        span = row[..., label:end].sum(-1)
        places.append(torch.stack([row[..., label], row[..., end - 1], row[..., end], span], -1))
    return torch.stack(places, 2)


@pytest.mark.parametrize("architecture", WITH_ATTENTION)
def test_attention_equals_the_model_s_own_weights(architecture):
    """With padding and a shared prefix; the models bring grouped queries, sliding windows and soft caps."""
    capped = {"attn_logit_softcapping": 0.5} if architecture == "gemma2" else {}
    plain = tiny.model(architecture, attn_implementation="eager", **capped)
    engine = Engine(tiny.model(architecture, **capped), tiny.tokenizer(), name="tiny", pack=True)
    engine.forward.budget = Budget(10**4, 10**3)
    for shots in ([], SHOTS):
        asked = [prompt(index, shots) for index in range(len(TEXTS))]
        for got, one in zip(measure(engine, asked), asked, strict=True):
            expected = oracle(plain, got.prompt, one.option_lines)
            np.testing.assert_allclose(np.exp(got.attention), expected, atol=1e-4, rtol=2e-3)  # float16


def test_a_model_without_attention_records_none():
    engine = Engine(tiny.model("mamba"), tiny.tokenizer(), name="tiny", pack=True)
    [got] = measure(engine, [prompt(0, [])])
    assert (engine.heads, got.attention, got.states.values.shape) == (0, None, (tiny.LAYERS, 32))


def test_where_the_check_fails_none_is_recorded_and_the_run_says_so(run, cli, monkeypatch):
    monkeypatch.setattr(recording.Recorder, "_mask", lambda *_, **__: None)  # it would see the padding
    assert run("--languages", "en", "--limit", 12) == (12, 0, 0)
    assert "Attention is not recorded" in cli.last.err
    assert "could not be recorded" in cli.refusal("metrics", "--lens", "attention")
