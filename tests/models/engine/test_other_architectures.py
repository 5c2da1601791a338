"""Checkpoints that are more than a plain text decoder. scripts/sweep.py tries all the others."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from shrinking import tiny_model
from sweep import FAMILIES, judge

import depthcal
import tiny

WITH_IMAGES = ["mistral3", "qwen2_5_vl", "qwen3_vl", "gemma3", "aya_vision", "t5gemma2"]


@pytest.mark.parametrize(
    ("family", "kind"),
    [*(("image-text", kind) for kind in WITH_IMAGES), ("causal", "qwen4_text"), ("causal", "gemma4_text")],
)
def test_it_is_exact_at_every_layer(family, kind, tmp_path):
    result, details = judge(family, kind, tmp_path)
    assert result == "exact", details


@pytest.mark.parametrize(("kind", "caches"), [("jamba", True), ("qwen3_next", True), ("rwkv", False)])
def test_a_recurrent_model_generates_with_its_cache_if_that_is_right(kind, caches, tmp_path):
    result, details = judge("causal", kind, tmp_path)
    assert (result, "generation cache" not in details) == ("exact", caches), details


def test_t5gemma_is_exact_at_every_layer(tmp_path):
    result, details = judge("encoder-decoder", "t5gemma", tmp_path)
    assert result == "exact", details


def test_gemma_3n_needs_no_vision_library(tmp_path):
    model = tiny_model(FAMILIES["causal"][1], "gemma3n_text", len(tiny.tokenizer()))
    for name in ("text", "whole"):
        model.save_pretrained(tmp_path / name)
        tiny.tokenizer().save_pretrained(tmp_path / name)
    weights = load_file(tmp_path / "whole" / "model.safetensors")
    renamed = {
        name.replace("language_model.", "").replace("model.", "model.language_model.", 1): weight.clone()
        for name, weight in weights.items()
    }
    save_file(renamed | {"model.vision_tower.stem": torch.ones(2)}, tmp_path / "whole" / "model.safetensors")
    config = {
        "model_type": "gemma3n",
        "architectures": ["Gemma3nForConditionalGeneration"],
        "text_config": model.config.to_dict() | {"architectures": None},
        "vision_config": {"model_type": "gemma3n_vision"},
    }
    (tmp_path / "whole" / "config.json").write_text(json.dumps(config))
    text, whole = (
        depthcal.measure(tmp_path / name, languages="en", limit=2).predictions() for name in ("text", "whole")
    )
    assert len(whole) == 8
    np.testing.assert_allclose(whole["confidence"], text["confidence"], atol=1e-6)
