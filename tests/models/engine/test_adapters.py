import copy

import numpy as np
import peft
import pytest
import torch
import transformers

import depthcal
import tiny

SETTINGS = {"languages": "en", "limit": 14}


def probabilities(run):
    return np.stack(run.predictions()["option_probs"])


def tuned(base, tokenizer, **settings):
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    torch.manual_seed(1)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    config = peft.LoraConfig(target_modules=["q_proj", "up_proj"], init_lora_weights=False, **settings)
    return peft.get_peft_model(model, config).eval()


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
@pytest.mark.parametrize("added", [[], ["Which"]])
def test_an_adapter_equals_its_merged_model_at_every_layer(model, tmp_path, added):
    tokenizer = copy.deepcopy(tiny.tokenizer())
    tokenizer.add_tokens(added)
    adapted = tuned(model, tokenizer)
    adapted.save_pretrained(tmp_path / "adapter")
    if added:
        tokenizer.save_pretrained(tmp_path / "adapter")
    run = depthcal.measure(tmp_path / "adapter", dtype="float32", **SETTINGS)
    loaded = depthcal.measure(adapted, tokenizer=tokenizer, **SETTINGS)
    merged = depthcal.measure(adapted.merge_and_unload(), tokenizer=tokenizer, **SETTINGS)
    base = depthcal.measure(model, dtype="float32", **SETTINGS)
    np.testing.assert_allclose(probabilities(run), probabilities(merged), atol=1e-4)
    np.testing.assert_allclose(probabilities(loaded), probabilities(merged), atol=1e-4)
    assert abs(probabilities(run) - probabilities(base)).max() > 0.05
    assert run.figure("runs", against=[base]).data
    assert run.calibrator("temperature", 0.9).answer("Why?", ["a", "b"]).text in "ab"


def test_an_adapter_that_acts_on_the_prompt_is_refused(cli, model, tmp_path):
    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(model), config).save_pretrained(
        tmp_path
    )
    assert "acts on the prompt" in cli.refusal("run", "--model", tmp_path, "--limit", 1)


def test_a_checkpoint_without_a_tokenizer_takes_another(cli, model, tmp_path):
    tiny.model("llama").save_pretrained(tmp_path / "bare")
    assert "--tokenizer" in cli.refusal("run", "--model", tmp_path / "bare", "--limit", 1)
    borrowed = depthcal.measure(tmp_path / "bare", tokenizer=model, **SETTINGS)
    np.testing.assert_allclose(
        probabilities(borrowed), probabilities(depthcal.measure(model, **SETTINGS)), atol=1e-5
    )
